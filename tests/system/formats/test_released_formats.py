# SPDX-License-Identifier: GPL-2.0-only
"""Files that a release wrote still open whole. The samples beside this file never change.

The capture and the recording are of one `ib_read_bw -s 16384 -n 5 -t 1`, with a snap length of
128, in which a fault rule dropped the second response.
"""

import json
from pathlib import Path

from harness.dissector import dissect
from harness.lab import Lab
from harness.svg import labels
from vhfilab.bench import report
from vhfilab.bench.figures import Figure, Row
from vhfilab.bench.plan import SHORT
from vhfilab.lab import state

CAPTURE, RECORDING, RESULTS = map(Path(__file__).with_name, [
    "capture-v1.pcap", "recording-v1.trace", "bench-v1.json"])
FIRST_PSN = 0xc559a2
PCAP_HEADER_SIZE = 24


def test_capture_version_1_decodes():
    expected = [("OPFN_REQUEST", 0), ("OPFN_REPLY", 0)]
    for first, end in (0, 4), (1, 4), (4, 8), (8, 12), (12, 16), (16, 20):
        expected += [("TID_READ_REQ", first), *(("TID_READ_RESP", at) for at in range(first, end))]
    rows = dissect(CAPTURE, "psn", "payload_length")
    assert [(row["info"].split()[0], row["psn"] - FIRST_PSN) for row in rows] == expected
    assert {row["payload_length"] for row in rows if "TID_READ_RESP" in row["info"]} == {4096}


def test_new_capture_has_the_header_of_version_1(lab):
    with open(state.Lab(lab.directory).settings().capture, "rb") as capture:
        assert capture.read(PCAP_HEADER_SIZE) == CAPTURE.read_bytes()[:PCAP_HEADER_SIZE]


def test_recording_version_1_is_printed_filtered_and_exported(tmp_path):
    _, *events = map(json.loads, RECORDING.read_text().splitlines())
    nowhere = Lab(tmp_path / "no lab")
    result = nowhere.vhfi("trace", "-i", RECORDING)
    assert not result.stderr
    assert [line.split(None, 3)[1:] for line in result.stdout.splitlines()] == [
        [event["node"], f"{event['name']}:", event["text"]] for event in events]

    nowhere.vhfi("trace", "-i", RECORDING, "--perfetto", tmp_path / "all.json")
    records = json.loads((tmp_path / "all.json").read_text())["traceEvents"]
    assert [(it["name"], round(it["ts"] * 1000)) for it in records if it["ph"] == "X"] == [
        (event["name"], event["time"]) for event in events]

    nowhere.vhfi("trace", "-i", RECORDING, "--cid", "node2:1", "--svg", tmp_path / "first.svg")
    assert [text for text in labels(tmp_path / "first.svg") if "TID_READ_REQ" in text] == [
        f"TID_READ_REQ  psn {FIRST_PSN:#x}", f"TID_READ_REQ  psn {FIRST_PSN + 1:#x} (retry)"]


def assert_keeps(new, old):
    """Check that every value of `old` is in its place in `new`, which may have more keys."""
    if isinstance(old, dict):
        for key in old:
            assert_keeps(new[key], old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_keeps(*pair)
    else:
        assert new == old


def test_benchmark_version_1_is_still_what_its_measurements_give():
    """Only users' programs read these results, so the writer must keep each key and meaning."""
    old = json.loads(RESULTS.read_text())
    (row,) = old["rows"]
    figures = {it["name"]: Figure(it["name"], it["unit"], it["samples"], it["failures"], details={
        key: it[key] for key in ("command", "tid_share", "tried") if key in it})
        for it in row["figures"]}
    for it in row["figures"]:
        figures[it["name"]].baseline = figures.get(it["baseline"])
    plan = SHORT._replace(**{key: old["method"][key] for key in SHORT._fields
                             if key in old["method"]})
    new = json.loads(report.as_json(report.Host(**old["host"]), plan,
                                    {row["name"]: Row(row["title"], list(figures.values()))}))
    assert_keeps(new, {**old, "date": new["date"]})
