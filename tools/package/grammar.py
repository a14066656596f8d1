# SPDX-License-Identifier: GPL-2.0-only
"""The command line's structure, for which argparse has no public interface."""

from argparse import SUPPRESS, Action, ArgumentParser, _SubParsersAction
from typing import Iterator, NamedTuple


class Command(NamedTuple):
    parser: ArgumentParser
    summary: str

    @property
    def name(self) -> str:
        """Such as "vhfi fault add"."""
        return self.parser.prog

    @property
    def arguments(self) -> list[Action]:
        """The options and operands, without the choice of a subcommand."""
        return [action for action in self.parser._actions
                if action.help != SUPPRESS and not isinstance(action, _SubParsersAction)]

    @property
    def subcommands(self) -> dict[str, "Command"]:
        return {listed.dest: Command(action.choices[listed.dest], listed.help or "")
                for action in self.parser._actions if isinstance(action, _SubParsersAction)
                for listed in action._choices_actions}

    def walk(self) -> Iterator["Command"]:
        yield self
        for subcommand in self.subcommands.values():
            yield from subcommand.walk()
