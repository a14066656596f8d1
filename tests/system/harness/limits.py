# SPDX-License-Identifier: GPL-2.0
"""The limits that docs/hardware.md states, by name."""

import re

from harness.lab import TOP

LIMITS = {name: int(value.replace(",", "")) for name, value in
          re.findall(r"\| `(\w+)` \| ([\d,]+) \|", (TOP / "docs" / "hardware.md").read_text())}
