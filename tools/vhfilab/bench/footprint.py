# SPDX-License-Identifier: GPL-2.0-only
"""The rows about a lab's time and memory. Each boots its own lab, so that no other affects it."""

import os
import time
from pathlib import Path

from ..control.adapter import Adapter
from ..control.node import Node
from ..control.session import output_of, outputs_of
from ..lab import products
from ..lab.hostrun import temporary_lab
from ..lab.state import Lab
from . import memory
from .contenders import TID_ON
from .figures import Figure, Row, Trial, compare, interleave
from .plan import KIB, MIB, Plan
from .runner import Runner
from .stock import Test

QP_COUNTS = (256, 1024, 4096)

_TRAFFIC = [Test("ib_read_bw", MIB), Test("ib_write_bw", MIB), Test("ib_send_bw", 64 * KIB),
            Test("ib_read_bw", 64 * KIB, qps=16), Test("ib_read_bw", 64)]
_QPS_SECONDS = 300


def up(plan: Plan) -> Row:
    def run() -> list[float]:
        start = time.monotonic()
        with temporary_lab(plan.settings):
            return [time.monotonic() - start]

    products.build(plan.settings)
    return Row("warm up of two nodes", interleave([Trial([Figure("up", "s")], run)], plan.rounds))


def idle(plan: Plan) -> Row:
    with temporary_lab(plan.settings) as lab:
        nodes = lab.nodes()

        def run() -> list[float]:
            start, before = time.monotonic(), [_cpu_seconds(node) for node in nodes]
            time.sleep(plan.idle_seconds)
            return [100 * (_cpu_seconds(node) - used) / (time.monotonic() - start)
                    for node, used in zip(nodes, before)]

        trial = Trial([Figure(node.name, "% of a core") for node in nodes], run)
        return Row("CPU time of an idle lab", interleave([trial], plan.rounds))


def device_memory(plan: Plan) -> Row:
    def run() -> list[float]:
        with temporary_lab(plan.settings) as lab:
            pids = [memory.pid_of(node) for node in lab.nodes()]
            runners = _traffic(lab, plan.seconds / 4)[:3]
            # Only loss makes packets arrive out of order, which a device may need memory for.
            runners.append(Runner(lab, TID_ON, Test("ib_read_bw", MIB), plan.seconds, lossy=True))
            before = [memory.of_qemu(pid) for pid in pids]
            for runner in runners:
                runner.run()
            parts = [memory.of_device_at_rest(), memory.of_cable(lab.nodes()[0]),
                     max(memory.of_qemu(pid) - used for pid, used in zip(pids, before))]
        return [kib * KIB / MIB for kib in [*parts, sum(parts)]]

    names = "at rest", "the cable's rings", "QEMU's growth under traffic", "in all, at most"
    trial = Trial([Figure(name, "MiB") for name in names], run)
    return Row("memory that the device adds to QEMU", interleave([trial], plan.slow_rounds))


def driver_memory(plan: Plan) -> Row:
    def run() -> list[float]:
        with temporary_lab(plan.settings._replace(nodes=1)) as lab:
            node = lab.nodes()[0]
            return [_module_kib(node) * KIB / MIB, *_kib_for_each_qp(node)]

    each = [Figure(f"each of {count:,} QPs", "KiB") for count in QP_COUNTS]
    compare(each, each[0])
    trial = Trial([Figure("driver, with no QP", "MiB"), *each], run)
    return Row("the guest kernel's memory, with what rdmavt allocates for the driver",
               interleave([trial], plan.slow_rounds))


def growth(plan: Plan) -> Row:
    """Compares the first third of the run with the last."""
    with temporary_lab(plan.settings) as lab:
        nodes, runners = lab.nodes(), _traffic(lab, 2 * plan.seconds)

        def run() -> list[float]:
            for runner in runners:
                runner.run()
            return [kib * KIB / MIB for node in nodes
                    for kib in (memory.of_qemu(memory.pid_of(node)), memory.of_kernel(node))]

        trial = Trial([Figure(f"{node.name}'s {part}", "MiB")
                       for node in nodes for part in ("QEMU", "kernel")], run)
        run()  # a warm-up, in which caches fill and QEMU translates the code
        end, first = time.monotonic() + plan.growth_seconds, trial.figures[0]
        while not first.failures and (time.monotonic() < end or len(first.samples) < 2):
            trial.sample()

    figures = []
    for whole in trial.figures:
        third = max(1, len(whole.samples) // 3)
        early = Figure(f"{whole.name}, early", whole.unit, whole.samples[:third])
        late = Figure(f"{whole.name}, late", whole.unit, baseline=early, failures=whole.failures,
                      samples=[] if whole.failures else whole.samples[-third:],
                      details={"all_samples": whole.samples})
        figures += [early, late]
    return Row(f"memory over {plan.growth_seconds} s of traffic", figures)


def _traffic(lab: Lab, seconds: float) -> list[Runner]:
    # QEMU translates a program anew at each new address, and would grow with every run.
    outputs_of(lab.nodes(), "sysctl", "kernel.randomize_va_space=0")
    return [Runner(lab, TID_ON, test, seconds) for test in _TRAFFIC]


def _cpu_seconds(node: Node) -> float:
    fields = Path(f"/proc/{memory.pid_of(node)}/stat").read_text().rpartition(")")[2].split()
    user, system = map(int, fields[11:13])
    return (user + system) / os.sysconf("SC_CLK_TCK")


def _module_kib(node: Node) -> int:
    """Measure the driver's memory by reloading it. rdmavt stays loaded, so it is not counted."""
    output_of(node, "rmmod", "vhfi")
    without = memory.of_kernel(node)
    output_of(node, "modprobe", "vhfi")
    return memory.of_kernel(node) - without


def _kib_for_each_qp(node: Node) -> list[float]:
    source = Path(__file__).with_name("hold_qps.py").read_text()
    # Subtract the first QP, whose figure includes one-time allocations.
    output = output_of(node, "python3", "-c", source, Adapter(node).name_in_guest(),
                       f"{memory.SNAPSHOT}; echo END", "1",
                       *(str(count) for count in QP_COUNTS), timeout=_QPS_SECONDS)
    first, *used = map(memory.kernel_use, output.split("END\n")[:-1])
    return [(kib - first) / (count - 1) for kib, count in zip(used, QP_COUNTS, strict=True)]
