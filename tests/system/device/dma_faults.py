# SPDX-License-Identifier: GPL-2.0
"""Runs in a guest with an IOMMU and no vhfi driver, and makes the device's DMA fail.

dma_faults.py FUNCTION CASE starts the device while the IOMMU passes everything through,
and then has the IOMMU refuse everything. It prints "ready" when the case is set up, and
the ERROR register once its input has ended and the fault has interrupted the guest.
"""

import re
import struct
import sys
import time
from pathlib import Path

import bare_device as bare

# From include/vhfi/device.h
FLOW_START = 0x40
LID, MTU = 1, 256
MEMORY_ONLY = 0x2


def bind_slot(device, length, flags=0):
    """Slot 0 of flow 0 takes `length` bytes from our own LID."""
    device.send_ring.bytes[:144] = struct.pack(
        "<BBHI IIHHH106x QIHH", bare.DESC_SLOT, 1, FLOW_START, length, 0, 0, 0, LID, MTU,
        device.status.address + MTU, length, 0, flags)
    device.write(bare.SEND_POSTED, 1)
    assert device.error() == 0


def fault_interrupts():
    counts = re.search(r":([\d ]+)DMAR-MSI", Path("/proc/interrupts").read_text())[1]
    return sum(map(int, counts.split()))


def main(directory, case):
    device = bare.Device(Path(directory))
    domain = device.directory / "iommu_group" / "type"
    domain.write_text("identity")
    assert device.start().error() == 0
    if case == "bus master off":
        device.configure(bare.PCI_COMMAND, MEMORY_ONLY)
        device.configure(bare.PCI_COMMAND, bare.MEMORY_AND_MASTER)
        print(device.error())
        return

    slots = {"slot": (MTU, 0), "end of a slot": (8, 0), "page list": (MTU, bare.PAGED)}
    if case in slots:
        bind_slot(device, *slots[case])
    before = fault_interrupts()
    # With no driver, a translated domain has no mappings.
    domain.write_text("DMA")
    if case == "status block":
        device.start()
    elif case == "send ring":
        device.post()
    print("ready", flush=True)
    # The test's readline() would swallow a second line that came with the first.
    sys.stdin.read()
    while fault_interrupts() == before:
        time.sleep(0.01)
    print(device.error())
    device.command(bare.STOP)


if __name__ == "__main__":
    main(*sys.argv[1:])
