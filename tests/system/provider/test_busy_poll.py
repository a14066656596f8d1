# SPDX-License-Identifier: GPL-2.0
"""A program that polls in vain lends its emulated CPU to the device."""

from random import Random

import pytest

from harness.host import COUNTERS
from harness.lab import KERNEL_TROUBLE, TIMEOUT, wait_until
from harness.load import SEED, Transfer
from harness.outage import FUNCTION
from harness.work import read, write

pytestmark = pytest.mark.provider

BUSY_POLL_OFFSET = 1 << 44
READS = "memory_region_ops_read"


def test_polling_program_reads_the_bar_unless_its_cpu_is_real(lab, rig):
    host = rig.node1
    emulated = not host.node.monitor("query-kvm")["enabled"]
    offsets = [int(line.split()[2], 16) for line in host.get(f"/proc/{host.pid}/maps").splitlines()
               if "/uverbs" in line]
    assert (BUSY_POLL_OFFSET in offsets) == emulated

    transfers = [Transfer(rig, request, Random(SEED)) for request in (read, write)]
    with open(lab.directory / "node1.qemu.log") as log:
        log.read()
        host.node.monitor("trace-event-set-state", name=READS, enable=True)
        try:
            wait_until(lambda: not emulated or "'vhfi-busy-poll'" in log.read(), "a busy poll")
        finally:
            host.node.monitor("trace-event-set-state", name=READS, enable=False)
    for transfer in transfers:
        transfer.assert_delivers()


@pytest.mark.slow
def test_reset_debugger_and_unplug_beside_a_cpu_that_polls(spare_lab):
    spare_lab.vhfi("up", "--distro", "debian13", "--nodes", 1, "--cpus", 2, timeout=None)
    node = spare_lab.node1
    # The server spins on its CQ for a message, which the stopped client never sends.
    program = node.popen("sh", "-c", """
        taskset 2 ibv_rc_pingpong -n 1000000000 >/dev/null 2>&1 & echo $! >/run/server
        until ss -Hltn | grep -q :18515; do :; done
        ibv_rc_pingpong -n 1000000000 localhost >/dev/null 2>&1 & echo $! >/run/client
        wait""")
    wait_until(lambda: int(node.run("cat", f"{COUNTERS}/doorbells").stdout), "a message")
    node.sh("kill -STOP $(cat /run/client)")
    address = node.sh(f"sed -n 5p {FUNCTION}/resource").stdout.split()[0]
    for _ in range(5):
        node.sh(f"taskset 1 sh -c 'echo 1 >{FUNCTION}/reset'")
        assert node.monitor("human-monitor-command", **{
            "command-line": f"xp /1wx {address}"}).split()[1] == "0x00000000"
    node.unplug()
    node.sh("kill -KILL $(cat /run/server /run/client)")
    assert program.wait(TIMEOUT) == 0
    log = node.run("dmesg").stdout
    assert not KERNEL_TROUBLE.search(log), log
    node.replug()
    node.sh("ibv_devinfo -d vhfi_0")
