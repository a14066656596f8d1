# SPDX-License-Identifier: GPL-2.0-only
"""What each subcommand does, and how failures reach the user."""

import json
import os
import signal
import sys
from argparse import Namespace
from contextlib import contextmanager
from typing import Iterator

from ..control import qmp, terminal
from ..errors import Died, LabError, Rebooted, Stopped, TimeLimit, UsageError
from ..explain import report as explain
from ..lab import boot, entry, hostrun
from ..lab.products import BuildFailed
from ..lab.state import STOP_SIGNALS, Lab, default_directory
from ..output import say, writer
from . import arguments, bench, boot_options, doctor, perftest, status, time_limit, trace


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
            return _status(lab, given.json)
        case "restart":
            boot.restart(lab, given.node)
        case "down":
            lab.down()
        case "perftest":
            with _watching(lab, given.timeout):
                return perftest.run(lab, given.command, given.trace)
        case "explain":
            _print(explain.run(lab, given.node, given.last, given.since, given.json))
        case "fault" if given.action == "list":
            _list_faults(lab, given.node, given.json)
        case "fault":
            _fault(lab, given)
        case "cable":
            qmp.qom_set(lab.node(given.node), "plugged", given.action == "plug")
    return 0


def _print(line: str) -> None:
    writer(1)(os.fsencode(line + "\n"))


def _up(lab: Lab, given: Namespace) -> None:
    settings = boot_options.settings(given)
    if given.dry_run:
        _print("\n".join(boot.script(lab, settings)))
    else:
        boot.up(lab, settings)


def _run(given: Namespace) -> int:
    settings = boot_options.settings(given)
    hostrun.check_program(given.command[0])
    named = default_directory() if os.environ.get("VHFI_LAB") else None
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


def _status(lab: Lab, as_json: bool) -> int:
    found = status.report(lab)
    _print(status.as_json(found) if as_json else status.as_text(found))
    lab.report_capture_errors()
    failed = status.not_running(found)
    for name in failed:
        say(f"to start {name} afresh, {boot.remedy(lab, name)}")
    return 1 if failed else 0


def _doctor() -> int:
    findings = doctor.examine()
    _print(doctor.as_text(findings))
    return 1 if any(finding.fix for finding in findings) else 0


def _fault(lab: Lab, given: Namespace) -> None:
    for node in lab.select(given.node):
        if given.action == "add":
            qmp.qom_set(node, "fault-add", " ".join(given.rule))
        else:
            qmp.qom_set(node, f"fault-{given.action}", True)


def _list_faults(lab: Lab, name: str | None, as_json: bool) -> None:
    lines = [(node.name, line) for node in lab.select(name)
             for line in qmp.qom_get(node, "fault-list").splitlines()]
    if as_json:
        rules = [dict(node=node, rule=rule, hits=int(hits))
                 for node, line in lines for rule, hits in [line.split(" hits=")]]
        _print(json.dumps(dict(rules=rules), indent=2))
    else:
        for node, line in lines:
            _print(f"{node}: {line}")
