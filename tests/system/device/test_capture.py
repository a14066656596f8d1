# SPDX-License-Identifier: GPL-2.0
"""Captures, as stock tshark reads them."""

import os
import re
import signal
import struct
import subprocess

import pytest

from harness.lab import wait_until
from harness.rig import SHORT_TIMEOUT, SNAPLEN, Rig
from harness.verbs import KIB, MIB, MTU
from harness.work import fetch_add, read, send, write

ERF_SIZE = 16
VCRC_SIZE = 2


def tshark(path, *fields):
    """A row of numbers for each packet. tshark fails on a file that is cut short."""
    argv = ["tshark", "-n", "-r", path, "-T", "fields", *(f"-e{field}" for field in fields)]
    output = subprocess.run(argv, capture_output=True, text=True, check=True).stdout
    return [tuple(int(word, 0) for word in line.split()) for line in output.splitlines()]


def test_snap_length_cuts_payloads_and_keeps_lengths(rig, tmp_path):
    start = rig.capture.path.stat().st_size
    a, b = rig.pair()
    a.run(write(MTU), write(0))
    with rig.capture.path.open("rb") as file:
        header = file.read(24)
        file.seek(start)
        records = file.read()
    excerpt = tmp_path / "excerpt.pcap"
    excerpt.write_bytes(header + records)
    assert struct.unpack_from("<II", records, 8) == (
        ERF_SIZE + SNAPLEN, ERF_SIZE + 40 + MTU + VCRC_SIZE)
    rows = tshark(excerpt, "infiniband.lrh.slid", "frame.cap_len", "frame.len")
    assert [row[1:] for row in rows if row[0] == a.host.lid] == [
        (SNAPLEN, 40 + MTU + VCRC_SIZE), (40 + VCRC_SIZE, 40 + VCRC_SIZE)]


@pytest.mark.slow
def test_capture_has_each_packet_once_and_survives_a_crash(spare_lab, guest_programs, tmp_path):
    path = tmp_path / "lab.pcap"
    spare_lab.vhfi("up", "--share", guest_programs, "--capture", path,
                   "--fault", "node1:drop,dir=tx,opcode=WRITE_MIDDLE,nth=1",
                   "--fault", "node1:duplicate,dir=rx,opcode=ATOMIC_ACKNOWLEDGE")
    rig = Rig(spare_lab)
    rig.start()
    try:
        a, b = rig.pair()
        sent = a.run(send(5))
        for work in write(3 * MTU), fetch_add(), read(16 * KIB):
            a.run(work)
        rig.pair(loopback=True)[0].run(send())
        assert tshark(path, "infiniband.lrh.slid", "infiniband.lrh.dlid",
                      "infiniband.bth.opcode") == [
            (1, 2, 0x04), (2, 1, 0x11),
            (1, 2, 0x06), (1, 2, 0x07), (1, 2, 0x08), (2, 1, 0x11),
            (1, 2, 0x07), (1, 2, 0x08), (2, 1, 0x11),
            (1, 2, 0x14), (2, 1, 0x12),
            (1, 2, 0xc0), (2, 1, 0xc1), (1, 2, 0xe4), *[(2, 1, 0xe5)] * 4,
            (1, 1, 0x04), (1, 1, 0x11)]
        assert a.packets()[0].payload == sent.local[0].peek()

        # The responder dies while it is writing to the capture as fast as it can.
        a, b = rig.pair(timeout=SHORT_TIMEOUT)
        source, target = b.host.buffer(4 * MIB), [a.host.buffer(4 * MIB)]
        a.post(*(read(target, remote=source) for _ in range(8)))
        os.kill(spare_lab.node2.pid(), signal.SIGKILL)
        rig.node1.others = []
        assert rig.node1.events(1) == [("PORT_ERR", 0)]
        a.queue(write([], remote=source[:0]))
        statuses = " ".join(found.status.name for found in a.host.take(a.cq, a, 9))
        assert re.fullmatch("(SUCCESS )*RETRY_EXC_ERR( WR_FLUSH_ERR)*", statuses)
        os.kill(spare_lab.node1.pid(), signal.SIGKILL)
        wait_until(lambda: not spare_lab.node1.pid(), "node1 to end")
    finally:
        rig.stop()
    assert rig.capture.whole
    assert len(tshark(path, "infiniband.bth.opcode")) == len(rig.capture.packets()) > 20
