# SPDX-License-Identifier: GPL-2.0-only
"""vhfi with and without TID RDMA or its own provider, and Soft-RoCE, in the same guests."""

import json
import random
from contextlib import contextmanager
from typing import Iterator, NamedTuple

from ..control.adapter import Adapter
from ..control.node import Node
from ..control.session import output_of, outputs_of
from ..lab.state import Lab

LOSS_PERCENT = 1

_TID_RDMA = "/sys/module/vhfi/parameters/tid_rdma"
# The default qdisc, fq_codel, drops packets that wait, and each drop slows Soft-RoCE greatly.
_QUEUE_LIMIT = "limit 100000"
_LOSSLESS = f"tc qdisc replace dev eth0 root pfifo {_QUEUE_LIMIT}"


class Packets(NamedTuple):
    sent: int
    lost: int


class Vhfi:
    device: str  # set by prepare()
    server = "node1-ib"
    # These speeds are guesses. They only choose the length of the first run.
    messages_per_second = 15000

    def __init__(self, name: str, tid: bool, launcher: tuple[str, ...] = ()) -> None:
        self.name = name
        self.launcher = launcher  # goes before each command
        self.mib_per_second = 1500 if tid else 400
        self._tid = tid

    def prepare(self, lab: Lab) -> None:
        outputs_of(lab.nodes(), "sh", "-c", f"echo {self._tid:d} >{_TID_RDMA}")
        self.device = lab.adapters()[0].name_in_guest()

    @contextmanager
    def losing(self, lab: Lab, seeds: random.Random) -> Iterator[None]:
        try:
            for adapter in lab.adapters():
                adapter.set("fault-add",
                            f"drop,dir=tx,rate={LOSS_PERCENT}%,seed={seeds.getrandbits(31)}")
            yield
        finally:
            for adapter in lab.adapters():
                adapter.set("fault-clear", True)

    def packets(self, node: Node) -> Packets:
        counters = _device_counters(node)
        return Packets(counters["tx_packets"], counters["drop_fault"])

    def bytes_sent(self, node: Node) -> int:
        return _device_counters(node)["tx_bytes"]


class SoftRoce:
    name = "Soft-RoCE"
    device = "rxe0"
    launcher: tuple[str, ...] = ()
    server = "node1"
    messages_per_second = 4000
    mib_per_second = 25

    def prepare(self, lab: Lab) -> None:
        outputs_of(lab.nodes(), "sh", "-ec", f"""
            [ ! -e /sys/class/infiniband/{self.device} ] || exit 0
            {_LOSSLESS}
            rdma link add {self.device} type rxe netdev eth0""")

    @contextmanager
    def losing(self, lab: Lab, seeds: random.Random) -> Iterator[None]:
        """Drop packets at random. `seeds` is unused, since Debian 12's tc cannot seed netem."""
        try:
            outputs_of(lab.nodes(), *f"tc qdisc replace dev eth0 root netem {_QUEUE_LIMIT} "
                       f"loss {LOSS_PERCENT}%".split())
            yield
        finally:
            outputs_of(lab.nodes(), *_LOSSLESS.split())

    def packets(self, node: Node) -> Packets:
        sent, queues = output_of(node, "sh", "-ec", f"""
            cat /sys/class/infiniband/{self.device}/ports/1/hw_counters/sent_pkts
            tc -json -statistics qdisc show dev eth0 root""").split(maxsplit=1)
        return Packets(int(sent), json.loads(queues)[0]["drops"])


Contender = Vhfi | SoftRoce

TID_ON = Vhfi("vhfi", tid=True)
TID_OFF = Vhfi("vhfi, TID off", tid=False)
STOCK_PROVIDER = Vhfi("vhfi, stock provider", tid=True, launcher=("env", "VHFI_PROVIDER=stock"))
SOFT_ROCE = SoftRoce()
ALL: list[Contender] = [TID_ON, TID_OFF, SOFT_ROCE]


def tid_bytes(lab: Lab) -> int:
    """The payload that TID RDMA has placed so far."""
    return sum(_device_counters(node)["tid_placed_bytes"] for node in lab.nodes())


def _device_counters(node: Node) -> dict[str, int]:
    lines = Adapter(node).get("counters").splitlines()
    return {name: int(value) for name, value in map(str.split, lines)}
