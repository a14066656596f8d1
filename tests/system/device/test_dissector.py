# SPDX-License-Identifier: GPL-2.0
"""The Wireshark dissector, in stock tshark."""

import re
import struct

import pytest

from harness.dissector import dissect
from harness.lab import TOP
from harness.rig import SEGMENT
from harness.tiers import slow_except
from harness.verbs import MTU
from harness.wire import LAST_SEGMENT, SUPPRESS, Packet
from harness.work import read, send, write

PCAP_HEADER = struct.pack("<IHHIIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 197)
ADDRESS = dict(slid=1, dlid=2, qp=0x800000, psn=0x7f000001)


def write_capture(path, packets):
    """Write a pcap file. Each item of `packets` is (bytes, captured length)."""
    records = [struct.pack("<IIII", 0, 0, 16 + kept, 16 + len(data) + 2) + bytes(8)
               + struct.pack(">BBHHH", 21, 4, 16 + kept, 0, len(data) + 2)
               + (data + bytes(2))[:kept] for data, kept in packets]
    path.write_bytes(PCAP_HEADER + b"".join(records))
    return path


def expected_fields(packet):
    """Return the fields that the dissector should show, from the tests' own decoder."""
    fields = dict(qpn=packet.qpn, psn=packet.ib_psn)
    if not packet.opcode.startswith("TID_"):
        return fields
    fields.update({"kdeth.offset": packet.offset, "kdeth.slot": packet.kdeth >> 16 & 0x3ff,
                   "kdeth.suppress": bool(packet.kdeth & SUPPRESS), "kdeth.jkey": packet.jkey,
                   "payload_length": packet.size})
    fields.update((name, getattr(packet, name))
                  for name in ("vaddr", "rkey", "length", "syndrome", "msn")
                  if hasattr(packet, name) and "WRITE_DATA" not in packet.opcode)
    if packet.opcode in ("TID_WRITE_REQ", "TID_ACK"):
        return fields
    if packet.opcode == "TID_READ_REQ":
        fields.update(last_segment=bool(packet.flow_qp & LAST_SEGMENT))
    if packet.opcode in ("TID_READ_REQ", "TID_WRITE_RESP"):
        entry = int.from_bytes(packet.payload, "little")
        fields.update({"entry.slot": entry >> 22, "entry.repeat": entry >> 11 & 0x1ff,
                       "entry.pages": entry & 0x7ff})
    flow_psn = getattr(packet, "flow_psn", packet.psn)
    fields.update(generation=flow_psn >> 11, seq=flow_psn & 0x7ff,
                  flow=getattr(packet, "flow_qp", packet.qp) >> 11 & 0x1f)
    return fields


@pytest.mark.parametrize("selective", slow_except([1, 0], 1))
def test_real_traffic_decodes_as_it_was_sent(rig, tmp_path, selective):
    # The READ's PSNs pass 24 bits.
    rig.set_parameters(tid_segment_size=SEGMENT, selective_repeat=selective)
    start = rig.capture.path.stat().st_size
    a, b = rig.pair(psn=0xffffe0)
    a.run(send())
    b.fault("drop", "TID_READ_RESP", at=70, count=1)
    a.run(read(SEGMENT + 10 * MTU + 5))
    a.fault("drop", "TID_WRITE_DATA", nth=3)
    a.run(write(SEGMENT + 5))
    rig.barrier()
    excerpt = tmp_path / "excerpt.pcap"
    with rig.capture.path.open("rb") as file:
        file.seek(start)
        excerpt.write_bytes(PCAP_HEADER + file.read())
    packets = rig.capture.packets()
    wanted = [expected_fields(packet) for packet in packets]
    rows = dissect(excerpt, *set().union(*wanted), "opfn.segment_size", "opfn.selective_repeat")
    assert {packet.opcode for packet, row in zip(packets, rows) if row.get("entry.repeat")} == (
        {"TID_READ_REQ", "TID_WRITE_RESP"} if selective else set())
    assert max(row["psn"] for row in rows) == 0x100006c
    assert len(rows) == len(packets)
    assert len({packet.opcode for packet in packets if packet.opcode.startswith("TID_")}) == 7
    for row, packet, fields in zip(rows, packets, wanted):
        info = row.pop("info")
        if packet.opcode.startswith(("TID_", "OPFN_")):
            assert info.split()[:5] == [
                packet.opcode, "qpn", hex(packet.qpn), "psn", hex(packet.ib_psn)]
        if packet.opcode.startswith("OPFN_"):
            assert row.pop("opfn.segment_size") == SEGMENT
            assert row.pop("opfn.selective_repeat") == info.endswith("_repeat") == selective
        if repeat := row.get("entry.repeat"):
            assert info.endswith(f" repeat {repeat}")
        assert row == fields


def test_it_names_every_opcode_of_ours(tmp_path):
    ours = re.findall(r"X\((\w+),\s+(0x[c-f]\w),", (TOP / "include/vhfi/wire.h").read_text())
    data = Packet.make("TID_READ_RESP", **ADDRESS).encode()
    packets = [(data[:8] + bytes([int(code, 0)]) + data[9:], len(data)) for _, code in ours]
    rows = dissect(write_capture(tmp_path / "opcodes.pcap", packets))
    assert [row["info"].split()[0] for row in rows] == [name for name, _ in ours] != []


def test_odd_packets_are_marked_and_break_nothing(tmp_path):
    request = Packet.make("TID_READ_REQ", **ADDRESS, payload=bytes(4)).encode()
    header = Packet.make("SEND_ONLY", **ADDRESS).encode()
    short = header[:8] + b"\xe4" + header[9:]
    grh = bytes([0x60, 0, 0, 0, 0, 24, 0x1b, 1]) + bytes(32)
    refusal = Packet.make("OPFN_REPLY", **ADDRESS, grh=grh, word=1).encode()
    path = write_capture(tmp_path / "odd.pcap", [
        (short, len(short)), (refusal, len(refusal)),
        *((request, kept) for kept in range(1, len(request)))])
    rows = dissect(path, "short", "cut", "opfn.refusal", "psn")
    assert rows[0] == {"info": "TID_READ_REQ", "short": 1}
    assert (rows[1]["opfn.refusal"], rows[1]["psn"]) == (1, ADDRESS["psn"])
    assert [kept for kept, row in enumerate(rows[2:], 1) if "cut" in row] == list(range(20, 56))
    assert all(row["psn"] == ADDRESS["psn"] for row in rows[2 + 55:])
