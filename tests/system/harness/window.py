# SPDX-License-Identifier: GPL-2.0
"""Memory windows, for scenarios."""

from dataclasses import dataclass, replace

from harness.verbs import REMOTE_ACCESS, Access, WrOpcode
from harness.work import Work

BINDABLE = Access.LOCAL_WRITE | Access.MW_BIND


@dataclass
class Bind(Work):
    """`remote` is the memory, with its MR and the key that the window gets."""

    window: int = 0
    access: int = REMOTE_ACCESS

    def words(self, datagram_target=None):
        span = self.remote
        return [*super().words()[:-3], "window", self.window, span.rkey, span.mr, span.addr,
                span.size, self.access]


class Window:
    def __init__(self, host, type):
        self.rkey, self.id = host.numbers("window", type)

    def bind(self, span, step=1, **options):
        """Return the request. The key's tag grows by `step`, which is 1 for a window of type 1."""
        self.rkey = self.rkey & ~0xff | self.rkey + step & 0xff
        return Bind(WrOpcode.BIND_MW, 0, [], replace(span, rkey=self.rkey), window=self.id,
                    **options)

    def open(self, qp, span, **options):
        """Bind the window to a new MR for the span, and return the span as peers name it."""
        return qp.run(self.bind(qp.host.register(span, BINDABLE), **options)).remote
