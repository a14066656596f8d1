# SPDX-License-Identifier: GPL-2.0-only
"""Each message of vhfi that troubleshooting.md quotes is still in the source.

They are in the first column of the tables that begin with "Message". <Text> stands for a part
that varies.
"""

import ast
import re

from harness.lab import TOP


def quoted_messages():
    page = (TOP / "docs" / "troubleshooting.md").read_text()
    for table in re.findall(r"^\| Message \|.*\n.*\n((?:\|.*\n)+)", page, re.M):
        for row in table.splitlines():
            messages = re.findall(r"`([^`]+)`", row.split(" | ")[0])
            assert messages, row
            yield from messages


def strings_of(path):
    """Yield a Python file's strings, with a NUL for each field, but not its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "\0"
                          for part in node.values)
        elif isinstance(node, ast.Constant) and node not in docstrings:
            yield str(node.value)


def source_strings():
    for path in TOP.glob("tools/vhfilab/**/*.py"):
        yield from strings_of(path)
    for pattern in "tools/build/*.sh", "drivers/**/*.c", "qemu-model/vfio-user/*.c":
        for path in TOP.glob(pattern):
            yield from re.findall(r'".*"', path.read_text())


def test_quoted_messages_are_in_the_source():
    source = "\n".join(source_strings())
    messages = list(quoted_messages())
    assert messages
    assert not [message for message in messages
                if not re.search(".+".join(map(re.escape, re.split(r"<[^>]+>", message))), source)]
