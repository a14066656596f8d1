# SPDX-License-Identifier: GPL-2.0-only
"""The options of `vhfi trace`."""

import argparse
import re

from ..tracing.presets import DEFAULT_BUFFER_KIB, DEFAULT_PRESET, PRESETS
from ..values import number_up_to, path
from ..words import plain

_MAX_BUFFER_KIB = 262144


def _words(text: str) -> list[str]:
    words = re.sub(r"\s*[:/]\s*", ":", text.lower()).replace(",", " ").split()
    if not words:
        raise argparse.ArgumentTypeError("the list is empty")
    return words


def _presets(text: str) -> list[str]:
    for word in _words(text):
        if word not in PRESETS:
            raise argparse.ArgumentTypeError(
                f"no preset {word!r}; choose from {', '.join(PRESETS)}")
    return [event for word in _words(text) for event in PRESETS[word]]


def _events(text: str) -> list[str]:
    for word in _words(text):
        if not re.fullmatch(r"\w[\w*-]*(:[\w*]+)?", word, re.ASCII):
            raise argparse.ArgumentTypeError(f"{word!r} is not an event, a system or SYSTEM:EVENT")
    return _words(text)


def _number_on_node(text: str) -> tuple[str, int]:
    node, _, number = (part.strip() for part in text.lower().rpartition(":"))
    if not re.fullmatch(r"0x\s*[0-9a-f]{1,8}|[0-9]{1,10}", number):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 18, 0x12 or node2:0x12")
    return node, int(plain(number), 16 if "x" in number else 10)


def add_to(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to record").add_argument
    add("--preset", type=_presets, action="extend", dest="events", metavar="NAME,...",
        help=f"{', '.join(PRESETS)}; the default without --events is {DEFAULT_PRESET}")
    add("--events", type=_events, action="extend", metavar="EVENT,...",
        help="events or systems of the guests' kernel, as trace-cmd names them")
    add("--buffer", type=number_up_to(_MAX_BUFFER_KIB), metavar="KIB",
        help=f"each CPU's room for unread events (default {DEFAULT_BUFFER_KIB})")
    add("-i", "--input", type=path, metavar="FILE", help="read a recording, and need no lab")
    add = parser.add_argument_group("filters").add_argument
    add("--node", action="append", metavar="NODE",
        help="the events of this node, or of an adapter such as node2/1; repeatable")
    add("--qpn", type=_number_on_node, metavar="[NODE:]N", help="this QP and its peer")
    add("--cq", type=_number_on_node, metavar="[NODE:]N", help="events with this cq.id")
    add("--cid", type=_number_on_node, metavar="[NODE:]N", help="this request, at both ends")
    add = parser.add_argument_group("files to write in place of printing").add_argument
    add("-o", "--output", type=path, metavar="FILE", help="a recording, for --input")
    add("--perfetto", type=path, metavar="FILE", help="JSON that Perfetto opens")
    add("--svg", type=path, metavar="FILE", help="a sequence diagram")
