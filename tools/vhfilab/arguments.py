# SPDX-License-Identifier: GPL-2.0-only
"""The command line."""

import argparse
import re
from pathlib import Path
from typing import Callable, NoReturn

from .bench import command as bench
from .errors import LabError
from .lab import node_number
from .products import TOOLS
from .settings import (BOOT_SECONDS, DEBUG_SLOWDOWN, DEFAULT_KERNEL, DEFAULT_MEMORY_MIB,
                       NAMED_KERNELS, Fault, Parameter, Settings, slowdown)
from .tracing import options as trace_options

MAX_NODES = 36  # the ports of a switch
_BOOT_SECONDS_PER_NODE = 30
_MEMORY_MIB = range(256, 256 * 1024 + 1)
_MAX_PARAMETERS = 16  # of a node; the kernel would cut a longer command line short
# The kernel's command line has no safe way to quote.
_PARAMETER = re.compile(r"(?:([^:=]*):)? *([\w-]{1,40}) *= *([\w.,+-]{1,40}) *", re.ASCII)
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
    patience = max(BOOT_SECONDS, _BOOT_SECONDS_PER_NODE * nodes) * slowdown(arguments.kernel)
    return Settings(
        nodes=nodes, switch=arguments.switch or nodes > 2, sm=arguments.sm, cpus=arguments.cpus,
        share=arguments.share, faults=[_fault(text, nodes) for text in arguments.fault],
        capture=arguments.capture, snaplen=arguments.snaplen,
        boot_timeout=arguments.boot_timeout or patience, kernel=arguments.kernel,
        memory_mib=arguments.memory, iommu=arguments.iommu, gdb=arguments.gdb,
        parameters=_parameters(arguments.param, nodes), packages=sorted(set(arguments.package)))


def _parameters(texts: list[str], nodes: int) -> list[Parameter]:
    parameters = []
    for text in texts:
        match = _PARAMETER.fullmatch(text)
        if not match:
            raise UsageError(f"--param: {text!r} is not like tid_rdma=0 or node2:tid_rdma=0")
        node = None if match[1] is None else node_number(match[1], nodes)
        parameters.append(Parameter(node, match[2].lower().replace("-", "_"), match[3]))
    for number in range(1, nodes + 1):
        if sum(parameter.node in (None, number) for parameter in parameters) > _MAX_PARAMETERS:
            raise UsageError(f"--param: a node takes at most {_MAX_PARAMETERS}")
    return parameters


def _kernel(text: str) -> str:
    if (name := text.strip().lower()) in NAMED_KERNELS:
        return name
    if not _path(text).is_dir():
        raise argparse.ArgumentTypeError(
            f"{text!r} is not {', '.join(NAMED_KERNELS)} or the directory of a kernel tree")
    return str(_path(text))


def _memory(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,9})(?:([mg])(?:i?b)?)?", "".join(text.lower().split()))
    mib = int(match[1]) * (1024 if match[2] == "g" else 1) if match else 0
    if mib not in _MEMORY_MIB:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a size from {_MEMORY_MIB[0]}M to {_MEMORY_MIB[-1] // 1024}G")
    return mib


def _packages(text: str) -> list[str]:
    names = text.lower().replace(",", " ").split()
    # To apt, a final hyphen means removal.
    if not names or not all(re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", name) for name in names):
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of a Debian package")
    return names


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
    add("--memory", type=_memory, default=DEFAULT_MEMORY_MIB, metavar="SIZE",
        help=f"memory of each node, such as 512M or 6G (default {DEFAULT_MEMORY_MIB}M)")
    add("--kernel", type=_kernel, default=DEFAULT_KERNEL, metavar="|".join([*NAMED_KERNELS, "DIR"]),
        help=f"one of Debian's (default {DEFAULT_KERNEL}), one with KASAN and lockdep, "
             "or the one built in the tree DIR")
    add("--param", action="append", default=[], metavar="[NODE:]NAME=VALUE",
        help="set a parameter of the driver on one node or on all; repeatable")
    add("--iommu", action="store_true", help="put the adapter behind an Intel IOMMU in strict mode")
    add("--gdb", action="store_true", help="give each node a Unix socket for gdb")
    add("--package", type=_packages, action="extend", default=[], metavar="NAME",
        help="add a Debian package to the guests; repeatable")
    add("--share", type=_path, metavar="DIR", help="show DIR at /share in every node")
    add("--fault", action="append", default=[], metavar="[NODE:]RULE",
        help="start with a fault rule on one node or on all; repeatable")
    add("--capture", type=_path, metavar="FILE", help="write the lab's packets to a pcap file")
    add("--snaplen", type=_number(65535), metavar="N", help="capture N bytes of each packet")
    add("--boot-timeout", type=_number(86400), metavar="SECONDS",
        help=f"give up on a boot after this long (default {_BOOT_SECONDS_PER_NODE} a node, "
             f"and at least {BOOT_SECONDS}; {DEBUG_SLOWDOWN} times that for debug or DIR)")


def _add_node(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("node", metavar="NODE", help="node1, node2 and so on")


def _add_command(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- CMD...", help=text)


def _add_fault_actions(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    add = actions.add_parser("add", help="add a rule to a node", description="add a rule to a node")
    _add_node(add)
    add.add_argument("rule", metavar="RULE", nargs="+",
                     help="such as drop,dir=rx,opcode=TID_READ_RESP,nth=3")
    for name, text in [("list", "show the rules and their hit counts"),
                       ("clear", "remove the rules"),
                       ("release", "let held packets go")]:
        action = actions.add_parser(name, help=text, description=text)
        action.add_argument("node", metavar="NODE", nargs="?", help="default: every node")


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
    _add_boot_options(up)
    up.add_argument("--dry-run", action="store_true",
                    help="build, then print the command lines and start nothing")
    execute = add("exec", "run a command as root in a node", "NODE -- CMD...")
    _add_node(execute)
    _add_command(execute, "the program and its arguments, which no shell sees")
    _add_node(add("shell", "open a shell in a node"))
    add("status", "show each node's state").add_argument("--json", action="store_true",
                                                         help="print JSON")
    _add_node(add("restart", "boot a node afresh, dead or alive"))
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
    bench.add_options(add("bench", "measure vhfi beside Soft-RoCE and memcpy"), _path,
                      _number(bench.MAX_ROUNDS))
    cable = add("cable", "pull a node's cable, or plug it back in")
    cable.add_argument("action", choices=["pull", "plug"], help="what to do to the cable")
    _add_node(cable)
    add("doctor", "name what the host lacks, and how to supply it")
    return parser
