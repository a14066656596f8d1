# SPDX-License-Identifier: GPL-2.0-only
"""A guest's adapter in sysfs and debugfs. Users and udev rename it, so no path has its name."""

from .node import Node
from .session import output_of

# These are patterns for the guest's shell.
SYSFS = "/sys/bus/pci/drivers/vhfi/*/infiniband/*"
# This directory keeps the name that the adapter had at probe.
DEBUGFS = "/sys/kernel/debug/vhfi/*"
# QP0 and QP1 carry management packets.
LAST_MANAGEMENT_QPN = 1


def name(node: Node) -> str:
    return output_of(node, "sh", "-ec", f'cd {SYSFS}; echo "${{PWD##*/}}"').strip()
