# SPDX-License-Identifier: GPL-2.0-only
"""Converters for the kinds of value that several subcommands' options take."""

import argparse
from pathlib import Path
from typing import Callable


def number_up_to(highest: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.strip().isdecimal() or not 1 <= int(text) <= highest:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {highest}")
        return int(text)
    return convert


def path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).absolute()
