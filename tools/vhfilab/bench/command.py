# SPDX-License-Identifier: GPL-2.0-only
"""The options of `vhfi bench`, and its course."""

from argparse import ArgumentParser, Namespace

from ..errors import LabError


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(given: Namespace) -> int:
    raise LabError("no benchmark is defined")
