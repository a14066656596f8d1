# SPDX-License-Identifier: GPL-2.0-only
"""The command's modules import one another in one direction only."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from harness.lab import TOP

LAYERS = dict(errors=0, output=0, values=1, words=1, control=2, lab=3, bench=4, explain=4,
              tracing=4, api=5, pytest_plugin=6, sweep=6, cli=7)
MODULES = {".".join(path.relative_to(TOP / "tools").with_suffix("").parts): path
           for path in (TOP / "tools/vhfilab").rglob("*.py") if path.stem != "__init__"}


def imports_of(module):
    """Every module of the command that it imports, also inside functions."""
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    return names & MODULES.keys()


def test_packages_import_only_lower_ones():
    pairs = {(module.split(".")[1], imported.split(".")[1])
             for module in MODULES for imported in imports_of(module)}
    assert ("cli", "lab") in pairs
    assert not [(a, b) for a, b in pairs if a != b and LAYERS[a] <= LAYERS[b]]


def test_modules_form_no_cycle():
    order = TopologicalSorter({module: imports_of(module) for module in MODULES}).static_order()
    assert set(order) == MODULES.keys()
