# SPDX-License-Identifier: GPL-2.0
"""Ends one node's program, adapter or VM under load, and checks the other node."""

from harness.lab import SLOWDOWN, wait_until
from harness.load import Load, assert_traffic_works, await_nothing_in_use
from harness.rig import SHORT_TIMEOUT

FUNCTION = "/sys/class/infiniband/vhfi_0/device"
DRIVER = "/sys/bus/pci/drivers/vhfi"
# A slower guest needs longer to answer.
TIMEOUT = SHORT_TIMEOUT + (SLOWDOWN - 1).bit_length()
# How a loop may end when its peer goes. Its last requests may have succeeded, and a killed
# program's MR can be freed before its QP.
PEER_IS_GONE = ("SUCCESS", "RETRY_EXC_ERR", "REM_ACCESS_ERR")


def pci_address(node):
    return node.sh(f"cd -P {FUNCTION}; echo ${{PWD##*/}}").stdout.strip()


def kill_shell(host, then=""):
    host.node.sh(f"kill -KILL {host.pid}; {then}")


def restore_parameters(rig):
    """Restore the module parameters now, in a scenario that is going to kill a verbs shell."""
    for host in rig.hosts:
        host.end()
        host.begin()


def restart_shells(rig):
    """Start new verbs shells, and check that the old ones left no QP, flow or slot."""
    rig.stop()
    rig.start()
    for host in rig.hosts:
        await_nothing_in_use(host)
        wait_until(lambda: host.port_state == "ACTIVE", f"{host}'s port")
        host.events()


def survive_outage(rig, random, victim, cause_outage):
    """`cause_outage` ends the victim's verbs shell, and returns when a new one could start."""
    survivor, = victim.others
    restore_parameters(rig)
    load = Load(rig, random, TIMEOUT)
    cause_outage(victim)
    load.assert_ends_cleanly(survivor, PEER_IS_GONE)
    survivor.changed.update(survivor.blocks)
    rig.verify()
    restart_shells(rig)
    assert_traffic_works(rig)
