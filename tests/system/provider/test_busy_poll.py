# SPDX-License-Identifier: GPL-2.0
"""A program that polls in vain lends its emulated CPU to the device."""

from random import Random

import pytest

from harness.host import COUNTERS
from harness.lab import KERNEL_TROUBLE, TIMEOUT, wait_until
from harness.load import SEED, Transfer
from harness.outage import DRIVER, FUNCTION, pci_address
from harness.work import read, write

pytestmark = pytest.mark.provider

# Children from before and after the removal read the page. It must never become writable.
FORKS = """
import ctypes, mmap, os, sys
from pyverbs.device import Context

context = Context(name="vhfi_0")
pages = [int(line.partition("-")[0], 16) for line in open("/proc/self/maps") if "busy-poll" in line]

def reader():
    wait, go = os.pipe()
    if not (pid := os.fork()):
        os._exit(os.read(wait, 1) and sum(ctypes.c_uint32.from_address(at).value for at in pages))
    return pid, go

for at in pages:
    assert ctypes.c_uint32.from_address(at).value == 0
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(at), 1, mmap.PROT_WRITE)
early = reader()
with open(sys.argv[1] + "/unbind", "w") as unbind:
    unbind.write(sys.argv[2])
for pid, go in early, reader():
    os.write(go, b"x")
    assert os.waitpid(pid, 0)[1] == 0
os._exit(0)
"""


def test_polling_program_reads_the_bar_unless_its_cpu_is_real(rig):
    host = rig.node1
    emulated = not host.node.monitor("query-kvm")["enabled"]
    assert ("[vhfi-busy-poll]" in host.get(f"/proc/{host.pid}/maps")) == emulated

    transfers = [Transfer(rig, request, Random(SEED)) for request in (read, write)]
    with host.node.mmio_reads() as reads:
        wait_until(lambda: not emulated or "'vhfi-busy-poll'" in reads.read(), "a busy poll")
    for transfer in transfers:
        transfer.assert_delivers()


@pytest.mark.slow
def test_page_outlives_the_adapter_in_children_too(lab, session_rig):
    session_rig.stop()
    node, address = lab.node1, pci_address(lab.node1)
    try:
        node.run("python3", "-c", FORKS, DRIVER, address)
    finally:
        node.sh(f"[ -e {DRIVER}/{address} ] || echo {address} >{DRIVER}/bind")
    wait_until(lambda: lab.vhfi("status").stdout.count("port ACTIVE") == 2, "the ports")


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
