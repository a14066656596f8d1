# SPDX-License-Identifier: GPL-2.0-only
"""What each subcommand does, and how failures reach the user."""

import json
import os
import signal
import sys
from argparse import Namespace
from contextlib import contextmanager
from dataclasses import asdict
from typing import Iterator

from ..api import lab as api
from ..api.adapter import Adapter
from ..control import terminal
from ..errors import Died, LabError, Rebooted, Stopped, TimeLimit, UsageError
from ..explain import queues
from ..lab import boot, entry, fabric, hostrun, options
from ..lab.products import BuildFailed
from ..lab.state import STOP_SIGNALS, Lab, default_directory
from ..output import say, writer
from . import arguments, bench, doctor, graph, perftest, status, sweep, time_limit, trace


def main() -> int:
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    # If a standard stream is closed, open /dev/null on it, so that no socket gets its number.
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)
    try:
        return _dispatch(arguments.parse(sys.argv[1:]))
    except TimeLimit:
        return time_limit.STATUS
    except Stopped as stop:
        return 128 + stop.number
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except BuildFailed:
        return 1
    except LabError as error:
        say(error)
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error)
        return 1


def _stop(number: int, _: object) -> None:
    raise Stopped(number)


def _dispatch(given: Namespace) -> int:
    if given.name == "run":
        return _run(given)
    if given.name == "sweep":
        return sweep.run(given)
    if given.name == "trace":
        return trace.run(given)
    if given.name == "bench":
        return bench.run(given)
    if given.name == "doctor":
        return _doctor()
    lab = Lab(default_directory())
    match given.name:
        case "up":
            _up(lab, given)
        case "exec":
            with _watching(lab, given.timeout):
                return _enter(lab, given.node, given.command)
        case "shell":
            with _watching(lab, None):
                return _enter(lab, given.node, None)
        case "status":
            return _status(lab, given)
        case "restart":
            boot.restart(lab, given.node)
        case "down":
            lab.down()
        case _:
            return _through_api(lab, api.Lab.attach(lab.directory), given)
    return 0


def _through_api(state: Lab, lab: api.Lab, given: Namespace) -> int:
    if given.name == "perftest":
        with _watching(state, given.timeout):
            return perftest.run(lab, given.command, given.trace)
    match given.name, getattr(given, "action", None):
        case "explain", _:
            found = lab.explain(given.node, last=given.last, since=given.since)
            _print(json.dumps(asdict(found), indent=2) if given.json else str(found))
        case "qps", _:
            listed = lab.qps(given.node)
            _print(json.dumps(listed, indent=2) if given.json else queues.as_text(listed))
        case "fault", "add":
            lab.adapter(given.node).fault(" ".join(given.rule))
        case "fault", "list":
            _list_faults(lab.adapters(given.node), given.json)
        case "fault", action:
            for adapter in lab.adapters(given.node):
                (adapter.clear_faults if action == "clear" else adapter.release_packets)()
        case "cable", action:
            (lab.plug_cable if action == "plug" else lab.pull_cable)(given.node)
    return 0


def _print(line: str) -> None:
    writer(1)(os.fsencode(line + "\n"))


def _up(lab: Lab, given: Namespace) -> None:
    settings = options.settings(given)
    if given.dry_run:
        _print("\n".join(boot.script(lab, settings)))
    else:
        boot.up(lab, settings)


def _run(given: Namespace) -> int:
    settings = options.settings(given)
    hostrun.check_program(given.command[0])
    named = hostrun.named_directory()
    with hostrun.temporary_lab(settings, named) as lab, time_limit.enforced(lab, given.timeout):
        return hostrun.run_in(lab, given.command, owns_lab=True)


@contextmanager
def _watching(lab: Lab, timeout: float | None) -> Iterator[None]:
    """Surrounds a command in the guests. A node that `vhfi down` ends has not crashed."""
    try:
        with time_limit.enforced(lab, timeout):
            yield
    except Died:
        if lab.has_gone_down():
            raise LabError("the lab was taken down while the command ran") from None
        raise


def _enter(lab: Lab, name: str, command: list[str] | None) -> int:
    """Run the command, or a shell. If that was meant to reboot the node, wait for it to boot."""
    node, where = lab.node(name), entry.of(lab)
    try:
        return terminal.execute(node, command, where) if command else terminal.shell(node, where)
    except Rebooted:
        if command and os.path.basename(command[0]) != "reboot":
            raise
    boot.complete_reboot(lab, node)
    say(f"{node.name} has rebooted")
    return 0


def _status(lab: Lab, given: Namespace) -> int:
    found = status.report(lab)
    _print(graph.as_dot(fabric.of(lab.settings()), found) if given.dot
           else status.as_json(found) if given.json else status.as_text(found))
    lab.report_capture_errors()
    failed = status.not_running(found)
    for name in failed:
        say(f"to start {name} afresh, {boot.remedy(lab, name)}")
    return 1 if failed else 0


def _doctor() -> int:
    findings = doctor.examine()
    _print(doctor.as_text(findings))
    return 1 if any(finding.fix for finding in findings) else 0


def _list_faults(adapters: list[Adapter], as_json: bool) -> None:
    rules = [dict(node=adapter.name, rule=rule, hits=hits)
             for adapter in adapters for rule, hits in adapter.faults()]
    if as_json:
        _print(json.dumps(dict(rules=rules), indent=2))
    else:
        for rule in rules:
            _print("{node}: {rule} hits={hits}".format_map(rule))
