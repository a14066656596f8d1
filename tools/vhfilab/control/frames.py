# SPDX-License-Identifier: GPL-2.0-only
"""The frames exchanged with the guest agent. tools/guest/port.h describes them."""

ENTRY, START, INPUT, RESIZE, SIGNAL = b"U", b"S", b"I", b"W", b"K"
FRESH, STARTED, TAKEN, STDOUT, STDERR, EXIT = b"f", b"s", b"i", b"o", b"e", b"x"

DATA_MAX = 65536
FRAME_MAX = 2 << 20

_BEGIN, _END, _ESCAPE = b"\xf5", b"\xf6", b"\xf7"
_ESCAPES = [(_ESCAPE, _ESCAPE + b"\2"), (_END, _ESCAPE + b"\1"), (_BEGIN, _ESCAPE + b"\0")]


def encode(kind: bytes, payload: bytes) -> bytes:
    for plain, escaped in _ESCAPES:
        payload = payload.replace(plain, escaped)
    return _BEGIN + kind + payload + _END


class Decoder:
    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, data: bytes) -> list[tuple[bytes, bytes]]:
        """Take more bytes, and return the kind and payload of each frame that is now complete."""
        *pieces, self._unfinished = (self._unfinished + data).split(_END)
        frames = []
        for piece in pieces:
            _, begun, body = piece.rpartition(_BEGIN)
            for plain, escaped in reversed(_ESCAPES):
                body = body.replace(escaped, plain)
            if begun:
                frames.append((body[:1], body[1:]))
        return frames
