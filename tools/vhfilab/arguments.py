# SPDX-License-Identifier: GPL-2.0-only
"""The command line."""

import argparse
from pathlib import Path
from typing import Callable, NoReturn

from .bench import command as bench
from .errors import LabError
from .lab import node_number
from .settings import Fault, Settings
from .tracing import options as trace_options

MAX_NODES = 36  # the ports of a switch
_BOOT_SECONDS = 120
_BOOT_SECONDS_PER_NODE = 30


class UsageError(LabError):
    """The command line makes no sense."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see '{self.prog} --help'")


def parse(argv: list[str]) -> argparse.Namespace:
    """The words after the first `--`, which argparse would alter, become `command`."""
    split = argv.index("--") if "--" in argv else len(argv)
    words, command = argv[:split], argv[split + 1:]
    for index in range(len(words)):
        if index == 0 or index == 1 and words[0] in ("fault", "cable"):
            words[index] = words[index].strip().lower()

    grammar = parser()
    arguments = grammar.parse_args(words)
    if "command" not in arguments:
        if command:
            grammar.error(f"{arguments.name} takes no command")
        return arguments
    if arguments.command:
        # The command began without a `--`, so any that follows is its own.
        command = arguments.command + argv[split:]
    if not command and arguments.name != "trace":
        raise UsageError(f"{arguments.name} needs a command after '--'")
    arguments.command = command
    return arguments


def settings(arguments: argparse.Namespace) -> Settings:
    if arguments.snaplen and not arguments.capture:
        raise UsageError("--snaplen needs --capture")
    if arguments.share and not arguments.share.is_dir():
        raise UsageError(f"--share: {str(arguments.share)!r} is not a directory")
    if arguments.capture and (arguments.capture.is_dir() or not arguments.capture.parent.is_dir()):
        raise UsageError(f"--capture: cannot create the file {str(arguments.capture)!r}")
    nodes = arguments.nodes
    return Settings(
        nodes=nodes, switch=arguments.switch or nodes > 2, sm=arguments.sm, cpus=arguments.cpus,
        share=arguments.share, faults=[_fault(text, nodes) for text in arguments.fault],
        capture=arguments.capture, snaplen=arguments.snaplen,
        boot_timeout=arguments.boot_timeout or max(_BOOT_SECONDS, _BOOT_SECONDS_PER_NODE * nodes))


def _fault(text: str, nodes: int) -> Fault:
    name, colon, rule = text.partition(":")
    if not colon or "," in name:
        return Fault(None, text)
    return Fault(node_number(name, nodes), rule)


def _number(highest: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.strip().isdecimal() or not 1 <= int(text) <= highest:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {highest}")
        return int(text)
    return convert


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).absolute()


def _add_boot_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--nodes", type=_number(MAX_NODES), default=2, metavar="N",
        help="2 nodes on a cable (default), more on a switch, or 1 with loopback only")
    add("--switch", action="store_true", help="use the switch even for one or two nodes")
    add("--sm", action="store_true", help="start opensm on node1, and IPoIB on every node")
    add("--cpus", type=_number(64), default=1, metavar="N", help="CPUs of each node (default 1)")
    add("--share", type=_path, metavar="DIR", help="show DIR at /share in every node")
    add("--fault", action="append", default=[], metavar="[NODE:]RULE",
        help="start with a fault rule on one node or on all; repeatable")
    add("--capture", type=_path, metavar="FILE", help="write the lab's packets to a pcap file")
    add("--snaplen", type=_number(65535), metavar="N", help="capture N bytes of each packet")
    add("--boot-timeout", type=_number(86400), metavar="SECONDS",
        help=f"give up on a boot after this long (default {_BOOT_SECONDS_PER_NODE} a node, "
             f"and at least {_BOOT_SECONDS})")


def _add_command(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- CMD...", help=text)


def _add_fault_actions(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    add = actions.add_parser("add", help="add a rule to a node")
    add.add_argument("node", metavar="NODE")
    add.add_argument("rule", metavar="RULE", nargs="+",
                     help="such as drop,dir=rx,opcode=TID_READ_RESP,nth=3")
    for name, text in [("list", "show the rules and their hit counts"),
                       ("clear", "remove the rules"),
                       ("release", "let held packets go")]:
        action = actions.add_parser(name, help=text, description=text)
        action.add_argument("node", metavar="NODE", nargs="?", help="default: every node")


def parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="vhfi", description="Boot and drive guests with vhfi RDMA adapters.",
                     epilog="VHFI_LAB names the lab's state directory.")
    commands = parser.add_subparsers(dest="name", required=True, metavar="COMMAND")

    def add(name: str, text: str, usage: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text, allow_abbrev=False,
                                   usage=usage and f"%(prog)s {usage}")

    _add_boot_options(add("up", "build what is missing, boot, and wait for ACTIVE ports"))
    execute = add("exec", "run a command as root in a node", "NODE -- CMD...")
    execute.add_argument("node", metavar="NODE")
    _add_command(execute, "the program and its arguments, which no shell sees")
    add("shell", "open a shell in a node").add_argument("node", metavar="NODE")
    add("status", "show each node's state")
    add("restart", "boot a node afresh, dead or alive").add_argument("node", metavar="NODE")
    add("down", "end the nodes and the switch")
    perftest = add("perftest", "run a perftest server on node1 and its client on node2",
                   "[--trace] -- CMD...")
    perftest.add_argument("--trace", action="store_true", help="also print the vhfi trace events")
    _add_command(perftest, "such as ib_read_bw -s 1048576")
    run = add("run", "boot, run a command on the host, and take the lab down",
              "[options] -- CMD...")
    _add_boot_options(run)
    _add_command(run, "it finds the lab in VHFI_LAB, and vhfi in PATH")
    trace = add("trace", "show the nodes' events as one timeline", "[options] [-- CMD...]")
    trace_options.add_to(trace, _path, _number(trace_options.MAX_BUFFER_KIB))
    _add_command(trace, "record while it runs on the host; without it, until Ctrl-C")
    _add_fault_actions(add("fault", "drop, delay or otherwise disturb packets"))
    explain = add("explain", "say why the latest request failed or was retried")
    explain.add_argument("node", metavar="NODE", nargs="?", help="only requests from or to NODE")
    explain.add_argument("--last", type=_number(10000), default=1, metavar="N",
                         help="explain the latest N (default 1)")
    explain.add_argument("--json", action="store_true", help="print JSON")
    bench.add_options(add("bench", "measure vhfi beside Soft-RoCE and memcpy"))
    cable = add("cable", "pull a node's cable, or plug it back in")
    cable.add_argument("action", choices=["pull", "plug"])
    cable.add_argument("node", metavar="NODE")
    return parser
