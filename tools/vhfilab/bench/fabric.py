# SPDX-License-Identifier: GPL-2.0-only
"""The rows about link rates and large fabrics. Each boots its own lab."""

import time
from contextlib import ExitStack
from typing import Sequence

from ..control.node import Node
from ..control.process import POLL_SECONDS
from ..control.session import Session, output_of
from ..errors import LabError
from ..lab import products
from ..lab.hostrun import temporary_lab
from . import memory
from .contenders import TID_ON
from .figures import Figure, Row, Trial, interleave
from .plan import KIB, MIB, MTU, Plan, size_name
from .runner import Runner
from .stock import Test

_RATE = 10**9
# The least that a packet adds to its payload: LRH, BTH, ICRC and VCRC.
_OVERHEAD = 8 + 12 + 4 + 2
_ALLOWED_MIB = _RATE / 8 * MTU / (MTU + _OVERHEAD) / MIB
_SENDERS = 3
_FIRST_TCP_PORT = 18515
_START_SECONDS = 120
# The largest two-level fat tree of 36-port switches
_LEAVES, _SPINES = 36, 18


def fat_tree(leaves: int, spines: int) -> str:
    """Each leaf has as many adapters as there are spines. Neighbours in the file are far apart."""
    lines = [f'Switch {leaves} "spine{spine}"' for spine in range(1, spines + 1)]
    for leaf in range(1, leaves + 1):
        lines.append(f'Switch {2 * spines} "leaf{leaf}"')
        lines += [f'[{spines + spine}] "spine{spine}"[{leaf}]' for spine in range(1, spines + 1)]
    for host in range(leaves * spines):
        lines += [f'Hca 1 "host{host + 1}"', f'[1] "leaf{host % leaves + 1}"[{host // leaves + 1}]']
    return "\n".join(lines)


def link_rate(plan: Plan) -> Row:
    allowed = Figure("allowed by the rate and the headers", "MiB/s", [_ALLOWED_MIB])
    with ExitStack() as stack:
        runners = []
        for name, switch in ("cable", False), ("switch", True):
            lab = stack.enter_context(temporary_lab(
                plan.settings._replace(link_rate=_RATE, switch=switch)))
            for size in 64 * KIB, MIB:
                runners.append(runner := Runner(lab, TID_ON, Test("ib_write_bw", size),
                                                3 * plan.seconds))
                runner.figure.name, runner.figure.baseline = f"{size_name(size)}, {name}", allowed
        return Row("ib_write_bw at 1 Gb/s",
                   [*interleave([runner.trial() for runner in runners], plan.rounds), allowed])


def incast(plan: Plan) -> Row:
    """The senders start at different times, so their adapters' counters say what each got."""
    settings = plan.settings._replace(link_rate=_RATE, switch=True, nodes=_SENDERS + 1)
    with temporary_lab(settings) as lab, ExitStack() as stack:
        receiver, *senders = lab.nodes()
        for port, sender in enumerate(senders, _FIRST_TCP_PORT):
            argv = ["ib_write_bw", "-F", "-m", str(MTU), "-p", str(port), "--run_infinitely"]
            stack.enter_context(Session(receiver, argv))
            output_of(receiver, "sh", "-c", f"until ss -Hltn sport = :{port} | grep -q .; do "
                      "sleep 0.1; done", timeout=_START_SECONDS)
            stack.enter_context(Session(sender, [*argv, receiver.name]))
        deadline = time.monotonic() + _START_SECONDS
        while min(_sent(senders)) < MIB:
            if time.monotonic() > deadline:
                raise LabError("a sender did not start")
            time.sleep(POLL_SECONDS)

        def run() -> list[float]:
            start, before = time.monotonic(), _sent(senders)
            time.sleep(3 * plan.seconds)
            end, after = time.monotonic(), _sent(senders)
            sent = [now - then for now, then in zip(after, before)]
            if not sum(sent):
                raise LabError("the senders have stopped")
            return [*(100 * _SENDERS * each / sum(sent) for each in sent),
                    100 * sum(sent) * 8 / (end - start) / _RATE]

        figures = [*(Figure(sender.name, "% of an even share") for sender in senders),
                   Figure("all three", "% of the rate")]
        return Row("three ib_write_bw to one receiver at 1 Gb/s",
                   interleave([Trial(figures, run)], plan.rounds))


def large(plan: Plan) -> Row:
    settings = plan.settings._replace(topology=fat_tree(_LEAVES, _SPINES), switch=True, nodes=4,
                                      sm=True)

    def run() -> list[float]:
        start = time.monotonic()
        with temporary_lab(settings) as lab:
            return [time.monotonic() - start, memory.peak_of(lab.switch) / KIB]

    products.build(settings)
    figures = [Figure("up, with opensm and IPoIB", "s"), Figure("the switch's peak memory", "MiB")]
    return Row(f"a fat tree of {_LEAVES * _SPINES} adapters, 4 with guests",
               interleave([Trial(figures, run)], plan.slow_rounds))


def _sent(nodes: Sequence[Node]) -> list[int]:
    return [TID_ON.bytes_sent(node) for node in nodes]
