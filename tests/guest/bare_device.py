# SPDX-License-Identifier: GPL-2.0
"""Runs in a guest that has no driver loaded, and makes a driver's mistakes through sysfs.

It prints, as JSON, what the device's registers said after each of them.
"""

import ctypes
import json
import mmap
import os
import re
import struct
import sys
from pathlib import Path

PAGE = 4096
# From include/vhfi/device.h
VERSION, STATUS_ADDR, SEND_ADDR, RECV_ADDR = 0x00, 0x10, 0x18, 0x20
SEND_ENTRIES, RECV_ENTRIES, COMMAND, ERROR = 0x28, 0x2c, 0x30, 0x34
SEND_POSTED, CONSUMED, ARM = 0x40, 0x44, 0x48
START, STOP, SYNC = 1, 2, 4
DESC_SEND, DESC_SLOT, PAGED = 1, 2, 1
NOWHERE = 0xdead << 40
# From the PCI specifications
PCI_COMMAND, MEMORY_AND_MASTER, CAPABILITIES, HEADER_SIZE = 0x04, 0x6, 0x34, 64
EXPRESS, DEVICE_CONTROL, FUNCTION_RESET = 0x10, 8, 0x8000
MSIX, MSIX_CONTROL, MSIX_ENABLE = 0x11, 2, 0x8000


class Page:
    def __init__(self):
        self.bytes = mmap.mmap(-1, PAGE)
        address = ctypes.addressof(ctypes.c_char.from_buffer(self.bytes))
        assert ctypes.CDLL(None).mlock(ctypes.c_void_p(address), PAGE) == 0
        with open("/proc/self/pagemap", "rb") as pagemap:
            entry, = struct.unpack("Q", os.pread(pagemap.fileno(), 8, address // PAGE * 8))
        self.address = entry % (1 << 55) * PAGE


class Device:
    def __init__(self, directory):
        self.directory = directory
        self.config = os.open(directory / "config", os.O_RDWR)
        self.configure(PCI_COMMAND, MEMORY_AND_MASTER)
        registers = self.map("resource0")
        self.words, self.quads = registers.cast("I"), registers.cast("Q")
        self.registers_address = int((directory / "resource").read_text().split()[0], 16)
        self.status, self.send_ring, self.receive_ring = Page(), Page(), Page()

    def map(self, name):
        with open(self.directory / name, "r+b") as resource:
            return memoryview(mmap.mmap(resource.fileno(), PAGE))

    def configure(self, offset, value):
        os.pwrite(self.config, struct.pack("H", value), offset)

    def capability(self, wanted):
        space = os.pread(self.config, 256, 0)
        offset = space[CAPABILITIES]
        while space[offset] != wanted:
            offset = space[offset + 1]
        return offset

    def write(self, offset, value):
        self.words[offset // 4] = value

    def command(self, command):
        self.write(COMMAND, command)
        while self.words[COMMAND // 4]:
            pass

    def error(self):
        """Read ERROR once the device has done all that it was given.

        A SYNC completes as a step of the device begins. The first step sends, and the second
        receives what looped back.
        """
        for _ in range(3):
            self.command(SYNC)
        return self.words[ERROR // 4]

    def start(self, entries=1, status=None, send_ring=None, receive_ring=None):
        self.quads[STATUS_ADDR // 8] = status or self.status.address
        self.quads[SEND_ADDR // 8] = send_ring or self.send_ring.address
        self.quads[RECV_ADDR // 8] = receive_ring or self.receive_ring.address
        self.write(SEND_ENTRIES, entries)
        self.write(RECV_ENTRIES, 1)
        self.command(START)
        return self

    def post(self, kind=DESC_SEND, extents=1, address=None, flags=0):
        """Post one descriptor. By default it sends 8 bytes to a multicast LID, which loop back."""
        lrh = struct.pack(">4H", 2, 0xc000, 0, 1)
        self.send_ring.bytes[:144] = struct.pack(
            "<BBHI H3xB2x16x96s QIHH", kind, extents, 0, 8, 256, 20, lrh,
            address or self.status.address, 8, 0, flags)
        self.write(SEND_POSTED, 1)


def make_mistakes(device):
    mistakes = {
        "unknown command": lambda: device.start().command(99),
        "ring size": lambda: device.start(entries=3),
        "misaligned ring": lambda: device.start(send_ring=device.send_ring.address + 1),
        "status block in no memory": lambda: device.start(status=NOWHERE),
        "send ring in registers": lambda: device.start(send_ring=device.registers_address).post(),
        "receive ring that wraps": lambda: device.start(receive_ring=2**64 - 8).post(),
        "send count": lambda: device.start().write(SEND_POSTED, 2),
        "receive count": lambda: device.start().write(CONSUMED, 1),
        "descriptor type": lambda: device.start().post(kind=9),
        "extent count": lambda: device.start().post(extents=255),
        "slot": lambda: device.start().post(kind=DESC_SLOT),
        "payload in registers": lambda: device.start().post(address=device.registers_address),
        "page list in no memory": lambda: device.start().post(address=NOWHERE, flags=PAGED),
        "read-only register": lambda: device.start().write(VERSION, 0),
    }
    errors = {}
    for name, mistake in mistakes.items():
        mistake()
        errors[name] = device.error()
    return errors


def interrupt_into_own_reset(device):
    """Point an MSI-X vector at the device's own function reset bit, and raise it."""
    regions = Path("/proc/iomem").read_text()
    ecam = int(re.search(r"(\w+)-\w+ : PCI (MMCONFIG|ECAM)", regions)[1], 16)
    _, bus, slot, function = (int(part, 16) for part in re.split("[:.]", device.directory.name))
    control = ecam + (bus << 20 | slot << 15 | function << 12) + device.capability(EXPRESS)
    header = os.pread(device.config, HEADER_SIZE, 0)
    table = device.map("resource2").cast("I")
    for index, word in enumerate([control + DEVICE_CONTROL, 0, FUNCTION_RESET, 0]):
        table[index] = word
    device.configure(device.capability(MSIX) + MSIX_CONTROL, MSIX_ENABLE)
    device.start().post()
    version = device.words[VERSION // 4]
    device.write(ARM, 0)
    # QEMU refuses other configuration accesses during the reset, which ends by unmapping the BAR.
    while device.words[VERSION // 4] == version:
        pass
    os.pwrite(device.config, header, 0)


def main(directory, flood):
    device = Device(Path(directory))
    try:
        print(json.dumps(make_mistakes(device)))
        interrupt_into_own_reset(device)
        for _ in range(int(flood)):
            device.write(VERSION, 0)
    finally:
        device.command(STOP)


if __name__ == "__main__":
    main(*sys.argv[1:])
