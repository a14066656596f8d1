# SPDX-License-Identifier: GPL-2.0-only
"""vhfi bench: the form and consistency of its results, and never a speed."""

import json
import re
import statistics
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from harness.lab import TOP, Lab
from harness.svg import SVG
from vhfilab.bench import host, memory, mpi, plot, report, stock, suite
from vhfilab.bench.contenders import Packets
from vhfilab.bench.figures import Figure, Row, Trial, interleave
from vhfilab.bench.plan import SHORT, Pace
from vhfilab.errors import LabError, Timeout


@pytest.fixture
def vhfi(tmp_path):
    """Runs the command, and checks afterwards that it left no temporary files."""
    lab = Lab(tmp_path / "unused")
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    lab.environment["TMPDIR"] = str(temporary)
    yield lab.vhfi
    assert not list(temporary.iterdir()) and not lab.directory.exists()


def test_table_and_json_tell_the_same(vhfi, tmp_path, built):
    output = tmp_path / "new" / "results"
    printed = vhfi("bench", "--short", "--rounds", 1, "--only", " Send-64K,", "--json",
                   "--output", output, timeout=600).stdout
    results = json.loads(printed)
    assert (results["format"], results["version"]) == ("vhfi-bench", 1)
    assert results["method"]["rounds"] == 1 and results["host"]["cores"] >= 1
    assert json.loads((output / "bench.json").read_text())["rows"] == results["rows"]

    [row] = results["rows"]
    ours, theirs, copy = row["figures"]
    assert row["name"] == "send-64k"
    assert [it["name"] for it in row["figures"]] == ["vhfi", "Soft-RoCE", "host memcpy"]
    assert "ib_send_bw -d vhfi_0 -s 65536 " in ours["command"]
    assert "ib_send_bw -d rxe0 -s 65536 " in theirs["command"]
    assert len(theirs["tried"]) == SHORT.candidates
    assert ours["ratio"] == ours["median"] / theirs["median"]

    table = (output / "bench.txt").read_text()
    assert f" {report.number(ours['ratio'])} x Soft-RoCE" in table
    for figure in ours, theirs, copy:
        assert figure["samples"] == [figure["median"]] and figure["median"] > 0
        assert re.search(rf"  {figure['name']} +{report.number(figure['median'])} MiB/s", table)


@pytest.mark.slow
def test_small_sends_lossy_writes_and_mpi_run_on_both_devices(built):
    plan = SHORT._replace(rounds=1, seconds=0.1, candidates=1, distro="debian13")
    programs = {"send-rate": "ib_send_bw -d {} -s 64 ", "loss-write": "ib_write_bw -d {} ",
                "mpi-pingpong": "UCX_NET_DEVICES={}:1", "mpi-allreduce": "UCX_NET_DEVICES={}:1"}
    rows = {name: {it.name: it for it in row.figures}
            for name, row in suite.measure(plan, list(programs))}
    for name, program in programs.items():
        assert {it.name: it.failures for it in rows[name].values() if it.failures} == {}
        ours, theirs = rows[name]["vhfi"], rows[name]["Soft-RoCE"]
        assert program.format("vhfi_0") in ours.details["command"]
        assert program.format("rxe0") in theirs.details["command"]
        assert ours.baseline is theirs and ours.ratio > 0 and theirs.details["tried"]

    assert rows["send-rate"]["vhfi"].unit == "messages/s"
    # The end that only acknowledges would count fewer packets than the data needs.
    for contender in "vhfi", "vhfi, TID off", "Soft-RoCE":
        assert rows["loss-write"][f"{contender}: packets sent"].median >= 1
    assert rows["mpi-allreduce"]["vhfi"].details["tid_share"] > 0


@pytest.mark.parametrize("output, sent, failures", [
    ("timed 0.5 10 0.125 2\n", 522, []),
    ("timed 0.5 10 0.125 2\n", 521, ["the messages did not go through vhfi_0"]),
    ("", 522, ["the MPI job printed no result"])])
def test_mpi_counts_only_if_the_device_carried_it(monkeypatch, output, sent, failures):
    counts = iter([1000, 1000, 9999, 1000 + sent])
    contender = SimpleNamespace(name="vhfi", device="vhfi_0", prepare=lambda lab: None,
                                packets=lambda node: Packets(next(counts), 0))
    lab = SimpleNamespace(nodes=lambda: [SimpleNamespace(name=f"node{n}") for n in (1, 2)])
    monkeypatch.setattr(mpi, "host_output", lambda *argv, lab, timeout: output)
    monkeypatch.setattr(mpi, "tid_bytes", lambda lab: 0)
    trip, reduction = interleave([mpi._trial(lab, contender, 1)], 1)
    assert trip.failures == reduction.failures == failures
    assert trip.samples + reduction.samples == ([] if failures else [250000, 125000])


def test_the_short_benchmark_keeps_its_rows():
    assert suite.SHORT_NAMES == [
        "read-1m", "write-1m", "read-64k", "send-64k", "rate", "latency", "sizes"]


@pytest.mark.parametrize("options, status, complaint", [
    (["--only", "read-1m,raed"], 2, "no row 'raed'; choose from read-1m, "),
    (["--only", " , "], 2, "no row ''"),
    (["--rounds", "0"], 2, "'0' is not a number from 1 to 100"),
    (["--rounds", "101"], 2, "'101' is not a number from 1 to 100"),
    (["--rounds", "many"], 2, "'many' is not a number"),
    (["--output", ""], 2, "the path is empty"),
    (["--output", __file__], 1, "Not a directory"),
    (["--", "ib_read_bw"], 2, "bench takes no command"),
])
def test_a_bad_option_is_refused_before_anything_boots(vhfi, options, status, complaint):
    result = vhfi("bench", *options, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    [line] = result.stderr.splitlines()
    assert complaint in line


def test_every_row_is_documented():
    manual = (TOP / "docs" / "performance.md").read_text()
    rows = manual.partition("## Rows")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `([\w-]+)` \|", rows, re.M) == suite.NAMES


def trial(name, outcomes, order):
    outcomes = iter(outcomes)

    def run():
        order.append(name)
        if isinstance(outcome := next(outcomes), Exception):
            raise outcome
        return [outcome]

    return Trial([Figure(name, "MiB/s")], run)


def test_runs_take_turns_and_a_failed_one_is_never_a_number():
    order, stuck = [], Timeout("stuck")
    figures = interleave([trial("a", [30, 10, 14], order), trial("b", [2, stuck, 6], order),
                          trial("c", [stuck] * 3, order)], 3)
    assert "".join(order) == "abcbcacab"
    figures[0].baseline, figures[1].baseline = figures[1], figures[2]
    row = Row("title", figures)
    assert row.failed()
    assert [" ".join(line.split()) for line in report.table("name", row).splitlines()] == [
        "name: title",
        "a 14.0 MiB/s 10.0 to 30.0 3 3.50 x b",
        "b 4.00 MiB/s 2.00 to 6.00 2", "1 of 3 runs failed: stuck",
        "c failed", "3 of 3 runs failed: stuck"]
    _, some, none = json.loads(
        report.as_json(report.Host.this(), SHORT, {"name": row}))["rows"][0]["figures"]
    assert (some["ratio"], none["median"], none["failures"]) == (None, None, ["stuck"] * 3)


def test_a_program_that_fails_or_hangs_is_a_failure():
    with pytest.raises(LabError, match="exit status 3: no such device"):
        host.host_output("sh", "-c", "echo 1; echo no such device >&2; exit 3", timeout=60)
    with pytest.raises(Timeout, match="stuck"):
        host.host_output("sleep", "inf", timeout=0.05)


def test_perftest_reports_are_read_at_their_best_precision():
    def parse(tool, size, line):
        return stock.Test(tool, size).parse(f" #bytes  #iterations\n {size}  {line}\n-----\n")

    assert parse("ib_read_bw", 1 << 20, "16  0.00  8.49  \t 0.000008") == (16, 8.49, None)
    assert parse("ib_read_bw", 64, "3000  0.00  0.09  \t 0.001555") == (3000, 1555, None)
    assert parse("ib_read_lat", 2, "300  90.5  900.1  125.00 \t 200.00 \t 1 2 3") == (
        300, 5000, 125)
    with pytest.raises(stock.CalibrationFailed):
        parse("ib_read_bw", 64, "3000  0.00  0.00  \t 0.000000")
    with pytest.raises(stock.CalibrationFailed):
        parse("ib_read_lat", 2, "300  inf  inf  inf  inf  -nan  inf  inf")
    with pytest.raises(LabError, match="no result"):
        parse("ib_read_bw", 64, "")


@pytest.mark.parametrize("rate, counts", [
    (120, [100, 120]), (5000, [100, 5000, 5000]), (1, [100, 5]), (1e9, [100, 9999, 9999])])
def test_runs_are_sized_by_time(rate, counts):
    asked = []
    pace = Pace(seconds=1, guessed_rate=100, least=5, most=9999)
    for _ in range(2):
        assert pace.run(lambda count: (asked.append(count) or rate, count)) == asked[-1]
    assert asked == counts


def test_pages_that_a_cpu_keeps_count_as_free():
    def snapshot(free, kept):
        fields = {"MemTotal": 1000, "MemFree": free, "Buffers": 1, "Cached": 2, "AnonPages": 3,
                  "PageTables": 4, "SReclaimable": 10}
        return "".join(f"{name}:  {kib} kB\n" for name, kib in fields.items()) + (
            f"    cpu: 0\n              count: {kept}\n")

    assert memory.kernel_use(snapshot(900, 0)) == memory.kernel_use(snapshot(860, 10)) == 80


def test_the_plot_has_a_point_for_each_median_and_none_for_a_failure():
    samples = {("fast", 4096): [10, 100, 200], ("fast", 65536): [1000],
               ("slow", 4096): [10], ("slow", 65536): []}
    figures = [Figure("", "MiB/s", values, details={"series": series, "bytes": size})
               for (series, size), values in samples.items()]
    root = ElementTree.fromstring(plot.svg(Row("title", figures), "<a & b>"))
    texts = {text.text: text for text in root.iter(f"{SVG}text")}
    assert {"fast", "slow", "4 KiB", "64 KiB"} <= texts.keys()
    assert any(text.startswith("<a & b>") for text in texts)
    heights = [float(dot.get("cy")) for dot in root.iter(f"{SVG}circle")]
    labels = [texts[f"{statistics.median(values):,}"] for values in samples.values() if values]
    assert heights == pytest.approx([float(label.get("y")) for label in labels], abs=5)
    assert plot.svg(Row("title", figures[-1:]), "") is None
