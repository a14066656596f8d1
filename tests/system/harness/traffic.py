# SPDX-License-Identifier: GPL-2.0
"""Seeded random traffic of every RC operation."""

import random

from harness.verbs import KIB, MTU, PAGE
from harness.work import compare_swap, fetch_add, read, send, write


class Traffic:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._words = {}

    def _size(self):
        return self._random.choice([self._random.randrange(64), self._random.randrange(3 * MTU),
                                    self._random.randrange(1, 8) * MTU,
                                    self._random.randrange(96 * KIB)])

    def _buffer(self, host, size):
        return host.buffer(size, offset=self._random.randrange(PAGE))

    def _pieces(self, host, size):
        cuts = sorted(self._random.randint(0, size) for _ in range(self._random.randrange(3)))
        return [self._buffer(host, stop - start) for start, stop in zip([0, *cuts], [*cuts, size])]

    def request(self, qp):
        kind = self._random.choice([send, write, read, read, fetch_add, compare_swap])
        options = dict(fence=self._random.random() < 0.05)
        if kind in (fetch_add, compare_swap):
            # A QP's atomics share one word, so one that executes twice changes all later results.
            if qp not in self._words:
                self._words[qp] = qp.peer.host.word(0)
            numbers = [self._random.randrange(4) for _ in range(1 if kind is fetch_add else 2)]
            return kind(*numbers, remote=self._words[qp], **options)
        size = self._size()
        if kind is not read and self._random.random() < 0.3:
            options.update(imm=self._random.getrandbits(32))
        if kind is not send:
            options.update(remote=self._buffer(qp.peer.host, size))
        return kind(self._pieces(qp.host, size), **options)

    def run(self, rig, queue_pairs, count):
        """Each QP posts `count` requests, and all of them have to succeed."""
        lists = [qp.prepare(*(self.request(qp) for _ in range(count))) for qp in queue_pairs]
        rig.flush()
        for qp, works in zip(queue_pairs, lists):
            qp.queue(*works)
        rig.flush()
        for qp in queue_pairs:
            qp.account()
        rig.verify()
