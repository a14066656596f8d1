# SPDX-License-Identifier: GPL-2.0-only
"""The commands in the tutorial print what that page shows."""

import re

import pytest

from harness import manual
from harness.lab import TOP
from harness.svg import labels

DOCS = TOP / "docs"


def shapes(diagram):
    return sorted(map(manual.shape, labels(diagram)))


@pytest.mark.slow
def test_tutorial_finds_one_packet_four_ways(built_by_default, spare_lab, tmp_path):
    (tmp_path / "tools").symlink_to(TOP / "tools")
    steps = manual.steps((DOCS / "tutorial.md").read_text())
    manual.follow(steps, tmp_path, spare_lab.environment)

    printed = "".join(step.printed for step in steps)
    psn, = re.findall(r"vhfi_packet_drop: .* psn (\w+) ", printed)
    for line in (f"vhfi_tid_read_repeat: .* psn {psn} .* seq 39 .* length 4096",
                 f"TID_READ_REQ qpn .* psn {psn} .* repeat 1\n",
                 f"Why: .* dropped TID_READ_RESP PSN {psn}\\."):
        assert re.search(line, printed), printed
    diagram = tmp_path / "lost-packet.svg"
    assert f"psn {psn} (lost: fault)" in diagram.read_text()
    assert shapes(diagram) == shapes(DOCS / diagram.name)
