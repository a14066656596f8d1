# SPDX-License-Identifier: GPL-2.0-only
"""rdma-core's own test suite, as Debian ships it."""

import re
from pathlib import Path

import pytest

from harness.lab import PROVIDER, TOP
from harness.stock import PROGRAM_TIMEOUT

# The suite skips its other tests, since they need features that the adapter does not have.
PASSES = Path(__file__).with_name(f"pyverbs_{PROVIDER}.txt")
# Some tests draw random QP attributes, and skip if the adapter lacks what they drew. Each test
# starts from the same seed, so that its result depends on the adapter alone. With this seed
# they draw only what the adapter has.
# Python's cycle collector must not run, even at the exit: it closes a skipped test's context
# before that context's objects, and pyverbs then uses freed memory.
RUN_SEEDED = """
import gc, os, random, runpy, unittest
gc.disable()
run = unittest.TestCase.run
unittest.TestCase.run = lambda *args: random.seed(4) or run(*args)
try:
    runpy.run_path("/run/tests/run_tests.py", run_name="__main__")
except SystemExit as end:
    os._exit(end.code)
"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run_suite(pair):
    """Returns a function that runs the named tests, or all, and gives the report."""
    node = pair.node2
    node.sh("rm -rf /run/tests; cp -r /usr/share/doc/rdma-core/tests /run; gunzip /run/tests/*.gz")

    def run_suite(*names, device=("--dev", "vhfi_0")):
        return node.run("env", "-C", "/run/tests", "python3", "-Wignore", "-c", RUN_SEEDED,
                        *device, "-v", *names, timeout=PROGRAM_TIMEOUT, check=False).stderr

    return run_suite


def marked_ok(report):
    _, *parts = re.split(r"^test\w* \(tests\.([\w.]+)\)", report, flags=re.M)
    return sorted(name for name, output in zip(parts[::2], parts[1::2])
                  if re.search(r"(^|\.\.\. )ok$", output, re.M))


def passes(report):
    """Return the names of the tests that passed, given the report of a run with no failure."""
    end = re.search(r"^Ran (\d+) tests .*\n\nOK(?: \(skipped=(\d+)\))?$", report, re.M)
    assert end, report
    ran, skipped = end.groups(0)
    assert len(marked_ok(report)) == int(ran) - int(skipped), report
    return marked_ok(report)


def test_suite_has_no_failure(run_suite, tmp_path):
    report = run_suite()
    found, expected = passes(report), PASSES.read_text().split()
    (update := tmp_path / PASSES.name).write_text("".join(f"{name}\n" for name in found))
    assert set(found) == set(expected), f"if the change is meant: cp {update} {PASSES}"
    assert not re.search(r"tests\.test_rdmacm\..* skipped", report)


def test_cq_never_shrinks_below_the_sends_already_posted(run_suite):
    """The suite's test resizes straight after posting, and so races the device."""
    name = "test_cq.CQTest.test_resize_cq"
    assert passes(run_suite(*[f"tests.{name}"] * 50)) == [name] * 50


@pytest.mark.release
@pytest.mark.provider
def test_the_manual_lists_what_passes_only_on_soft_roce(pair, run_suite):
    pair.node2.run("rdma", "link", "add", "rxe0", "type", "rxe", "netdev", "eth0")
    try:
        theirs = marked_ok(run_suite(device=("--dev", "rxe0", "--gid", 1)))
    finally:
        pair.node2.run("rdma", "link", "delete", "rxe0")
    print(f"Soft-RoCE passes {len(theirs)}")
    left = {name.rpartition(".")[2] for name in set(theirs) - set(PASSES.read_text().split())}
    assert left == set(re.findall(r"`(test_\w+)`", (TOP / "docs/hardware.md").read_text()))
