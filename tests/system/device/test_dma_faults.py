# SPDX-License-Identifier: GPL-2.0
"""DMA that an IOMMU refuses, or that bus mastering forbids, halts the device and not QEMU."""

import re
import shutil
import struct
from pathlib import Path

import pytest

from harness.lab import SLOWDOWN, TIMEOUT, TOP, Lab, wait_until

pytestmark = pytest.mark.slow

# From include/vhfi/device.h and wire.h
NONE, RING_DMA = 0, 4
SEND_ONLY, TID_READ_RESP, FLOW_0 = 0x04, 0xe5, 0x800000
KDETH_SLOT_0 = struct.pack("<IH30x", 1 << 30 | 1 << 26 | 1 << 15, 32)
LID, MTU = 1, 256


def packet(opcode, qp, rest):
    """From node1 to itself, with PSN 0."""
    after_lrh = struct.pack(">BxHII", opcode, 0xffff, qp, 0) + rest + bytes(4)
    return struct.pack(">4H", 2, LID, 2 + len(after_lrh) // 4, LID) + after_lrh


def tid_data(length):
    return packet(TID_READ_RESP, FLOW_0, KDETH_SLOT_0 + bytes(length))


# The memory that faults: the packet that makes the device touch it, and the ERROR register
FAULTS = {
    "status block": (None, RING_DMA),
    "send ring": (None, RING_DMA),
    "receive ring": (packet(SEND_ONLY, 2, b""), RING_DMA),
    "slot": (tid_data(MTU), NONE),
    "end of a slot": (tid_data(8), NONE),
    "page list": (tid_data(MTU), NONE),
}


@pytest.fixture(scope="module")
def iommu_lab(built, tmp_path_factory):
    share = tmp_path_factory.mktemp("share")
    shutil.copy(TOP / "tests" / "guest" / "bare_device.py", share)
    shutil.copy(Path(__file__).with_name("dma_faults.py"), share)
    lab = Lab(tmp_path_factory.mktemp("lab"))
    try:
        lab.vhfi("up", "--iommu", "--share", share, timeout=None)
        yield lab
    finally:
        lab.end_processes()
        lab.vhfi("down")


@pytest.fixture(scope="module")
def function(iommu_lab):
    """The sysfs directory of node1's adapter, which is left with no driver."""
    script = "realpath /sys/class/infiniband/vhfi_0/device; rmmod vhfi"
    return iommu_lab.node1.sh(script).stdout.strip()


def guest_command(function, case):
    return "python3", "-BS", "/share/dma_faults.py", function, case


def wait_for_peer(lab, state):
    path = "/sys/class/infiniband/vhfi_0/ports/1/state"
    wait_until(lambda: state in lab.node2.run("cat", path).stdout, f"node2's port to be {state}")


def dma_errors(node):
    return int(re.search(r"dma_errors (\d+)", node.qom_get("counters"))[1])


def test_bus_master_off_halts_until_a_reset(iommu_lab, function):
    node = iommu_lab.node1
    assert int(node.run(*guest_command(function, "bus master off")).stdout) == RING_DMA
    wait_for_peer(iommu_lab, "DOWN")
    node.sh(f"echo 1 >{function}/reset")
    wait_for_peer(iommu_lab, "ACTIVE")


@pytest.mark.parametrize("memory", FAULTS)
def test_unmapped_memory_is_a_fault_in_the_guest(iommu_lab, function, memory):
    node = iommu_lab.node1
    arrival, error = FAULTS[memory]
    before = dma_errors(node)
    guest = node.popen(*guest_command(function, memory))
    assert guest.stdout.readline() == "ready\n", guest.stderr.read()
    if arrival:
        node.qom_set("inject", arrival.hex())
    assert guest.communicate(timeout=TIMEOUT * SLOWDOWN) == (f"{error}\n", "")
    assert dma_errors(node) == before + 1
    # Linux limits the rate of this line, so the guest also waits for each fault's interrupt.
    assert re.search(r"DMAR: \[DMA .* fault addr", node.run("dmesg").stdout)
    wait_for_peer(iommu_lab, "DOWN" if error else "ACTIVE")
