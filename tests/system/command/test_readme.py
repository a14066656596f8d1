# SPDX-License-Identifier: GPL-2.0-only
"""The README's commands work as printed, and the manual's links lead somewhere."""

import re

import pytest

from harness import manual
from harness.lab import TOP


@pytest.mark.slow
def test_commands_work_as_printed(built_by_default, spare_lab):
    page = (TOP / "README.md").read_text()
    steps = manual.steps(page)
    manual.run(steps, TOP, spare_lab.environment)

    printed = {step.command: step.printed for step in steps}
    demo = manual.shape(printed["make demo"])
    excerpt = re.findall(r"^vhfi_\w+: .*", page, re.M)
    assert excerpt
    for line in excerpt:
        assert manual.shape(line.removesuffix("...")) in demo
    assert "dropped TID_READ_RESP" in printed["tools/vhfi explain"]
    assert "succeeded after selective repeat" in printed["tools/vhfi explain"]


def test_links_name_files_and_headings_that_exist():
    for page in [*TOP.glob("*.md"), *TOP.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
                                  for heading in headings], f"{page.name}: {path}#{anchor}"
