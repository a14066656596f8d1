# SPDX-License-Identifier: GPL-2.0-only
"""rdma-core's own test suite, as Debian ships it."""

import re

import pytest

from harness.stock import PROGRAM_TIMEOUT


@pytest.fixture(scope="module")
def run_suite(pair):
    """Returns a function that runs the named tests, or all, and gives the report."""
    node = pair.node2
    node.sh("rm -rf /run/tests; cp -r /usr/share/doc/rdma-core/tests /run; gunzip /run/tests/*.gz")

    def run_suite(*names):
        return node.run("env", "-C", "/run/tests", "python3", "run_tests.py", "--dev", "vhfi_0",
                        "-v", *names, timeout=PROGRAM_TIMEOUT).stderr

    return run_suite


def passes(report):
    ran, skipped = re.search(r"^Ran (\d+) tests .*\n\nOK(?: \(skipped=(\d+)\))?$", report,
                             re.M).groups(0)
    return int(ran) - int(skipped)


@pytest.mark.slow
def test_suite_has_no_failure(run_suite):
    report = run_suite()
    assert passes(report) >= 60, report
    assert not re.search(r"tests\.test_rdmacm\..* skipped", report)


@pytest.mark.slow
def test_cq_never_shrinks_below_the_sends_already_posted(run_suite):
    """The suite's test resizes straight after posting, and so races the device."""
    assert passes(run_suite(*["tests.test_cq.CQTest.test_resize_cq"] * 50)) == 50
