# SPDX-License-Identifier: GPL-2.0
"""A faulty peer, which corrupts, repeats, reorders and drops the packets that it relays."""

from harness.verbs import GRH_SIZE, MTU
from harness.wire import PSN_MASK, _OPCODES, Packet

# The width in bits of each field that every packet has
_COMMON = dict(psn=31, qp=24, slid=16, pkey=16, ack_request=1, solicited=1, migrated=1)
_FIELDS = {name: {field: 8 * size for field, size in fields} for name, fields in _OPCODES.values()}
_SERVICE_LEVEL_BYTE, _OPCODE_BYTE = 1, 8
_HEADERS = 64
# QEMU's monitor is slow to read, so most payloads are short.
SMALL_MTU = 256
# Injected packets appear in the capture too. This service level identifies them.
INJECTED_SL = 15


class BadPeer:
    def __init__(self, random, valid_keys):
        """No mutation produces a key in `valid_keys`, since that would grant real access."""
        self._random = random
        self._valid_keys = valid_keys

    def _near(self, value, bits):
        random = self._random
        return random.choice([0, -1, value + 1, value - 1, value + random.randrange(-64, 64),
                              value + MTU * random.randrange(-2, 3), random.getrandbits(bits),
                              value ^ 1 << random.randrange(bits)]) % 2**bits

    def _payload(self, size):
        return self._random.randbytes(self._random.choice(
            [0, 4, 8, SMALL_MTU, self._random.randrange(SMALL_MTU), max(size - 4, 0),
             min(size + 4, MTU)]))

    def _mutated(self, packet):
        own = _FIELDS[packet.opcode]
        field = self._random.choice([*_COMMON, *own, *own, *own, "psn", "payload", "payload"])
        if field == "payload":
            return packet.changed(payload=self._payload(len(packet.payload)))
        value = self._near(getattr(packet, field), {**_COMMON, **own}[field])
        return packet if value in self._valid_keys else packet.changed(**{field: value})

    def _with_opcode(self, packet, opcode):
        """Return the packet with another opcode, keeping the fields that both opcodes have."""
        fields = {name: self._near(0, bits) for name, bits in _FIELDS[opcode].items()}
        fields.update(vars(packet), opcode=opcode, verbs_qp=packet.qpn, verbs_psn=packet.ib_psn)
        fields.update((name, fields[name] % 2**bits) for name, bits in _FIELDS[opcode].items())
        if not (opcode.startswith("TID") and packet.opcode.startswith("TID")):
            fields.update(qp=0x800000 if opcode.startswith("TID") else packet.qpn,
                          psn=packet.ib_psn & PSN_MASK)
        if len(packet.payload) < MTU and self._random.random() < 0.3:
            return Packet(**fields)
        return Packet(**fields).changed(payload=self._payload(0))

    def _variants(self, packet, share):
        if self._random.random() > share:
            return [packet]
        opcode = self._random.choice(list(_FIELDS))
        return self._random.choice([
            [], [packet, packet], [self._mutated(packet), packet], [self._mutated(packet), packet],
            [self._with_opcode(packet, opcode), packet],
            [packet, self._with_opcode(packet, opcode)]])

    def relay(self, captured, share):
        """Return packets to inject in place of `captured`. About `share` of them get a fault."""
        packets = [variant for packet in captured for variant in self._variants(
            packet.changed(payload=packet.payload.ljust(packet.size, b"\0")), share)]
        for at in range(len(packets) - 1):
            if self._random.random() < share / 4:
                packets[at], packets[at + 1] = packets[at + 1], packets[at]
        return [self._encode(packet) for packet in packets]

    def every_opcode(self, captured):
        return [self._encode(self._with_opcode(self._random.choice(captured), opcode))
                for opcode in _FIELDS]

    def garbage(self, packet):
        """Return bytes that may not parse as a packet. Capture cannot decode past them."""
        random = self._random
        data = self._encode(packet.changed(grh=random.choice([b"", random.randbytes(GRH_SIZE)]),
                                           payload=self._payload(0)))
        for _ in range(random.randrange(3)):
            data[random.choice([0, 1, _OPCODE_BYTE, 9, random.randrange(20)])] = (
                random.getrandbits(8))
        if random.random() < 0.5:
            del data[random.randrange(2, _HEADERS // 4) * 4:]
        if random.random() < 0.8:
            data[4:6] = (len(data) // 4).to_bytes(2, "big")
        return data

    def _encode(self, packet):
        data = bytearray(packet.encode())
        data[_SERVICE_LEVEL_BYTE] |= INJECTED_SL << 4
        return data
