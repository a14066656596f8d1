# SPDX-License-Identifier: GPL-2.0-only
"""The commands and options in the manual, which come from the argument parser.

manual.py        prints the man page
manual.py PAGE   rewrites what is between the two marks in PAGE, which is docs/command.md
"""

import re
import sys
from argparse import ArgumentParser
from pathlib import Path
from string import Template
from typing import Iterator

from grammar import Argument, Command
from vhfilab.cli import arguments
from vhfilab.lab import options

_HERE = Path(__file__).resolve().parent
_BEGIN = "<!-- From here to the next mark, `make manual` writes this page from the parser. -->\n"
_END = "<!-- End of what `make manual` writes. -->\n"


def _roff(text: str) -> str:
    for plain, escape in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"):
        text = text.replace(plain, escape)
    # A line must not begin with a dot.
    return r"\&" + " ".join(text.split())


def _man_arguments(command: Command) -> Iterator[str]:
    for argument in command.arguments:
        names = ", ".join(rf"\fB{_roff(name)}\fR" for name in argument.names)
        value = argument.value and rf"\fI{_roff(argument.value)}\fR"
        yield from [".TP", f"{names} {value}".strip(), _roff(argument.help)]


def _man_section(command: Command) -> list[str]:
    return [f".SS {_roff(f'vhfi {command.name}')}", _roff(command.summary),
            ".PP", f".B {_roff(f'vhfi {command.usage}')}", *_man_arguments(command)]


def _man_page(top: Command) -> str:
    _, *commands = top.walk()
    return Template((_HERE / "vhfi.1.in").read_text()).substitute(
        version=(_HERE.parents[1] / "VERSION").read_text().strip(),
        options="\n".join(_man_arguments(top)),
        commands="\n".join(line for command in commands for line in _man_section(command)))


def _prose(text: str) -> str:
    return re.sub(r"[\\*<`]", r"\\\g<0>", " ".join(text.split()))


def _label(argument: Argument) -> str:
    return "`" + f"{', '.join(argument.names)} {argument.value}".strip() + "`"


def _table(title: str, columns: list[str], rows: list[list[str]]) -> str:
    head, *body = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"
                   for row in [columns, *rows])
    return "\n".join([f"## {title}", "", head, "|---" * len(columns) + "|", *body, ""])


def _markdown(top: Command) -> str:
    """The options that describe a lab have one table, for all the commands that boot one."""
    options.add_to(parser := ArgumentParser())
    shared = Command(parser).arguments
    commands = [command for command in top.walk() if not command.subcommands]
    *booting, last = [each.name for each in commands if set(shared) <= set(each.arguments)]
    others = [[f"`{command.name}`", _label(argument),
               f"as for `{booting[0]}`" if argument in shared else _prose(argument.help)]
              for command in commands for argument in command.arguments
              if argument not in shared or command.name not in [*booting, last]]
    return "\n".join([
        _table("Commands", ["`vhfi ...`", "Does"],
               [*([f"`{command.usage}`", _prose(command.summary)] for command in commands),
                *([_label(argument), _prose(argument.help)] for argument in top.arguments)]),
        _table(f"Options of {', '.join(f'`{name}`' for name in booting)} and `{last}`",
               ["Option", "Meaning"],
               [[_label(argument), _prose(argument.help)] for argument in shared]),
        _table("Other arguments", ["Command", "Argument", "Meaning"], others)])


def _rewrite(page: Path, top: Command) -> None:
    before, _, rest = page.read_text(encoding="utf-8").partition(_BEGIN)
    _, end, after = rest.partition(_END)
    if not end:
        sys.exit(f"{page} needs the line {_BEGIN.strip()} and then {_END.strip()}")
    page.write_text(f"{before}{_BEGIN}\n{_markdown(top)}\n{_END}{after}", encoding="utf-8")


def main() -> None:
    top = Command(arguments.parser())
    match sys.argv[1:]:
        case []:
            print(_man_page(top), end="")
        case [page] if Path(page).is_file():
            _rewrite(Path(page), top)
        case _:
            sys.exit("usage: manual.py [PAGE], where PAGE is a file")


main()
