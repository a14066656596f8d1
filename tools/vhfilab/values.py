# SPDX-License-Identifier: GPL-2.0-only
"""Converters for the kinds of value that several subcommands' options take."""

import argparse
import re
from pathlib import Path
from typing import Callable

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_MAX_HOURS = 1000


def number_up_to(highest: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.strip().isdecimal() or not 1 <= int(text) <= highest:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {highest}")
        return int(text)
    return convert


def duration(text: str) -> float:
    """Return the seconds."""
    match = re.fullmatch(r"([0-9]*\.?[0-9]+)\s*(s|m|min|h|)", text.strip().lower())
    seconds = float(match[1]) * _SECONDS_IN[match[2]] if match else 0
    if not 0 < seconds <= _MAX_HOURS * _SECONDS_IN["h"]:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a time above 0 and up to {_MAX_HOURS}h, such as 30, 1.5s or 5m")
    return seconds


def path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).absolute()
