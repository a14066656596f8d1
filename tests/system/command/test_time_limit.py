# SPDX-License-Identifier: GPL-2.0-only
"""`--timeout`, and `vhfi explain --since`."""

import json

import pytest

from harness.lab import assert_one_line, wait_until
from harness.rig import SHORT_TIMEOUT
from harness.work import write

NOTHING = "Nothing to explain"


def fail_a_write(rig):
    a, _ = rig.pair(timeout=SHORT_TIMEOUT, retry_cnt=0)
    a.fault("drop")
    a.post(write())
    a.gives_up()


def await_age(lab, seconds):
    wait_until(lambda: json.loads(lab.vhfi("explain", "--json").stdout)
               ["incidents"][0]["age_seconds"] > seconds, "the failure to grow old")


@pytest.mark.parametrize("words", [["--timeout", "0.5", "node1"], ["node1", "--timeout", " .5 S"],
                                   ["node1", "--timeout=0.01m"]])
def test_exec_ends_its_command(lab, words):
    result = lab.vhfi("exec", *words, "--", "sleep", "4321", check=False)
    assert result.returncode == 124 and "has not finished within 0." in result.stderr
    wait_until(lambda: "4321" not in lab.node1.sh("cat /proc/[0-9]*/cmdline; true").stdout,
               "the command to end")


def test_a_command_that_finishes_keeps_its_status(lab):
    result = lab.vhfi("exec", "--timeout", "1h", "node1", "--", "sh", "-c", "exit 3", check=False)
    assert (result.returncode, result.stderr) == (3, "")


@pytest.mark.parametrize("time", ["0", "-1", "", "nan", "5d", "1001h", "1 0"])
def test_a_bad_time_is_refused(lab, time):
    result = lab.vhfi("exec", f"--timeout={time}", "node1", "--", "true", check=False)
    assert result.returncode == 2
    assert_one_line(result, "is not a time")


@pytest.mark.slow
def test_an_older_failure_is_left_out(lab, rig):
    fail_a_write(rig)
    await_age(lab, 2)
    assert "RETRY_EXC_ERR" in lab.vhfi("explain", "--since", "1h").stdout
    assert NOTHING in lab.vhfi("explain", "--since", "1").stdout
    assert NOTHING in lab.vhfi("exec", "--timeout=1", "node1", "--", "sleep", "60",
                               check=False).stderr


@pytest.mark.slow
def test_a_perftest_that_hangs_is_explained(lab):
    rule = "drop,dir=tx,opcode=WRITE_ONLY"
    lab.vhfi("fault", "add", "node2", rule)
    # With a timeout code of 0 the QP never gives up.
    result = lab.vhfi("perftest", "--timeout", "10", "--", "ib_write_bw", "-F", "-s", "64",
                      "-u", "0", check=False)
    assert result.returncode == 124 and f"The fault rule '{rule}' on node2" in result.stderr
    listed, = json.loads(lab.vhfi("fault", "list", "--json").stdout)["rules"]
    assert listed == dict(node="node2", rule=rule, hits=listed["hits"]) and listed["hits"] > 0
    for node in lab.nodes:
        wait_until(lambda: "ib_write_bw" not in node.sh("cat /proc/[0-9]*/comm; true").stdout,
                   "perftest to end")


@pytest.mark.slow
def test_run_does_not_count_the_boot_and_takes_its_lab_down(spare_lab):
    result = spare_lab.vhfi("run", "--nodes", "1", "--timeout", "1", "--", "sh", "-c",
                            "echo started; sleep 600", check=False)
    assert (result.returncode, result.stdout) == (124, "started\n") and NOTHING in result.stderr
    assert "no lab is up" in spare_lab.vhfi("status", check=False).stderr
