# SPDX-License-Identifier: GPL-2.0-only
"""QEMU frees the device while a CPU that is resetting it waits for the device's lock.

The test forces that order. The device's thread holds the lock while it waits for the capture
file, and ptrace holds the CPU back. ptrace may be allowed only on children, as the API's QEMUs are.
"""

import ctypes
import fcntl
import os
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

import vhfilab
from harness.lab import DISTRO, KERNEL, TIMEOUT, Lab, wait_until
from harness.outage import DRIVER, pci_address

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_ALL = 0x40000000
# The I/O ports with which q35's ACPI code selects a bus, and ejects slots of it.
BUS_SELECT, EJECT = 0xcd0, 0xcc8
SEND_TO_LID_1 = "0002 0001 0006 0002  04 00 ffff 00000012 00000007  00000000"

pytestmark = [pytest.mark.slow, pytest.mark.builtin]


@contextmanager
def stopped(thread):
    def ptrace(request):
        assert ctypes.CDLL(None).ptrace(request, thread, None, None) == 0

    ptrace(PTRACE_SEIZE)
    ptrace(PTRACE_INTERRUPT)
    os.waitpid(thread, WAIT_ALL)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH)


def eject(node):
    bus = node.monitor("qom-get", path="/machine/peripheral/adapter-slot/adapter-slot",
                       property="acpi-pcihp-bsel")
    for port, value in (BUS_SELECT, bus), (EJECT, 1):
        node.monitor("human-monitor-command", **{"command-line": f"o /w {port} {value}"})


def test_eject_overtakes_a_function_reset(built, tmp_path):
    lab, capture = Lab(tmp_path / "lab"), tmp_path / "lab.pcap"
    with vhfilab.Lab(cpus=1, distro=DISTRO, kernel=KERNEL, capture=capture,
                     options=["--capture-at", "node1"], directory=lab.directory):
        node, log = lab.node1, lab.directory / "node1.qemu.log"
        address = pci_address(node)
        node.sh(f"echo {address} >{DRIVER}/unbind")
        cpu = node.monitor("query-cpus-fast")[0]["thread-id"]
        node.monitor("trace-event-set-state", name="pci_cfg_write", enable=True)

        with capture.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            lab.node2.qom_set("inject", SEND_TO_LID_1)
            wait_until(lambda: re.search(f"-> FLOCK .* {node.pid()} ",
                                         Path("/proc/locks").read_text()), "the device's thread")
            reset = node.popen("setpci", "-s", address, "CAP_EXP+8.w=8000")
            wait_until(lambda: "<- 0x8000" in log.read_text(), "the reset")
            # The monitor answers once the CPU has dropped the big lock to wait.
            node.monitor("query-status")
            with stopped(cpu):
                fcntl.flock(held, fcntl.LOCK_UN)
                eject(node)

        assert reset.wait(TIMEOUT) == 0
        node.sh(f"echo 1 >/sys/bus/pci/devices/{address}/remove")
        node.replug()
        lab.vhfi("perftest", "--", "ib_read_bw", "-n", 5, "-F")
    lab.assert_consoles_clean()
