# SPDX-License-Identifier: GPL-2.0-only
"""What each subcommand does, and how failures reach the user."""

import os
import signal
import sys
from argparse import Namespace

from . import arguments, boot, explain, hostrun, perftest, qmp, terminal
from .bench import command as bench
from .errors import LabError, Stopped, Timeout, say
from .lab import STOP_SIGNALS, Lab, default_directory
from .node import Node
from .products import BuildFailed
from .tracing import command as trace


def main() -> int:
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    # Keep our sockets off the numbers of standard streams that came closed.
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)
    try:
        return _dispatch(arguments.parse(sys.argv[1:]))
    except Stopped as stop:
        return 128 + stop.number
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except BuildFailed:
        return 1
    except LabError as error:
        say(error)
        return 2 if isinstance(error, arguments.UsageError) else 1
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error)
        return 1


def _stop(number: int, _: object) -> None:
    raise Stopped(number)


def _dispatch(given: Namespace) -> int:
    if given.name == "run":
        return hostrun.run(arguments.settings(given), given.command)
    if given.name == "trace":
        return trace.run(given)
    if given.name == "bench":
        return bench.run(given)
    lab = Lab(default_directory())
    match given.name:
        case "up":
            boot.up(lab, arguments.settings(given))
        case "exec":
            return terminal.execute(lab.node(given.node), given.command)
        case "shell":
            return terminal.shell(lab.node(given.node))
        case "status":
            return _status(lab)
        case "restart":
            boot.restart(lab, given.node)
        case "down":
            lab.down()
        case "perftest":
            return perftest.run(lab, given.command, given.trace)
        case "explain":
            _print(explain.run(lab, given.node, given.last, given.json))
        case "fault":
            _fault(lab, given)
        case "cable":
            qmp.qom_set(lab.node(given.node), "plugged", given.action == "plug")
    return 0


def _print(line: str) -> None:
    terminal.writer(1)(os.fsencode(line + "\n"))


def _status(lab: Lab) -> int:
    healthy = [_print_state(node) for node in lab.select(None)]
    if lab.has_switch():
        pid = lab.switch.pid()
        _print(f"switch: running, pid {pid}" if pid else f"switch: stopped; see {lab.switch.log}")
        healthy.append(bool(pid))
    lab.report_capture_errors()
    return 0 if all(healthy) else 1


def _print_state(node: Node) -> bool:
    try:
        port = boot.port_state(node, timeout=10)
        cable = "" if qmp.qom_get(node, "plugged") else ", cable pulled"
    except Timeout:
        _print(f"{node.name}: not answering, pid {node.pid()}; see {node.console_log}")
        return False
    except LabError:
        _print(f"{node.name}: stopped; see {node.console_log}")
        return False
    _print(f"{node.name}: running, pid {node.pid()}, port {port}{cable}")
    return True


def _fault(lab: Lab, given: Namespace) -> None:
    for node in lab.select(given.node):
        if given.action == "add":
            qmp.qom_set(node, "fault-add", " ".join(given.rule))
        elif given.action == "list":
            for line in qmp.qom_get(node, "fault-list").splitlines():
                _print(f"{node.name}: {line}")
        else:
            qmp.qom_set(node, f"fault-{given.action}", True)
