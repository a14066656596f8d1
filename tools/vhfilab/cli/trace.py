# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi trace`: record around a command, record until a signal, or read a recording."""

import itertools
import signal
import time
from argparse import Namespace
from contextlib import ExitStack

from ..errors import Stopped, UsageError
from ..lab import hostrun
from ..lab.state import STOP_SIGNALS, Lab, default_directory
from ..output import say
from ..tracing import store
from ..tracing.presets import DEFAULT_BUFFER_KIB, DEFAULT_PRESET, PRESETS
from ..tracing.report import Files, Report
from ..tracing.selection import Selection, Wanted
from ..tracing.timeline import Timeline, recording
from ..words import covered_by

_POLL_SECONDS = 0.25


def run(given: Namespace) -> int:
    _check(given)
    with ExitStack() as stack:
        status = _replay(given, stack) if given.input else _record(given, stack)
    return status


def _replay(given: Namespace, stack: ExitStack) -> int:
    nodes, events = store.load(given.input)
    report = _report(given, nodes, stack)
    report.begin()
    report.add(events)
    report.end()
    return 0


def _report(given: Namespace, nodes: list[str], stack: ExitStack) -> Report:
    def wanted(option: tuple[str, int] | None) -> Wanted | None:
        return option and Wanted(covered_by(option[0], nodes)[0] if option[0] else None, option[1])

    shown = [each for name in given.node or [] for each in covered_by(name, nodes)]
    selection = Selection(shown or nodes, wanted(given.qpn), wanted(given.cq), wanted(given.cid))
    return Report(nodes, selection, Files(given.output, given.perfetto, given.svg), stack)


def _check(given: Namespace) -> None:
    if given.input and (given.command or given.events or given.buffer):
        raise UsageError("--input records nothing, so it takes no command, --preset, --events "
                         "or --buffer")
    paths = [path for path in (given.input, given.output, given.perfetto, given.svg) if path]
    for a, b in itertools.combinations(paths, 2):
        if a.resolve() == b.resolve() or a.exists() and b.exists() and a.samefile(b):
            raise UsageError(f"{str(a)!r} is named twice")
    if given.command:
        hostrun.check_program(given.command[0])


def _record(given: Namespace, stack: ExitStack) -> int:
    lab = Lab(default_directory())
    adapters = lab.adapters()
    report = _report(given, [adapter.name for adapter in adapters], stack)
    events = list(dict.fromkeys(given.events or PRESETS[DEFAULT_PRESET]))
    # Leave out dead nodes. If all are dead, keep them, so that their error is reported.
    adapters = [adapter for adapter in adapters if adapter.node.pid()] or adapters
    with recording(adapters, events, given.buffer or DEFAULT_BUFFER_KIB) as timeline:
        report.begin()
        status = 0
        if not given.command:
            _follow(timeline, report)
        else:
            # The events wait in the guests, since reading them would slow the command.
            try:
                status = hostrun.run_in(lab, given.command)
            except Stopped as stop:
                status = 128 + stop.number
        report.add(timeline.finish())
    report.end()
    return status or int(not timeline.complete)


def _follow(timeline: Timeline, report: Report) -> None:
    """Report events until a signal comes. After that, a second signal exits at once."""
    handlers = {number: handler for number in STOP_SIGNALS
                if (handler := signal.getsignal(number)) != signal.SIG_IGN}
    stopped = False

    def stop(*_: object) -> None:
        nonlocal stopped
        stopped = True
        for number, handler in handlers.items():
            signal.signal(number, handler)

    for number in handlers:
        signal.signal(number, stop)
    say("recording; Ctrl-C ends it")
    while timeline.alive and not stopped:
        events = timeline.poll()
        report.add(events)
        if not events:
            time.sleep(_POLL_SECONDS)
