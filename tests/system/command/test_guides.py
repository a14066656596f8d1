# SPDX-License-Identifier: GPL-2.0-only
"""The how-to guides' commands work as printed, and none escapes the tests without a mark."""

import os
import shutil

import pytest

from harness import manual
from harness.lab import TOP

GUIDES = [f"docs/{name}.md" for name in
          ("own-programs", "faults", "subnet", "fabric", "own-vm", "troubleshooting")]


@pytest.mark.slow
@pytest.mark.parametrize("page", GUIDES)
def test_guide_works_as_printed(built_by_default, spare_lab, tmp_path, page):
    """A guide starts with no lab up, in what looks like the top of a checkout."""
    top = tmp_path / "checkout"
    # A build root and a guest cannot follow a link that leads out of the directory.
    shutil.copytree(TOP / "examples", top / "examples")
    (top / "tools").symlink_to(TOP / "tools")
    manual.follow(manual.steps((TOP / page).read_text()), top,
                  {**spare_lab.environment, "PATH": f"{TOP / 'tools'}:{os.environ['PATH']}"})


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", *GUIDES])
def test_every_command_is_run_or_marked(page):
    assert not manual.unchecked((TOP / page).read_text()), (
        "make each a `sh` or `console` block, or name its language; see harness/manual.py")


@pytest.mark.parametrize("block, commands", [
    ("```sh\n# A comment\nvhfi up\n\nmake test\n```", ["vhfi up"]),
    ("```console\n$ vhfi status\nnode1: running\n```", ["vhfi status"]),
    ("```sh\n# Needs root.\nmodprobe vhfi\n```", []),
    ("```console\n# Needs KVM.\n$ vhfi up\n```", []),
    ("```sh\n# Needs time.\nvhfi bench\n```", ["vhfi bench"]),
    ("```sh\nvhfi up\n# Needs root.\nvhfi down\n```", ["vhfi up", "vhfi down"]),
    ("```text\nvhfi: no lab is up\n```", [])])
def test_only_a_mark_or_a_tier_excuses_a_command(block, commands):
    page = f"Text.\n\n{block}\n"
    assert [step.command for step in manual.steps(page)] == commands
    assert not manual.unchecked(page)


@pytest.mark.parametrize("block", [
    "```\nls\n```", "```bash\nls\n```", "```console\nls\n```", "```text\nvhfi up\n```",
    "```console\n# Needs time.\n$ ls\n```", "- Item\n  ```sh\n  ls\n  ```", "~~~sh\nls\n~~~",
    "    ls"])
def test_a_block_that_would_not_run_is_found(block):
    assert manual.unchecked(f"Text.\n\n{block}\n")
