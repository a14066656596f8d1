# SPDX-License-Identifier: GPL-2.0
"""Loads the test module in tests/guest/kernel, and runs its scenarios."""

from contextlib import contextmanager

import pytest

from harness.verbs_shell import Refused

_NAME = "vhfi_test_client"


def load_kernel_client(node, *parameters):
    node.run("insmod", f"/share/{_NAME}.ko", *parameters)


@contextmanager
def kernel_client(node, *parameters):
    load_kernel_client(node, *parameters)
    try:
        yield
    finally:
        node.run("rmmod", _NAME)


def run_scenario(host, scenario, **parameters):
    try:
        for name, value in {**parameters, "run": scenario}.items():
            host.put(f"/sys/module/{_NAME}/parameters/{name}", value)
    except Refused:
        pytest.fail(host.kernel_log(), pytrace=False)
