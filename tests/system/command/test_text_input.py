# SPDX-License-Identifier: GPL-2.0-only
"""Files and values as users save and type them. No guest boots."""

import pytest

from harness.lab import Lab, assert_one_line
from vhfilab.cli import arguments
from vhfilab.lab import options

HEADER = '{"format": "vhfi-trace", "version": 1, "nodes": ["node1", "node10"]}'
EVENT = ('{"time": 1500, "node": "node10", "cpu": 0, "task": "a-1", "name": "vhfi_wc_send", '
         '"text": "[vhfi_0] qpn 0xa cq.id=1 cid=7"}')
PRINTED = "  0.000001 node10 vhfi_wc_send: [vhfi_0] qpn 0xa cq.id=1 cid=7\n"


@pytest.fixture
def replay(tmp_path):
    def run(text, *options, encoding="utf-8"):
        (path := tmp_path / "in.trace").write_bytes(text.encode(encoding))
        return Lab(tmp_path / "no lab").vhfi("trace", "-i", path, *options, check=False)
    return run


@pytest.mark.parametrize("form", [
    "{0}\n{1}\n{1}\n\n", "{0}\n\n{1}\n \t\n{1}", "\n{0}\n{1}\n{1}\n",
    "\ufeff\r\n{0}\r\n{1}\r\n{1}\r\n\r\n", "{0}\r{1}\r{1}\r"])
def test_recording_opens_whole_however_it_was_saved(replay, form):
    result = replay(form.format(HEADER, EVENT))
    assert (result.returncode, result.stdout, result.stderr) == (0, 2 * PRINTED, "")


def test_recording_cut_short_opens_after_an_editor_ended_its_line(replay):
    result = replay(f"{HEADER}\n{EVENT}\n{EVENT[:30]}\n\n")
    assert (result.returncode, result.stdout) == (0, PRINTED) and "cut short" in result.stderr


def test_damage_is_reported_with_the_line_number_that_an_editor_shows(replay):
    assert_one_line(replay(f"\n{HEADER}\n\n{EVENT[:30]}\n{EVENT}\n"), "line 4 is damaged")


def test_recording_in_another_encoding_is_told_so(replay):
    assert_one_line(replay(f"{HEADER}\n{EVENT}\n", encoding="utf-16"), "UTF-8")


@pytest.mark.slow
@pytest.mark.parametrize("option, good, bad", [
    ("--node", " Node 10\r", "node1 0"), ("--qpn", "NODE10 : 10\r", "1 0"),
    ("--qpn", " 0X0A", "0x0 a"), ("--qpn", "node 10:0xa", "node1 0:0xa")])
def test_filters_take_spaces_except_inside_a_number(replay, option, good, bad):
    assert replay(f"{HEADER}\n{EVENT}\n", option, good).stdout == PRINTED
    assert_one_line(replay(f"{HEADER}\n{EVENT}\n", option, bad), bad.partition(":")[0])


@pytest.mark.parametrize("option, value", [
    ("--memory", "1 0G"), ("--fault", "node1 0:drop"), ("--param", "node1 0:tid_rdma=0")])
def test_boot_options_refuse_a_space_inside_a_number(tmp_path, option, value):
    result = Lab(tmp_path).vhfi("up", "--dry-run", "--nodes", 10, option, value, check=False)
    assert_one_line(result, "1 0")


def test_boot_options_take_any_case_and_spacing():
    def settings(*words):
        return options.settings(arguments.parse(["up", *words]))

    assert (settings("--memory", " 2 GiB\r", "--param", "Node 2:\tTID-RDMA = 0\r", "--nodes", "3\r")
            == settings("--memory", "2048", "--param", "node2:tid_rdma=0", "--nodes", "3"))
