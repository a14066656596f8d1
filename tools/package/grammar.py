# SPDX-License-Identifier: GPL-2.0-only
"""The command line's structure, for which argparse has no public interface.

Nothing here uses argparse's formatter, whose text depends on Python's version and the terminal.
"""

from argparse import ONE_OR_MORE, OPTIONAL, SUPPRESS, Action, ArgumentParser, _SubParsersAction
from typing import Iterator, NamedTuple


class Argument(NamedTuple):
    """An operand has no names, and a flag has no value."""

    names: tuple[str, ...]
    value: str
    help: str

    @classmethod
    def of(cls, action: Action) -> "Argument":
        value = action.metavar or "|".join(map(str, action.choices or [action.dest.upper()]))
        return cls(tuple(action.option_strings), "" if action.nargs == 0 else str(value),
                   (action.help or "") % vars(action))


class Command(NamedTuple):
    parser: ArgumentParser
    words: tuple[str, ...] = ()
    summary: str = ""

    @property
    def name(self) -> str:
        """Such as "fault add"."""
        return " ".join(self.words)

    @property
    def arguments(self) -> list[Argument]:
        """The options and operands, without --help and the choice of a subcommand."""
        return [Argument.of(action) for action in self._actions
                if not isinstance(action, _SubParsersAction)]

    @property
    def usage(self) -> str:
        """Such as "fault list [--json] [NODE]"."""
        if self.parser.usage:
            return self.parser.usage % dict(prog=self.name)
        rivals = {action: group._group_actions for group in self.parser._mutually_exclusive_groups
                  for action in group._group_actions}
        options = dict.fromkeys(f"[{' | '.join(map(_in_usage, rivals.get(action, [action])))}]"
                                for action in self._actions if action.option_strings)
        operands = [_in_usage(action) for action in self._actions if not action.option_strings]
        return " ".join([*self.words, *options, *operands])

    @property
    def subcommands(self) -> list["Command"]:
        return [Command(action.choices[listed.dest], (*self.words, listed.dest), listed.help or "")
                for action in self._actions if isinstance(action, _SubParsersAction)
                for listed in action._choices_actions]

    def walk(self) -> Iterator["Command"]:
        yield self
        for subcommand in self.subcommands:
            yield from subcommand.walk()

    @property
    def _actions(self) -> list[Action]:
        return [action for action in self.parser._actions
                if action.help != SUPPRESS and action.dest != "help"]


def _in_usage(action: Action) -> str:
    value = Argument.of(action).value
    if action.nargs == OPTIONAL:
        value = f"[{value}]"
    elif action.nargs == ONE_OR_MORE:
        value += f" [{value} ...]"
    elif isinstance(action, _SubParsersAction):
        value += " ..."
    return " ".join([*action.option_strings[:1], value]).strip()
