# SPDX-License-Identifier: GPL-2.0
"""One node loses its program, adapter or life under load, and the other looks on."""

from harness.lab import SLOWDOWN, wait_until
from harness.load import Load, assert_traffic_works, await_nothing_in_use
from harness.rig import SHORT_TIMEOUT

FUNCTION = "/sys/class/infiniband/vhfi_0/device"
DRIVER = "/sys/bus/pci/drivers/vhfi"
# A slower guest needs longer to answer.
TIMEOUT = SHORT_TIMEOUT + (SLOWDOWN - 1).bit_length()
# The last few may have succeeded. A dying program's MR can go before its QP.
PEER_IS_GONE = ("SUCCESS", "RETRY_EXC_ERR", "REM_ACCESS_ERR")


def pci_address(node):
    return node.sh(f"cd -P {FUNCTION}; echo ${{PWD##*/}}").stdout.strip()


def kill_shell(host, then=""):
    host.node.sh(f"kill -KILL {host.pid}; {then}")


def restore_parameters(rig):
    """Call it first in a scenario whose verbs shells will not live to do it."""
    for host in rig.hosts:
        host.end()
        host.begin()


def restart_shells(rig):
    """Nothing may be left of the earlier ones."""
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
