# SPDX-License-Identifier: GPL-2.0-only
"""Names and numbers as users type them."""

import re


def plain(text: str) -> str:
    """Return the text in lower case and without spaces, except that "1 0" never becomes "10"."""
    return re.sub(r"(?<=[0-9])( )(?=[0-9])| ", r"\1", " ".join(text.lower().split()))
