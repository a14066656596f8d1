# SPDX-License-Identifier: GPL-2.0-only
"""The commands in concepts.md print and draw what that page shows and says."""

import re

import pytest

from harness import manual
from harness.lab import TOP
from harness.svg import labels

PAGE = TOP / "docs" / "concepts.md"


def shapes(diagram):
    return [manual.shape(label) for label in labels(diagram)]


@pytest.mark.slow
def test_traces_and_pictures_are_real(built_by_default, spare_lab, tmp_path):
    (tmp_path / "tools").symlink_to(TOP / "tools")
    page = PAGE.read_text()
    steps = manual.steps(page)
    manual.follow(steps, tmp_path, spare_lab.environment)

    # follow() lets any number stand for any other, but the text relies on these.
    assert [step.printed for step in steps if "grep -c" in step.command] == ["16\n", "1\n"]
    printed = "".join(step.printed for step in steps)
    lost, = re.findall(r"vhfi_packet_drop: .* psn (\w+) .* cause fault", printed)
    for line in (f"vhfi_rc_ack_do: .* aeth 0x60000001 psn {lost} ",
                 f"vhfi_rc_restart: .* psn {lost} ",
                 "vhfi_rc_ack_do: .* aeth 0x[0-9a-f]000002 "):
        assert re.search(line, printed), printed

    pictures = re.findall(r"\]\((\S+\.svg)\)", page)
    assert sorted(pictures) == sorted(path.name for path in tmp_path.glob("*.svg"))
    for name in pictures:
        assert shapes(tmp_path / name) == shapes(PAGE.with_name(name))
