# SPDX-License-Identifier: GPL-2.0-only
"""The options of `vhfi up`, and the settings that they give."""

import argparse
import os
import re
from pathlib import Path
from typing import NoReturn, Sequence

from ..errors import UsageError
from ..output import say
from ..values import number_up_to, path
from ..words import covered_by, node_of, plain
from . import fabric
from .settings import (ATTACHMENTS, BOOT_SECONDS, DEBUG_SLOWDOWN, DEFAULT_KERNEL,
                       DEFAULT_MEMORY_MIB, DISTROS, NAMED_KERNELS, PROVIDERS, Fault, Parameter,
                       Settings, default_distro, slowdown)
from .state import node_number

MAX_NODES = 36  # as in tools/guest/boot.sh
MAX_ADAPTERS = 4
_LINK_RATES = range(10**8, 10**12 + 1)  # the least is that of qemu-model/link/output.h
_MAX_TOPOLOGY_MIB = 16
_BOOT_SECONDS_PER_NODE = 30
_MEMORY_MIB = range(256, 256 * 1024 + 1)
_PROVIDER = "etc/libibverbs.d/hfi1verbs.driver"
_MAX_PARAMETERS = 16  # for each node; the kernel would truncate a longer command line
# The kernel's command line has no safe quoting, so only these characters are allowed.
_PARAMETER = re.compile(r"(?:([^:=]*):)?\s*([\w-]{1,40})\s*=\s*([\w.,+-]{1,40})\s*", re.ASCII)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def parse(words: Sequence[str]) -> Settings:
    parser = _Parser(add_help=False, allow_abbrev=False)
    add_to(parser)
    return settings(parser.parse_args(words))


def add_to(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--nodes", type=number_up_to(MAX_NODES), default=2, metavar="N",
        help="2 nodes on a cable (default), more on a switch, or 1 with loopback only")
    add("--switch", action="store_true", help="use the switch even for one or two nodes")
    add("--adapters", type=number_up_to(MAX_ADAPTERS), default=1, metavar="N",
        help="adapters in each node (default 1), all on the switch; node2/1 is node2's vhfi_1")
    add("--topology", type=path, metavar="FILE",
        help="the fabric, as ibnetdiscover prints it or ibsim reads it; "
             "its first adapters get the guests")
    add("--link-rate", type=_link_rate, metavar="RATE",
        help="bits a second that each port sends, such as 1G or 250M (default: no limit)")
    add("--sm", action="store_true", help="start opensm on node1, and IPoIB on every node")
    add("--cpus", type=number_up_to(64), default=1, metavar="N",
        help="CPUs of each node (default 1)")
    add("--memory", type=_memory, default=DEFAULT_MEMORY_MIB, metavar="SIZE",
        help=f"memory of each node, such as 512M or 6G (default {DEFAULT_MEMORY_MIB}M)")
    add_system(parser)
    add("--kernel", type=_kernel, default=DEFAULT_KERNEL, metavar="|".join([*NAMED_KERNELS, "DIR"]),
        help=f"one of Debian's (default {DEFAULT_KERNEL}), one with KASAN and lockdep, "
             "or the one built in the tree DIR")
    add("--param", action="append", default=[], metavar="[NODE:]NAME=VALUE",
        help="set a parameter of the driver on one node or on all; repeatable")
    add("--strict", action="store_true",
        help="refuse what hardware would refuse, where the default only warns")
    add("--attach", type=plain, choices=ATTACHMENTS, default="builtin",
        help="the adapter is built into QEMU (default), or served to an unmodified QEMU")
    add("--iommu", action="store_true", help="put the adapter behind an Intel IOMMU in strict mode")
    add("--gdb", action="store_true", help="give each node a Unix socket for gdb")
    add("--package", type=_packages, action="extend", default=[], metavar="NAME",
        help="add a Debian package to the guests; repeatable")
    add("--share", type=path, metavar="DIR", help="show DIR at /share in every node")
    add("--root", type=path, metavar="DIR",
        help="run commands in DIR of the host, usually /, read-only under a scratch layer")
    add("--fault", action="append", default=[], metavar="[NODE:]RULE",
        help="start with a fault rule on one adapter or on all; repeatable")
    add("--capture", type=path, metavar="FILE", help="write the lab's packets to a pcap file")
    add("--capture-at", metavar="NODE",
        help="capture only what one adapter sends and receives, such as node2 or node2/1")
    add("--snaplen", type=number_up_to(65535), metavar="N",
        help="capture N bytes of each packet")
    add("--boot-timeout", type=number_up_to(86400), metavar="SECONDS",
        help=f"give up on a boot after this long (default {_BOOT_SECONDS_PER_NODE} a node, "
             f"and at least {BOOT_SECONDS}; {DEBUG_SLOWDOWN} times that for debug or DIR)")


def add_system(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--distro", type=plain, choices=DISTROS, default=default_distro(),
                        help="the guests' system (default debian12 on a Debian 12 host, and "
                             "debian13 on any other and in a bundle)")
    parser.add_argument("--provider", type=plain, choices=PROVIDERS,
                        help="the libibverbs provider (default vhfi in debian13, and stock, "
                             "which is hfi1's, in debian12 and with --root)")


def check_provider(settings: Settings) -> Settings:
    if settings.provider == "vhfi" and not settings.has_own_provider:
        need = "cannot go with --root" if settings.root else "needs --distro debian13"
        raise UsageError(f"--provider vhfi is built for Debian 13's libibverbs, so it {need}")
    return settings


def settings(arguments: argparse.Namespace) -> Settings:
    if (arguments.snaplen or arguments.capture_at is not None) and not arguments.capture:
        raise UsageError(f"--{'snaplen' if arguments.snaplen else 'capture-at'} needs --capture")
    if arguments.iommu and arguments.attach == "vfio-user":
        raise UsageError("--iommu needs --attach builtin")
    if arguments.share and not arguments.share.is_dir():
        raise UsageError(f"--share: {str(arguments.share)!r} is not a directory")
    if arguments.root and arguments.package:
        raise UsageError("--package adds to the guests' disk, which --root hides; "
                         "install the package on the host")
    if arguments.capture and (arguments.capture.is_dir() or not arguments.capture.parent.is_dir()):
        raise UsageError(f"--capture: cannot create the file {str(arguments.capture)!r}")
    nodes = arguments.nodes
    timeout = max(BOOT_SECONDS, _BOOT_SECONDS_PER_NODE * nodes) * slowdown(arguments.kernel)
    # This comes first, so that --param can exempt a node.
    strict = [Parameter(None, "strict", "1")] if arguments.strict else []
    names = Settings(nodes=nodes, adapters=arguments.adapters).adapter_names
    chosen = check_provider(Settings(
        nodes=nodes, adapters=arguments.adapters, link_rate=arguments.link_rate,
        switch=arguments.switch or nodes > 2 or arguments.adapters > 1 or bool(arguments.topology),
        attach=arguments.attach, sm=arguments.sm, cpus=arguments.cpus, share=arguments.share,
        faults=[_fault(text, names) for text in arguments.fault],
        capture_at=None if arguments.capture_at is None
        else covered_by(arguments.capture_at, names)[0],
        capture=arguments.capture, snaplen=arguments.snaplen,
        boot_timeout=arguments.boot_timeout or timeout, kernel=arguments.kernel,
        memory_mib=arguments.memory, iommu=arguments.iommu, gdb=arguments.gdb,
        parameters=strict + _parameters(arguments.param, nodes),
        packages=sorted(set(arguments.package)), distro=arguments.distro,
        root=arguments.root and _root(arguments.root), provider=arguments.provider))
    return _with_topology(chosen, arguments.topology) if arguments.topology else chosen


def _with_topology(chosen: Settings, file: Path) -> Settings:
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as lines:
            text = lines.read((_MAX_TOPOLOGY_MIB << 20) + 1)
        if len(text) > _MAX_TOPOLOGY_MIB << 20:
            raise UsageError(f"it is larger than {_MAX_TOPOLOGY_MIB} MiB")
        built = fabric.of(chosen := chosen._replace(topology=text))
        managed = built.reached_from(built.guests["node1"])
        for name, guest in built.guests.items() if chosen.sm else []:
            if guest not in managed:
                raise UsageError(f"line {guest.line}: this adapter becomes {name}, and has no path "
                                 "to node1, where --sm starts opensm")
    except (UsageError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"--topology {str(file)!r}: {cause}") from None
    return chosen


def _link_rate(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,13}(?:\.[0-9]+)?)([kmgt]?)(?:(?:b|bits?)(?:/s|ps)?)?",
                         plain(text))
    rate = round(float(match[1]) * 1000 ** " kmgt".index(match[2] or " ")) if match else 0
    if re.search(r"B(/s|ps)?\s*$", text):
        raise argparse.ArgumentTypeError(f"{text!r} may mean bytes; give bits, such as 1G or 1Gb/s")
    if rate not in _LINK_RATES:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a rate from 100M to 1000G, in bits a second")
    return rate


def _root(given: Path) -> Path:
    if not given.is_dir():
        raise UsageError(f"--root: {str(given)!r} is not a directory")
    # Links are not followed, since an absolute one means something else in the guest.
    if not any(os.path.lexists(given / shell) for shell in ("bin/sh", "usr/bin/sh")):
        raise UsageError(f"--root: {str(given)!r} has no bin/sh; for a directory that is not "
                         "a whole system, use --share")
    if not os.path.lexists(given / _PROVIDER):
        say(f"{str(given / _PROVIDER)!r} is missing, so libibverbs there may find no device; "
            "install ibverbs-providers (Debian, Ubuntu) or libibverbs (Fedora)")
    return given.resolve()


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
    if not path(text).is_dir():
        raise argparse.ArgumentTypeError(
            f"{text!r} is not {', '.join(NAMED_KERNELS)} or the directory of a kernel tree")
    return str(path(text))


def _memory(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,9})(?:([mg])(?:i?b)?)?", plain(text))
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


def _fault(text: str, adapters: list[str]) -> Fault:
    name, colon, rule = text.partition(":")
    if not colon or "," in name:
        return Fault(None, text)
    adapter = covered_by(name, adapters)[0]
    return Fault(int(node_of(adapter).removeprefix("node")), rule,
                 int(adapter.partition("/")[2] or 0))
