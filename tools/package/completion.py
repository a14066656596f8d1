# SPDX-License-Identifier: GPL-2.0-only
"""Prints the bash completion: completion.bash, and its table from the argument parser."""

from argparse import REMAINDER, Action
from pathlib import Path
from shlex import quote
from typing import Iterator

from grammar import Command
from vhfilab.cli import arguments


def _value(action: Action) -> str:
    if action.nargs == REMAINDER:
        return "CMD"
    if action.choices:
        return " ".join(["WORDS", *map(str, action.choices)])
    return str(action.metavar or action.dest.upper())


def _rows(command: Command) -> Iterator[tuple[str, str]]:
    yield command.name, " ".join(name for it in command.arguments for name in it.option_strings)
    if command.subcommands:
        yield f"{command.name} #0", " ".join(["WORDS", *command.subcommands])
    operands = [action for action in command.arguments if not action.option_strings]
    for index, action in enumerate(operands):
        yield f"{command.name} #{index}", _value(action)
    for action in command.arguments:
        if action.nargs != 0:
            for name in action.option_strings:
                yield f"{command.name} {name}", _value(action)


def main() -> None:
    print(Path(__file__).with_suffix(".bash").read_text())
    print("_vhfi_grammar=(")
    for command in Command(arguments.parser(), "").walk():
        for key, value in _rows(command):
            print(f"\t[{quote(key)}]={quote(value)}")
    print(")")


main()
