# SPDX-License-Identifier: GPL-2.0
"""Work requests, and what each should do to memory."""

import itertools
import socket
from dataclasses import dataclass, field

from harness.memory import Span, contents, literal, scatter
from harness.verbs import SendFlag, WcOpcode, WrOpcode

_ids = itertools.count(1)
_COMPLETES_AS = {
    WrOpcode.RDMA_WRITE: WcOpcode.RDMA_WRITE,
    WrOpcode.RDMA_WRITE_WITH_IMM: WcOpcode.RDMA_WRITE,
    WrOpcode.SEND: WcOpcode.SEND,
    WrOpcode.SEND_WITH_IMM: WcOpcode.SEND,
    WrOpcode.SEND_WITH_INV: WcOpcode.SEND,
    WrOpcode.RDMA_READ: WcOpcode.RDMA_READ,
    WrOpcode.ATOMIC_CMP_AND_SWP: WcOpcode.COMP_SWAP,
    WrOpcode.ATOMIC_FETCH_AND_ADD: WcOpcode.FETCH_ADD,
    WrOpcode.LOCAL_INV: WcOpcode.LOCAL_INV,
    WrOpcode.BIND_MW: WcOpcode.BIND_MW,
}


def sge_words(spans):
    return [word for span in spans for word in (span.addr, span.size, span.lkey)]


@dataclass
class Receive:
    spans: list[Span]
    id: int = field(default_factory=_ids.__next__)


@dataclass
class Work:
    """A send work request. Posting it allocates `local` and `remote` if they are missing."""

    opcode: WrOpcode
    size: int
    local: list[Span] | None = None
    remote: Span | None = None
    imm: int | None = None
    invalidate: int | None = None
    compare_add: int = 0
    swap: int = 0
    qkey: int | None = None
    fence: bool = False
    solicited: bool = False
    signaled: bool = True
    id: int = field(default_factory=_ids.__next__)

    @property
    def completes_as(self):
        return _COMPLETES_AS[self.opcode]

    @property
    def is_send(self):
        return self.completes_as == WcOpcode.SEND

    @property
    def is_atomic(self):
        return self.completes_as in (WcOpcode.COMP_SWAP, WcOpcode.FETCH_ADD)

    @property
    def takes_receive(self):
        return self.is_send or self.imm is not None

    def allocate(self, host, peer):
        if self.local is None:
            self.local = [host.buffer(self.size)]
        if self.remote is None and not self.is_send:
            self.remote = peer.word(1000) if self.is_atomic else peer.buffer(self.size)

    def words(self, datagram_target=None):
        """The arguments of the verbs shell's "stage"."""
        flags = (self.fence * SendFlag.FENCE | self.signaled * SendFlag.SIGNALED
                 | self.solicited * SendFlag.SOLICITED)
        extra = self.invalidate or socket.htonl(self.imm or 0)
        if datagram_target:
            target = ["ud", *datagram_target]
        elif self.is_send:
            target = ["rdma", 0, 0]
        elif self.is_atomic:
            target = ["atomic", self.remote.addr, self.remote.rkey, self.compare_add, self.swap]
        else:
            target = ["rdma", self.remote.addr, self.remote.rkey]
        return [self.id, self.opcode, flags, extra, *target, *sge_words(self.local)]

    def take_effect(self):
        """Update the model of memory. A SEND's effect comes with its receive."""
        if self.completes_as == WcOpcode.RDMA_WRITE:
            scatter(contents(self.local), [self.remote])
        elif self.completes_as == WcOpcode.RDMA_READ:
            scatter(self.remote[:self.size].runs, self.local)
        elif self.is_atomic:
            value = self.remote.value
            scatter(self.remote.runs, self.local)
            if self.completes_as == WcOpcode.FETCH_ADD:
                value = (value + self.compare_add) % 2**64
            elif value == self.compare_add:
                value = self.swap
            self.remote.expect(literal(value.to_bytes(8, "little")))


def _work(opcode, data, **options):
    """`data` is a size, or the list of local spans."""
    if isinstance(data, int):
        return Work(opcode, data, **options)
    return Work(opcode, sum(span.size for span in data), local=data, **options)


def send(data=64, **options):
    opcode = (WrOpcode.SEND_WITH_IMM if "imm" in options
              else WrOpcode.SEND_WITH_INV if "invalidate" in options else WrOpcode.SEND)
    return _work(opcode, data, **options)


def write(data=64, **options):
    opcode = WrOpcode.RDMA_WRITE_WITH_IMM if "imm" in options else WrOpcode.RDMA_WRITE
    return _work(opcode, data, **options)


def read(data=64, **options):
    return _work(WrOpcode.RDMA_READ, data, **options)


def fetch_add(amount=1, **options):
    return Work(WrOpcode.ATOMIC_FETCH_AND_ADD, 8, compare_add=amount, **options)


def compare_swap(compare=1000, swap=7, **options):
    return Work(WrOpcode.ATOMIC_CMP_AND_SWP, 8, compare_add=compare, swap=swap, **options)


def local_inv(span, **options):
    return Work(WrOpcode.LOCAL_INV, 0, [], span, invalidate=span.rkey, **options)
