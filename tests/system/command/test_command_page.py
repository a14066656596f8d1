# SPDX-License-Identifier: GPL-2.0-only
"""The part of docs/command.md that `make manual` writes. Nothing here boots."""

import os
import re
import subprocess
import sys

import pytest

from harness.lab import TOP

PAGE = (TOP / "docs/command.md").read_text(encoding="utf-8")
BEGIN, END = re.findall(r"^<!-- .*`make manual`.*\n", PAGE, re.M)


def rewrite(tmp_path, text, **environment):
    """Return the result, and the page after it."""
    page = tmp_path / "command.md"
    page.write_text(text, encoding="utf-8")
    result = subprocess.run([sys.executable, "-B", TOP / "tools/package/manual.py", page],
                            env={**os.environ, "PYTHONPATH": str(TOP / "tools"), **environment},
                            capture_output=True, text=True)
    return result, page.read_text(encoding="utf-8")


@pytest.mark.parametrize("columns", ["10", "500"])
def test_the_page_is_current(tmp_path, columns):
    stale = PAGE.partition(BEGIN)[0] + BEGIN + "stale\n" + END + PAGE.partition(END)[2]
    result, page = rewrite(tmp_path, stale, COLUMNS=columns)
    assert (result.returncode, result.stderr) == (0, "")
    assert page == PAGE, "docs/command.md is stale; run 'make manual'"


def test_a_shared_option_appears_once():
    assert PAGE.count("| `--nodes N` |") == 1


@pytest.mark.parametrize("text", ["text\n", BEGIN + "text\n", END + "text\n" + BEGIN],
                         ids=["none", "no end", "swapped"])
def test_a_page_without_its_marks_is_left_alone(tmp_path, text):
    result, page = rewrite(tmp_path, text)
    assert (result.returncode, page) == (1, text)
    [line] = result.stderr.splitlines()
    assert END.strip() in line
