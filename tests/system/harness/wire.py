# SPDX-License-Identifier: GPL-2.0
"""Packets: reading them from a capture, and making them.

The formats are written out here, apart from include/vhfi/wire.h, so that a
mistake there does not pass as correct.
"""

import struct
from types import SimpleNamespace

from harness.verbs import GRH_SIZE

PSN_MASK = 0x7fffffff
SEQUENCE_NAK, INVALID_NAK, ACCESS_NAK, OPERATION_NAK = range(0x60, 0x64)
NO_CREDIT_LIMIT = 0x1f
LAST_SEGMENT = 1 << 31
SUPPRESS = 1 << 29
OPFN_SELECTIVE = 1 << 31
_REPEAT_SHIFT, _REPEAT_MASK = 11, 0x1ff

# Extended headers, as (field, bytes)
_RETH = [("vaddr", 8), ("rkey", 4), ("length", 4)]
_AETH = [("syndrome", 1), ("msn", 3)]
_IMM = [("imm", 4)]
_ATOMIC = [("vaddr", 8), ("rkey", 4), ("swap_add", 8), ("compare", 8)]
_DETH = [("qkey", 4), ("src_qp", 4)]
_KDETH = [("kdeth", 4), ("jkey", 2), ("hcrc", 2)]
_TID_DATA = _KDETH + _AETH + [("reserved", 16), ("verbs_psn", 4), ("verbs_qp", 4)]
_GRANT = _KDETH + _AETH + [("reserved", 12), ("flow_psn", 4), ("flow_qp", 4), ("verbs_qp", 4)]
_LITTLE_ENDIAN = {"kdeth", "jkey"}

_CONNECTED = [
    ("SEND_FIRST", []), ("SEND_MIDDLE", []), ("SEND_LAST", []), ("SEND_LAST_IMM", _IMM),
    ("SEND_ONLY", []), ("SEND_ONLY_IMM", _IMM),
    ("WRITE_FIRST", _RETH), ("WRITE_MIDDLE", []), ("WRITE_LAST", []), ("WRITE_LAST_IMM", _IMM),
    ("WRITE_ONLY", _RETH), ("WRITE_ONLY_IMM", _RETH + _IMM),
]
_OPCODES = {
    **dict(enumerate(_CONNECTED)),
    0x0c: ("READ_REQUEST", _RETH),
    0x0d: ("READ_RESPONSE_FIRST", _AETH),
    0x0e: ("READ_RESPONSE_MIDDLE", []),
    0x0f: ("READ_RESPONSE_LAST", _AETH),
    0x10: ("READ_RESPONSE_ONLY", _AETH),
    0x11: ("ACKNOWLEDGE", _AETH),
    0x12: ("ATOMIC_ACKNOWLEDGE", _AETH + [("original", 8)]),
    0x13: ("COMPARE_SWAP", _ATOMIC),
    0x14: ("FETCH_ADD", _ATOMIC),
    0x15: ("RESERVED", []),
    0x16: ("SEND_LAST_INV", _IMM),
    0x17: ("SEND_ONLY_INV", _IMM),
    **{0x20 + code: ("UC_" + name, fields) for code, (name, fields) in enumerate(_CONNECTED)},
    0x64: ("UD_SEND_ONLY", _DETH),
    0x65: ("UD_SEND_ONLY_IMM", _DETH + _IMM),
    0xc0: ("OPFN_REQUEST", [("word", 8)]),
    0xc1: ("OPFN_REPLY", [("word", 8)]),
    0xe0: ("TID_WRITE_REQ", _KDETH + _RETH + [("reserved", 8), ("verbs_qp", 4)]),
    0xe1: ("TID_WRITE_RESP", _GRANT),
    0xe2: ("TID_WRITE_DATA", _TID_DATA),
    0xe3: ("TID_WRITE_DATA_LAST", _TID_DATA),
    0xe4: ("TID_READ_REQ", _KDETH + _RETH + [("flow_psn", 4), ("flow_qp", 4), ("verbs_qp", 4)]),
    0xe5: ("TID_READ_RESP", _TID_DATA),
    0xe7: ("TID_ACK", _GRANT),
}
_NUMBERS = {name: code for code, (name, _) in _OPCODES.items()}
_LRH = struct.Struct(">HHHH")
_BTH = struct.Struct(">BBHII")
_ICRC_SIZE = 4
_PCAP_HEADER_SIZE = 24
_RECORD = struct.Struct("<IIII")
_ERF_SIZE = 16


def is_response(opcode):
    return "RESP" in opcode or "ACK" in opcode


def _order(field):
    return "little" if field in _LITTLE_ENDIAN else "big"


class Packet(SimpleNamespace):
    """Has an attribute for each header field. `size` is that of the whole payload."""

    @classmethod
    def decode(cls, data, time=0.0):
        flags, dlid, words, slid = _LRH.unpack_from(data)
        at = _LRH.size
        grh = data[at:at + GRH_SIZE] if flags & 3 == 3 else b""
        at += len(grh)
        code, bits, pkey, qp, psn = _BTH.unpack_from(data, at)
        at += _BTH.size
        opcode, extended = _OPCODES[code]
        fields = {}
        for field, size in extended:
            fields[field] = int.from_bytes(data[at:at + size], _order(field))
            at += size
        pad = bits >> 4 & 3
        size = words * 4 - at - pad - _ICRC_SIZE
        return cls(opcode=opcode, psn=psn & PSN_MASK, ack_request=bool(psn >> 31), slid=slid,
                   dlid=dlid, qp=qp & 0xffffff, extended=bool(qp >> 24 & 1), pkey=pkey,
                   solicited=bool(bits >> 7), migrated=bool(bits >> 6 & 1), pad=pad, size=size,
                   **fields, sl=flags >> 4 & 0xf, grh=grh, payload=data[at:at + size], time=time)

    @classmethod
    def make(cls, opcode, **fields):
        defaults = dict(ack_request=False, extended=False, pkey=0xffff, solicited=False,
                        migrated=True, grh=b"", payload=b"")
        defaults.update((field, 0) for field, _ in _OPCODES[_NUMBERS[opcode]][1])
        return cls(opcode=opcode, **{**defaults, **fields})

    def changed(self, **fields):
        return Packet(**{**vars(self), **fields})

    def encode(self):
        code, pad = _NUMBERS[self.opcode], -len(self.payload) % 4
        body = self.grh + _BTH.pack(
            code, self.solicited << 7 | self.migrated << 6 | pad << 4, self.pkey,
            self.extended << 24 | self.qp, self.ack_request << 31 | self.psn)
        for field, size in _OPCODES[code][1]:
            body += getattr(self, field).to_bytes(size, _order(field))
        body += self.payload + bytes(pad + _ICRC_SIZE)
        words = (_LRH.size + len(body)) // 4
        return _LRH.pack(3 if self.grh else 2, self.dlid, words, self.slid) + body

    @property
    def qpn(self):
        """The number of the verbs QP that the packet is for."""
        return getattr(self, "verbs_qp", self.qp)

    @property
    def ib_psn(self):
        return getattr(self, "verbs_psn", self.psn)

    @property
    def offset(self):
        """A TID packet's place in its segment, in bytes."""
        return (self.kdeth & 0x7fff) * 64

    @property
    def repeat(self):
        """How many packets a TID_READ_REQ or a grant wants again. Zero is the whole segment."""
        return int.from_bytes(self.payload, "little") >> _REPEAT_SHIFT & _REPEAT_MASK

    def repeating(self, count):
        entry = int.from_bytes(self.payload, "little") & ~(_REPEAT_MASK << _REPEAT_SHIFT)
        return self.changed(payload=(entry | count << _REPEAT_SHIFT).to_bytes(4, "little"))

    @property
    def label(self):
        if self.opcode != "ACKNOWLEDGE":
            return self.opcode
        return "ACK" if self.syndrome < 0x20 else f"NAK({self.syndrome:#x})"


def describe(packets):
    """Return lines like "SEND_FIRST 0" and "SEND_MIDDLE 1-6", for packets that have an `at`."""
    rows = []
    for packet in packets:
        joins = packet.opcode.endswith(("MIDDLE", "TID_READ_RESP", "TID_WRITE_DATA"))
        if joins and rows and rows[-1][0] == packet.label and rows[-1][2] == packet.at - 1:
            rows[-1][2] = packet.at
        else:
            rows.append([packet.label, packet.at, packet.at])
    return [label if label.startswith("OPFN")
            else f"{label} {first}" if first == last
            else f"{label} {first}-{last}" for label, first, last in rows]


class Capture:
    """Follows a capture file, from its start or from what is now its end."""

    def __init__(self, path, from_start=False):
        self.path = path
        self._offset = _PCAP_HEADER_SIZE
        self._packets = []
        if not from_start:
            self.skip()

    def skip(self):
        """Forget all packets so far. The lab must be quiet."""
        self._offset = max(self.path.stat().st_size, _PCAP_HEADER_SIZE)
        self._packets = []

    def packets(self):
        with self.path.open("rb") as file:
            file.seek(self._offset)
            data = file.read()
        at = 0
        while at + _RECORD.size <= len(data):
            size = _RECORD.unpack_from(data, at)[2]
            start = at + _RECORD.size
            if start + size > len(data):
                break
            time = int.from_bytes(data[start:start + 8], "little") / 2**32
            self._packets.append(Packet.decode(data[start + _ERF_SIZE:start + size], time))
            at = start + size
        self._offset += at
        return self._packets

    @property
    def whole(self):
        """Whether the file ends with the end of a record."""
        self.packets()
        return self._offset == self.path.stat().st_size
