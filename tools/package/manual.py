# SPDX-License-Identifier: GPL-2.0-only
"""Prints the man page. Its commands and options come from the argument parser."""

from argparse import Action
from pathlib import Path
from string import Template
from typing import Iterator

from grammar import Command
from vhfilab.cli import arguments

_HERE = Path(__file__).resolve().parent


def _escaped(text: str) -> str:
    for plain, escape in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"):
        text = text.replace(plain, escape)
    # A line must not begin with a dot.
    return r"\&" + " ".join(text.split())


def _label(action: Action) -> str:
    words = [", ".join(rf"\fB{_escaped(name)}\fR" for name in action.option_strings)]
    if action.nargs != 0:
        value = action.metavar or "|".join(map(str, action.choices or [action.dest.upper()]))
        words.append(rf"\fI{_escaped(str(value))}\fR")
    return " ".join(words).strip()


def _arguments(command: Command) -> Iterator[str]:
    for action in command.arguments:
        if action.help and action.dest != "help":
            yield from [".TP", _label(action), _escaped(action.help % vars(action))]


def _section(command: Command) -> Iterator[str]:
    usage = command.parser.format_usage().removeprefix("usage: ").replace(" [-h]", "")
    yield from [f".SS {_escaped(command.name)}", _escaped(command.summary),
                ".PP", f".B {_escaped(usage)}", *_arguments(command)]


def main() -> None:
    top, *commands = Command(arguments.parser(), "").walk()
    print(Template((_HERE / "vhfi.1.in").read_text()).substitute(
        version=(_HERE.parents[1] / "VERSION").read_text().strip(),
        options="\n".join(_arguments(top)),
        commands="\n".join(line for command in commands for line in _section(command))), end="")


main()
