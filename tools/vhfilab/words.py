# SPDX-License-Identifier: GPL-2.0-only
"""Names and numbers as users type them."""

import re
from typing import Sequence

from .errors import LabError


def plain(text: str) -> str:
    """Return the text in lower case and without spaces, except that "1 0" never becomes "10"."""
    return re.sub(r"(?<=[0-9])( )(?=[0-9])| ", r"\1", " ".join(text.lower().split()))


def adapter_name(node: str, index: int) -> str:
    """A node's first adapter goes by the node's own name."""
    return f"{node}/{index}" if index else node


def node_of(adapter: str) -> str:
    return adapter.partition("/")[0]


def covered_by(name: str, adapters: Sequence[str]) -> list[str]:
    """Return all of the adapters of node2 for "node2", and just the first for "node2/0"."""
    match = re.fullmatch(r"node([0-9]{1,9})(?:/(?:vhfi_)?([0-9]))?", plain(name))
    node = match and f"node{int(match[1])}"
    if match and match[2]:
        found = [each for each in adapters if each == adapter_name(f"{node}", int(match[2]))]
    else:
        found = [each for each in adapters if node_of(each) == node]
    if not found:
        raise LabError(f"there is no {'adapter' if '/' in name else 'node'} {name!r}; "
                       f"the lab has {', '.join(adapters)}")
    return found
