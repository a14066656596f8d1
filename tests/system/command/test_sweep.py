# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi sweep`."""

import json
import shlex
from xml.etree import ElementTree

import pytest

from harness import pingpong
from harness.lab import assert_one_line
from vhfilab.sweep import points

PERFTEST = ["--", "vhfi", "perftest", "--", "/share/app"]


def sweep(lab, tmp_path, *words, bug=None):
    pingpong.build(tmp_path / "share", bug=bug)
    return lab.vhfi("sweep", "--sm", "--share", tmp_path / "share", *words, *PERFTEST,
                    check=False, timeout=900)


@pytest.mark.parametrize("count", [pytest.param(6, marks=pytest.mark.slow),
                                   pytest.param(60, marks=pytest.mark.release)])
def test_the_example_is_blamed_for_nothing(spare_lab, tmp_path, count):
    result = sweep(spare_lab, tmp_path, "--json", "--points", count)
    found = json.loads(result.stdout)
    assert result.returncode == 0 and f"[{count}/{count}] node2:SEND_ONLY:" in result.stderr
    assert found["counts"]["succeeded"] + found["counts"]["failed"] == count, result.stdout
    # It connects again, unless only the very last ACK is lost.
    assert found["counts"]["failed"] <= 2
    assert all(run["reached"] for run in found["runs"] if "SEND_ONLY" in run["point"])


@pytest.mark.slow
def test_repeat_keeps_the_time_limit(spare_lab, tmp_path):
    result = sweep(spare_lab, tmp_path, "--json", "--points", 1, "--timeout", "2m")
    run, = json.loads(result.stdout)["runs"]
    assert "--timeout=120" in shlex.split(run["repeat"])


@pytest.mark.parametrize("repeats", [pytest.param(1, marks=pytest.mark.slow),
                                     pytest.param(10, marks=pytest.mark.release)])
@pytest.mark.parametrize("bug, detail", [("hung", "on node2 still ran"),
                                         ("crashed", "on node2 died of SIGSEGV"),
                                         ("leaked", "on node2 left 1 PD")])
def test_planted_bug_is_found_and_repeats(spare_lab, tmp_path, bug, detail, repeats):
    result = sweep(spare_lab, tmp_path, "--points=4", "--junit", tmp_path / "j.xml", bug=bug)
    assert result.returncode == (bug != "leaked"), result.stderr
    report, = (part for part in result.stdout.split("\n\nnode") if "2:SEND_ONLY:1: " in part)
    assert detail in report and "RETRY_EXC_ERR" in report, report
    failure, = ElementTree.parse(tmp_path / "j.xml").iterfind(
        ".//testcase[@name='node2:SEND_ONLY:1']/failure")
    assert failure.get("type") == bug

    command = shlex.split(report.partition("To repeat it: ")[2].splitlines()[0])
    for _ in range(repeats):
        again = spare_lab.vhfi(*command[1:], check=False, timeout=300)
        assert again.returncode == result.returncode
        assert again.stdout.startswith(f"node2:SEND_ONLY:1: {bug}") and detail in again.stdout


@pytest.mark.slow
@pytest.mark.parametrize("words, phrase", [
    (["--", "sh", "-c", "echo broken; exit 3"], "exited with 3\n| broken"),
    (["--", "true"], "sent nothing on an RC or UC QP"),
    (["--timeout", 1, "--", "sleep", "infinity"], "did not end within 1 s")])
def test_command_that_cannot_be_swept(spare_lab, words, phrase):
    result = spare_lab.vhfi("sweep", "--nodes", 1, *words, check=False)
    assert (result.returncode, result.stdout) == (1, "") and phrase in result.stderr


@pytest.mark.parametrize("words, phrase", [
    (["--point", "node2:SEND_ONLY"], "is not a point"), (["--point=node3:SEND_ONLY:1"], "node3"),
    (["--points", 0], "is not a number"), (["--junit", "/nowhere/x.xml"], "cannot create")])
def test_bad_option_is_refused_before_the_boot(spare_lab, words, phrase):
    assert_one_line(spare_lab.vhfi("sweep", *words, "--", "true", check=False), phrase)


def test_a_point_may_be_typed_in_any_case():
    assert str(points.parse(" Node2 : send_only : 5 ")) == "node2:SEND_ONLY:5"


def test_points_are_sampled_by_the_seed_and_cover_each_kind():
    sent = {("node1", "WRITE_MIDDLE"): 10**9, ("node1", "WRITE_LAST"): 1, ("node2", "TID_ACK"): 3}
    chosen = points.choose(sent, 50, 1)
    assert chosen == points.choose(sent, 50, 1) != points.choose(sent, 50, 2)
    assert len(set(chosen)) == 50 and {point[:2] for point in chosen} == sent.keys()
    del sent["node1", "WRITE_MIDDLE"]
    assert list(map(str, points.choose(sent, 50, 1))) == [
        "node1:WRITE_LAST:1", "node2:TID_ACK:1", "node2:TID_ACK:2", "node2:TID_ACK:3"]
