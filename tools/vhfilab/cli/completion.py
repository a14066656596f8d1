# SPDX-License-Identifier: GPL-2.0-only
"""Shell completion. argcomplete walks the parser, and an argument's metavar chooses its values."""

import os
import subprocess
from argparse import REMAINDER, Action, ArgumentParser

import argcomplete

from ..lab import fabric
from ..lab.state import Lab, default_directory
from . import arguments


def main() -> None:
    """Answer the shell's request, and exit."""
    _, _, _, words, _ = argcomplete.split_line(os.environ["COMP_LINE"],
                                               int(os.environ["COMP_POINT"]))
    parser = arguments.parser()
    if "--" in words:
        # The words after `--` are another program's, so none of vhfi's options applies.
        parser = ArgumentParser(add_help=False)
        parser.add_argument("words", nargs=REMAINDER,
                            metavar="PROGRAM" if words[-1] == "--" else "FILE")
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=_values)


def _values(prefix: str, action: Action, **_: object) -> list[str]:
    match str(action.metavar).split("|"):
        case ["NODE"]:
            return [node.name for node in Lab(default_directory()).nodes()]
        case ["NODE", "SWITCH/PORT"]:
            if not (lab := Lab(default_directory())).nodes():
                return []
            built = fabric.of(lab.settings())
            return [built.port_name(end) for cable in built.cables() for end in cable]
        case ["NODE", "switch"]:
            lab = Lab(default_directory())
            return [each.name for each in [*[lab.switch] * lab.has_switch(), *lab.nodes()]]
        case ["FILE"]:
            return _paths("file", prefix)
        case [*names, "DIR"]:
            return names + _paths("directory", prefix)
        case ["PROGRAM"]:
            return _paths("command", prefix)
        case [arguments.COMMAND_METAVAR]:
            return ["--"]
    return []


def _paths(kind: str, prefix: str) -> list[str]:
    """argcomplete 2's own FilesCompleter lets a quote in the prefix reach a shell."""
    found = subprocess.run(["bash", "-c", 'compgen -A "$0" -- "$1"', kind, prefix],
                           stdout=subprocess.PIPE).stdout
    return [f"{path}/" if os.path.isdir(os.path.expanduser(path)) else path
            for path in map(os.fsdecode, found.splitlines())]
