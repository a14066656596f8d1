# SPDX-License-Identifier: GPL-2.0-only
"""Runs the commands on a page of the manual, and compares what they print with the page.

In a `console` block a command follows "$ ", and its output follows it. Any number in that
output stands for any other, and a line of "..." for any lines. An `sh` block has only
commands and comments. In both, a backslash continues a command on the next line.

A block is not run if its first line is "# Needs root.", "# Needs KVM." or "# Needs Fedora.".
Nor is a command that is itself a tier of the tests. Any other block must name a language that
is not a shell's, such as `text`.
"""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.stock import PROGRAM_TIMEOUT

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
_MARK = re.compile(r"# Needs (root|KVM|Fedora)\.\n")
_TIER = re.compile(r"make test(-\w+)?")
_OTHER_LANGUAGES = {"c", "ini", "json", "python", "text", "xml", "yaml"}
_LIKE_A_COMMAND = re.compile(r"^ *(\$ |vhfi |make |sudo |tools/|examples/)", re.M)
# A fence that _BLOCK does not take, or a block that is made by indenting.
_OTHER_BLOCK = re.compile(r"^[ >]*(?:```|~~~).*|(?<=\n\n)(?: {4}|\t).+", re.M)
_COMMAND = r"((?:.*\\\n)*.+)\n"
_NUMBER = re.compile(r"\b(0x[0-9a-f]+|\d+(\.\d+)?)\b")


@dataclass
class Step:
    command: str
    shown: str | None  # the output on the page, if it has any to compare
    printed: str = ""


def _commands(language, block):
    if language == "sh":
        return [Step(command, None) for command in re.findall(_COMMAND, block)
                if not command.lstrip().startswith("#")]
    if language == "console" and block.startswith("$ "):
        return [Step(*parts) for parts in
                re.findall(rf"^\$ {_COMMAND}((?:(?!\$ ).*\n)*)", block, re.M)]
    return []


def _unmarked_blocks(page):
    return [(language, block) for language, block in _BLOCK.findall(page) if not _MARK.match(block)]


def steps(page):
    """Return the commands to run of a Markdown page, in order."""
    return [step for language, block in _unmarked_blocks(page)
            for step in _commands(language, block) if not _TIER.fullmatch(step.command)]


def unchecked(page):
    """Return the blocks that may hold commands, and are neither run nor marked."""
    fenced = [block for language, block in _unmarked_blocks(page)
              if not _commands(language, block)
              and (language not in _OTHER_LANGUAGES or _LIKE_A_COMMAND.search(block))]
    return fenced + _OTHER_BLOCK.findall(_BLOCK.sub("", page))


def shape(line):
    """Normalize numbers and spacing, which vary from run to run."""
    return " ".join(_NUMBER.sub("0", line).split())


def run(chosen, directory, environment):
    """Run the steps in one shell, and store each one's output. Every step must succeed."""
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [Path(scratch, str(number)) for number in range(len(chosen))]
        script = "".join(f"{{ {step.command}\n}} >{output} 2>&1\n"
                         for step, output in zip(chosen, outputs))
        status = subprocess.run(["bash", "-ec", script], cwd=directory, env=environment,
                                stdin=subprocess.DEVNULL, timeout=PROGRAM_TIMEOUT).returncode
        begun = [(step, output) for step, output in zip(chosen, outputs) if output.exists()]
        for step, output in begun:
            step.printed = output.read_text(errors="replace")
    assert not status, f"status {status} from {begun[-1][0].command}\n{begun[-1][0].printed}"


def follow(chosen, directory, environment):
    """As run(), and each step must print what the page shows."""
    assert chosen
    run(chosen, directory, environment)
    for step in (step for step in chosen if step.shown is not None):
        pattern = "".join(r"(.*\n)*" if line == "..." else re.escape(line) + "\n"
                          for line in map(shape, step.shown.splitlines()))
        printed = "".join(f"{shape(line)}\n" for line in step.printed.splitlines())
        assert re.fullmatch(pattern, printed), (
            f"$ {step.command}\n{step.printed}but the page shows\n{step.shown}")
