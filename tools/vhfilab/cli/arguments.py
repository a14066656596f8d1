# SPDX-License-Identifier: GPL-2.0-only
"""The command line."""

import argparse
from typing import NoReturn

from ..errors import UsageError
from ..lab import options
from ..lab.products import TOOLS
from ..values import duration, number_up_to
from . import bench, sweep, time_limit, trace_options

COMMAND_METAVAR = "-- CMD..."

_EPILOG = """\
examples:
  vhfi run -- vhfi perftest -- ib_read_bw   boot, measure, and clean up
  vhfi up --share .                         boot, with this directory at /share
  vhfi exec node1 -- ibv_devinfo            run a program in a node
  vhfi down

environment:
  VHFI_LAB         the lab's state directory; each value is a lab of its own
  XDG_CACHE_HOME   holds vhfi/, with the guests' disk, kernels and build logs

'vhfi COMMAND --help' lists a command's options."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see '{self.prog} --help'")


def parse(argv: list[str]) -> argparse.Namespace:
    """Parse argv. The words after the first `--` bypass argparse, and become `command`."""
    split = argv.index("--") if "--" in argv else len(argv)
    words, command = argv[:split], argv[split + 1:]
    for index in range(len(words)):
        if index == 0 or index == 1 and words[0] in ("fault", "cable"):
            words[index] = words[index].strip().lower()
    # argparse would take an option that follows NODE for the start of the command.
    if words[:1] == ["exec"] and "".join(words[2:3]).partition("=")[0] == "--timeout":
        words.insert(2 if "=" in words[2] else 3, words.pop(1))

    grammar = parser()
    arguments = grammar.parse_args(words)
    if "command" not in arguments:
        if command:
            grammar.error(f"{arguments.name} takes no command")
        return arguments
    if arguments.command:
        # The command began before the `--`, so that `--` is one of its arguments.
        command = arguments.command + argv[split:]
    if not command and arguments.name != "trace":
        raise UsageError(f"{arguments.name} needs a command after '--'")
    arguments.words = argv[:len(argv) - len(command) - (not arguments.command)]
    arguments.command = command
    return arguments


def _add_node(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("node", metavar="NODE", help="node1, node2 and so on")


def _add_command(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar=COMMAND_METAVAR, help=text)


def _add_fault_actions(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    add = actions.add_parser("add", help="add a rule to a node", description="add a rule to a node")
    add.add_argument("node", metavar="NODE", help="such as node2, or node2/1 for its vhfi_1")
    add.add_argument("rule", metavar="RULE", nargs="+",
                     help="such as drop,dir=rx,opcode=TID_READ_RESP,nth=3")
    for name, text in [("list", "show the rules and their hit counts"),
                       ("clear", "remove the rules"),
                       ("release", "let held packets go")]:
        action = actions.add_parser(name, help=text, description=text)
        action.add_argument("node", metavar="NODE", nargs="?", help="default: every node")
        if name == "list":
            action.add_argument("--json", action="store_true", help="print JSON")


def parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="vhfi", description="Boot and drive guests with vhfi RDMA adapters.",
                     epilog=_EPILOG, formatter_class=argparse.RawDescriptionHelpFormatter,
                     allow_abbrev=False)
    parser.add_argument("--version", action="version", help="show the version and exit",
                        version=f"vhfi {(TOOLS.parent / 'VERSION').read_text().strip()}")
    commands = parser.add_subparsers(dest="name", required=True, metavar="COMMAND")

    def add(name: str, text: str, usage: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text, allow_abbrev=False,
                                   usage=usage and f"%(prog)s {usage}")

    up = add("up", "build what is missing, boot, and wait for ACTIVE ports", "[options]")
    options.add_to(up)
    up.add_argument("--dry-run", action="store_true",
                    help="build, then print the command lines and start nothing")
    execute = add("exec", "run a command as root in a node", "[options] NODE -- CMD...")
    time_limit.add_option(execute)
    _add_node(execute)
    _add_command(execute, "the program and its arguments, which no shell sees")
    _add_node(add("shell", "open a shell in a node"))
    status = add("status", "show each node's state").add_mutually_exclusive_group()
    status.add_argument("--json", action="store_true", help="print JSON")
    status.add_argument("--dot", action="store_true",
                        help="draw the fabric for Graphviz, as in: vhfi status --dot | dot -Tsvg")
    add("restart", "start a node or the switch afresh, dead or alive").add_argument(
        "node", metavar="NODE|switch", help="node1, node2 and so on, or switch")
    add("down", "end the nodes and the switch")
    perftest = add("perftest", "run a perftest server on node1 and its client on node2",
                   "[options] -- CMD...")
    time_limit.add_option(perftest)
    perftest.add_argument("--trace", action="store_true", help="also print the vhfi trace events")
    _add_command(perftest, "such as ib_read_bw -s 1048576")
    run = add("run", "boot, run a command on the host, and take the lab down",
              "[options] -- CMD...")
    options.add_to(run)
    time_limit.add_option(run)
    _add_command(run, "it finds the lab in VHFI_LAB, and vhfi in PATH")
    sweeping = add("sweep", "boot, and run a command once for each point at which a connection "
                   "could die", "[options] -- CMD...")
    options.add_to(sweeping)
    sweep.add_options(sweeping)
    _add_command(sweeping, "it runs on the host, as with run")
    trace = add("trace", "show the nodes' events as one timeline", "[options] [-- CMD...]")
    trace_options.add_to(trace)
    _add_command(trace, "record while it runs on the host; without it, until Ctrl-C")
    _add_fault_actions(add("fault", "drop, delay or otherwise disturb packets"))
    explain = add("explain", "say why the latest request, call or connection failed, or what a "
                  "program waits for")
    explain.add_argument("node", metavar="NODE", nargs="?", help="only requests from or to NODE")
    explain.add_argument("--last", type=number_up_to(10000), default=1, metavar="N",
                         help="explain the latest N (default 1)")
    explain.add_argument("--since", type=duration, metavar="TIME",
                         help="only what happened in the last TIME, such as 30 or 5m")
    explain.add_argument("--json", action="store_true", help="print JSON")
    qps = add("qps", "list each process's QPs and CQs")
    qps.add_argument("node", metavar="NODE", nargs="?", help="default: every node")
    qps.add_argument("--json", action="store_true", help="print JSON")
    bench.add_options(add("bench", "measure vhfi beside Soft-RoCE and memcpy"))
    cable = add("cable", "pull a cable, or plug it back in")
    cable.add_argument("action", choices=["pull", "plug"], help="what to do to the cable")
    cable.add_argument("node", metavar="NODE|SWITCH/PORT",
                       help="either end, such as node2, node2/1 or spine1/3")
    add("doctor", "name what the host lacks, and how to supply it")
    return parser
