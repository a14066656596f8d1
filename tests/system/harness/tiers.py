# SPDX-License-Identifier: GPL-2.0-only
"""Divides the cases of one test between the tiers."""

import pytest


def slow_except(values, quick):
    """Return the values as parameters of a test, all marked slow but `quick`.

    A tuple holds the arguments of a test that takes several.
    """
    assert quick in values
    return [pytest.param(*(value if isinstance(value, tuple) else [value]),
                         marks=[] if value == quick else pytest.mark.slow)
            for value in values]
