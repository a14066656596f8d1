# SPDX-License-Identifier: GPL-2.0
"""A guest or a cable's peer that breaks the rules is logged, and QEMU goes on."""

import json
import mmap
import os
import socket
import struct
import time
from contextlib import contextmanager, suppress

import pytest

from harness.lab import TIMEOUT, TOP, wait_until
from harness.verbs import MIB
from harness.work import read, send

BARE_DEVICE = TOP / "tests" / "guest" / "bare_device.py"
FLOOD = 5000
# From qemu-model/link/warning.h
WARNING_BURST = 64
# From include/vhfi/device.h and link.h
NONE, COMMAND, RING_SIZE, RING_INDEX, RING_DMA = range(5)
MAGIC, VERSION = 0x69666876, 1
FRAMES, FRAME_SIZE, CURSORS_SIZE = 512, 4224, 128
RING_BYTES = CURSORS_SIZE + FRAMES * FRAME_SIZE

# What each mistake of bare_device.py leaves in the ERROR register and in the log
MISTAKES = {
    "unknown command": (COMMAND, "stopped: unknown command"),
    "ring size": (RING_SIZE, "stopped: bad ring size"),
    "misaligned ring": (RING_DMA, "stopped: a ring or the status block is misaligned"),
    "status block in no memory": (RING_DMA, "stopped: cannot write the status block"),
    "send ring in registers": (RING_DMA, "stopped: cannot read the send ring"),
    "receive ring that wraps": (RING_DMA, "stopped: cannot write the receive ring"),
    "send count": (RING_INDEX, "stopped: more descriptors posted than the ring holds"),
    "receive count": (RING_INDEX, "stopped: more receive entries consumed than posted"),
    "descriptor type": (NONE, "descriptor 0: unknown type"),
    "extent count": (NONE, "descriptor 0: too many extents"),
    "slot": (NONE, "descriptor 0: bad MTU"),
    "payload in registers": (NONE, "descriptor 0: cannot read its payload"),
    "page list in no memory": (NONE, "descriptor 0: cannot read its payload"),
    "read-only register": (NONE, "no register to write at 0x0"),
}


class Log:
    """What node1's QEMU prints from now on."""

    def __init__(self, lab):
        self._path = lab.directory / "node1.qemu.log"
        self._start = self._path.stat().st_size
        self._began = time.monotonic()

    def lines(self):
        return self._path.read_bytes()[self._start:].decode().splitlines()

    def wait_for(self, text):
        wait_until(lambda: any(text in line for line in self.lines()), f"{text!r} in QEMU's log")

    def assert_bounded(self):
        """The guest and the peer each have a rate limit: one burst, then a line a second."""
        assert len(self.lines()) <= 2 * (WARNING_BURST + time.monotonic() - self._began)


def assert_usable(lab, rig):
    wait_until(lambda: lab.vhfi("status").stdout.count("port ACTIVE") == 2, "the ports")
    rig.start()
    for qp in rig.pair():
        qp.run(read(MIB), send())


@pytest.mark.slow
def test_guest_mistakes_are_logged(lab, rig):
    log = Log(lab)
    function = lab.node1.run("realpath", "/sys/class/infiniband/vhfi_0/device").stdout.strip()
    rig.stop()
    lab.node1.run("rmmod", "vhfi")
    try:
        result = lab.node1.run("python3", "-IS", "-", function, FLOOD,
                               input=BARE_DEVICE.read_text())
    finally:
        lab.node1.run("modprobe", "vhfi")
    assert json.loads(result.stdout) == {name: error for name, (error, _) in MISTAKES.items()}
    lines = log.lines()
    assert len(lines) > len(MISTAKES)
    for line, (_, text) in zip(lines, MISTAKES.values()):
        assert f"vhfi: {text}" in line
    log.assert_bounded()
    assert_usable(lab, rig)


def test_qemus_trace_points_follow_a_read(lab, rig):
    log = Log(lab)
    a, _ = rig.pair()
    lab.node1.monitor("trace-event-set-state", name="vhfi_*", enable=True)
    try:
        a.run(read(1234))
    finally:
        lab.node1.monitor("trace-event-set-state", name="vhfi_*", enable=False)
    assert {line.split(" lid 1 ")[0] for line in log.lines()} >= {
        "vhfi_register_write", "vhfi_dma_read", "vhfi_dma_write", "vhfi_interrupt"}


@contextmanager
def peer(lab, greeting):
    """Connect to the cable in node2's place. Yield the socket, and the ring that node1 reads."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as cable:
        cable.settimeout(TIMEOUT)
        sockets = os.open(lab.directory / "sockets", os.O_PATH)
        cable.connect(f"/proc/self/fd/{sockets}/cable.sock")
        os.close(sockets)
        _, (memfd,), _, _ = socket.recv_fds(cable, 8, 1)
        memory = mmap.mmap(memfd, 2 * RING_BYTES)
        os.close(memfd)
        cable.send(greeting)
        yield cable, memoryview(memory)[RING_BYTES:].cast("I")


def malformed(node):
    return int(dict(map(str.split, node.qom_get("counters").splitlines()))["drop_malformed"])


def test_peer_mistakes_are_logged(lab, rig):
    log = Log(lab)
    lab.node2.qom_set("plugged", False)
    for greeting, text in [(b"hello", "the peer is not a vhfi port"),
                           (struct.pack("II", MAGIC, VERSION + 1), "another version")]:
        with peer(lab, greeting) as (cable, _):
            assert cable.recv(1) == b""
            log.wait_for(text)

    before = malformed(lab.node1)
    with peer(lab, struct.pack("II", MAGIC, VERSION)) as (cable, ring):
        for frame in range(FRAMES):
            ring[(CURSORS_SIZE + frame * FRAME_SIZE) // 4] = 2**32 - 1
        ring[0] = FRAMES
        cable.send(b"\0")
        wait_until(lambda: malformed(lab.node1) == before + FRAMES, "the frames to be dropped")
        log.wait_for("a frame of 4294967295 bytes")
        ring[0] = 3 * FRAMES
        with suppress(BrokenPipeError, ConnectionResetError):  # node1 may have hung up.
            cable.send(b"\0")
        log.wait_for("impossible ring count")
    log.assert_bounded()
    lab.node2.qom_set("plugged", True)
    assert_usable(lab, rig)
