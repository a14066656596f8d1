# SPDX-License-Identifier: GPL-2.0
"""`vhfi trace`: recording, the common clock, filters and exports."""

import json
import signal
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from harness.host import TRACING
from harness.lab import Lab, wait_until
from harness.rig import LONG_TIMEOUT, SEGMENT
from harness.svg import labels
from harness.verbs import MTU
from harness.work import read, send, write
from vhfilab.tracing import store
from vhfilab.tracing.clock import HOST, Clock
from vhfilab.tracing.event import Event
from vhfilab.tracing.reader import Reader
from vhfilab.tracing.rows import RowBuilder
from vhfilab.tracing.timeline import Timeline

# A version 1 recording whose text needs escaping
VERSION_1 = """\
{"format": "vhfi-trace", "version": 1, "nodes": ["node1", "node2"]}
{"time": 1500, "node": "node2", "cpu": 0, "task": "<idle>-0", "name": "vhfi_wc_send_err", \
"text": "[vhfi_0] qpn 0x2 cq.id=1 cid=7 status <a>&\\"\\u0001"}
"""


@contextmanager
def recording(lab, *options):
    """Records while the block runs."""
    process = lab.popen("trace", *options, "--", "sh", "-c", "echo started; read line; exit 3")
    assert process.stdout.readline() == "started\n", process.stderr.read()
    result = SimpleNamespace()
    yield result
    result.stdout, result.stderr = process.communicate("\n")
    assert process.returncode == 3, result.stderr


def instances(node):
    return [name for name in node.run("ls", f"{TRACING}/instances").stdout.split()
            if name.startswith("vhfi-record")]


def record_a_loss(request, lab, session_rig, tmp_path_factory, **parameters):
    """Record a READ of three segments that loses a packet, among other requests."""
    path = tmp_path_factory.mktemp("trace") / "lossy.trace"
    with session_rig.scenario(request.session):
        session_rig.set_parameters(tid_segment_size=SEGMENT, **parameters)
        a, b = session_rig.pair()
        other, _ = session_rig.pair(psn=0x700)
        with recording(lab, "-o", path) as result:
            a.run(send())
            b.fault("drop", "TID_READ_RESP", at=70, count=1)
            a.post(read(3 * SEGMENT), write(MTU))
            other.run(send())
            a.finish()
            for _ in range(20):
                b.run(write())
        assert (result.stdout, result.stderr) == ("", "")
    events = store.load(path)[1]
    start, = (event for event in events if event.name == "vhfi_tid_read_start")
    return SimpleNamespace(path=path, events=events, a=a, other=other,
                           request=["--cid", f"node1:{start.get('cid')}"])


@pytest.fixture(scope="module")
def lossy(request, lab, session_rig, tmp_path_factory):
    return record_a_loss(request, lab, session_rig, tmp_path_factory)


@pytest.fixture(scope="module")
def gone_back(request, lab, session_rig, tmp_path_factory):
    return record_a_loss(request, lab, session_rig, tmp_path_factory, selective_repeat=0)


def shown(lab, path, *options):
    output = path.with_name("shown.trace")
    lab.vhfi("trace", "--input", path, "-o", output, *options)
    return store.load(output)[1]


def test_no_packet_is_received_before_it_is_sent(lossy):
    times = [event.time for event in lossy.events]
    assert times == sorted(times) and times[0] == 0
    on_the_way = Counter()
    arrivals = 0
    for event in lossy.events:
        key = event.get("slid"), event.get("dest_qpn"), event.fields.get("op")
        if event.name == "vhfi_output_ibhdr":
            on_the_way.update((*key, event.get("bth_psn") + n) for n in range(event.get("packets")))
        elif event.name == "vhfi_input_ibhdr":
            assert on_the_way[*key, event.get("bth_psn")] > 0, event
            on_the_way[*key, event.get("bth_psn")] -= 1
            arrivals += 1
    assert arrivals > 50
    data = [event for event in lossy.events
            if event.name.endswith("_ibhdr") and event.op == "TID_READ_RESP"]
    repeat = next(event for event in data if event.name == "vhfi_output_ibhdr" and event.offset)
    behind = [event.time for event in data
              if event.name == "vhfi_input_ibhdr" and event.bth_psn > repeat.bth_psn]
    assert min(behind) > repeat.time


def test_clock_takes_the_middle_of_its_bounds_and_refuses_contradictions():
    clock = Clock(["a", "b", "c"])
    for node, offset in ("a", 0), ("b", 5000), ("c", -7000):
        clock.require(HOST, node, offset - 500)
        clock.require(node, HOST, -offset - 500)
    assert clock.offsets() == dict(a=0, b=5000, c=-7000)
    clock.require("a", "b", 5700)
    clock.require("b", "a", -5800)
    clock.require("a", "b", 9000)
    assert clock.offsets()["b"] == 5750


@pytest.mark.parametrize("opcode", ["TID_READ_RESP", "TID_WRITE_DATA"])
@pytest.mark.parametrize("loss", ["reported", "silent", "none"])
def test_segment_ends_after_its_repeat_is_sent_unless_that_is_a_copy(monkeypatch, opcode, loss):
    def line(microseconds, name, psn, text, lids="slid 1 dlid 2", op=opcode):
        return (f"task-1 [000] {microseconds}: vhfi_{name}: [vhfi_0] qpn 0x2 {lids} op {op} "
                f"bth_psn {0x800 + psn} verbs_psn {psn} verbs_qp 0x2 {text}").encode()

    def recorder(name, lines):
        return SimpleNamespace(name=name, await_start=lambda: 1, now=lambda: "0",
                               stop=lambda: False, read=lambda: (lines, False))

    # The request is quick and the data slow, so these alone would put node1's events too late.
    request = dict(psn=0, text="packets 1", lids="slid 2 dlid 1", op="TID_READ_REQ")
    drops = dict(reported=[line(1000, "packet_drop", 7, "cause fault")], silent=[],
                 none=[line(1500, "packet_drop", 7, "cause tid_generation")])
    node1 = [line(10, "input_ibhdr", **request), line(190, "output_ibhdr", 0, "packets 32"),
             line(1190, "output_ibhdr", 7, "packets 1")]
    node2 = [line(0, "output_ibhdr", **request),
             *sorted([line(1200 if loss != "none" else 1100, "input_ibhdr", 31, "packets 1"),
                      *drops[loss]])]
    monkeypatch.setattr(Reader, "clock_bounds", lambda _: (-10**6, 10**6))
    events = Timeline([recorder("node1", node1), recorder("node2", node2)], {}).finish()
    order = [event.verbs_psn for event in events
             if event.op == opcode and event.name.endswith("_ibhdr")]
    assert order == ([0, 31, 7] if loss == "none" else [0, 7, 31])


def test_timeline_prints_every_event_of_both_nodes(lab, lossy):
    lines = lab.vhfi("trace", "-i", lossy.path).stdout.splitlines()
    assert [line.split(None, 3)[1:] for line in lines] == [
        [event.node, f"{event.name}:", event.text] for event in lossy.events]
    assert {event.node for event in lossy.events} == {"node1", "node2"}


def test_filters_choose_a_node_a_connection_or_a_request(lab, lossy):
    assert [event.text for event in shown(lab, lossy.path, "--node", " Node 2")] == [
        event.text for event in lossy.events if event.node == "node2"]

    other = lossy.other
    for end in f"NODE1: {other.qpn:#X}", f"node2:{other.peer.qpn}":
        connection = shown(lab, lossy.path, "--qpn", end)
        assert {(event.node, event.get("qpn")) for event in connection} == {
            ("node1", other.qpn), ("node2", other.peer.qpn)}
        assert [event.fields["op"] for event in connection if "op" in event.fields] == [
            "SEND_ONLY", "SEND_ONLY", "ACKNOWLEDGE", "ACKNOWLEDGE"]

    request = shown(lab, lossy.path, *lossy.request)
    names = Counter(event.name.removeprefix("vhfi_") for event in request)
    assert [names[name] for name in ("post_send", "tid_read_map", "tid_read_resume", "rc_restart",
                                     "tid_read_finish", "wc_send")] == [1, 3, 0, 0, 3, 1]
    assert names["tid_read_accept"] == names["tid_read_request"] == 3
    assert names["tid_read_gap"] == names["tid_read_repeat"] == 1
    assert [event.get("a") for event in request if event.get("repeat")] == [1, 1]
    assert {(event.fields["op"], event.get("repeat"), event.get("selective_repeat"))
            for event in request if event.name.endswith("_ibhdr")} == {
        ("OPFN_REQUEST", None, 1), ("OPFN_REPLY", None, 1), ("TID_READ_REQ", None, None),
        ("TID_READ_REQ", 1, None), ("TID_READ_RESP", None, None)}


@pytest.mark.slow
def test_filter_follows_a_request_that_goes_back(lab, gone_back):
    request = shown(lab, gone_back.path, *gone_back.request)
    assert {event.get("selective_repeat") for event in request} == {None, 0}
    names = Counter(event.name.removeprefix("vhfi_") for event in request)
    assert [names[name] for name in ("post_send", "tid_read_map", "tid_read_gap", "rc_restart",
                                     "tid_read_finish", "wc_send")] == [1, 3, 1, 1, 3, 1]
    assert names["tid_read_accept"] == names["tid_read_request"] == 3
    assert names["rcv_error"] == names["tid_read_resume"] > 0
    assert {event.fields["op"] for event in request if "op" in event.fields} == {
        "OPFN_REQUEST", "OPFN_REPLY", "TID_READ_REQ", "TID_READ_RESP"}


def assert_repeats_alone(texts, ask, data, lost):
    assert [text for text in texts if "(lost" in text] == [f"{data}  psn {lost:#x} (lost: fault)"]
    assert [text for text in texts if "(re" in text] == [
        f"{ask}  psn {lost:#x} (repeat 1 packet)", f"{data}  psn {lost:#x} (retry)"]
    assert not [text for text in texts if "×" in text and "(" in text or "retry from" in text]


def test_diagram_shows_that_only_the_lost_packet_is_repeated(lab, lossy, tmp_path):
    lab.vhfi("trace", "-i", lossy.path, *lossy.request, "--svg", tmp_path / "read.svg")
    texts = labels(tmp_path / "read.svg")
    assert {"node1", "node2", "seg 1", "seg 2", "seg 3"} <= set(texts)
    assert_repeats_alone(texts, "TID_READ_REQ", "TID_READ_RESP", lossy.a.psn + 70)


@pytest.mark.slow
def test_repeat_is_drawn_in_a_write_whose_segment_spans_two_generations(lab, rig, tmp_path):
    path, svg = tmp_path / "write.trace", tmp_path / "write.svg"
    # The 43rd segment of 48 packets runs from the flow's packet 2016 to 2063.
    a, b = rig.tid_pair(48 * MTU, timeout=LONG_TIMEOUT)
    a.fault("drop", "TID_WRITE_DATA", at=2050, count=1)
    with recording(lab, "-o", path):
        a.run(write(44 * 48 * MTU))
    cid, = (event.cid for event in store.load(path)[1] if event.name == "vhfi_post_send")
    request = shown(lab, path, "--cid", f"node1:{cid}")
    assert [next(event.seq for event in request if event.name == f"vhfi_tid_write_{stage}")
            for stage in ("gap", "repeat")] == [2, 2]
    lab.vhfi("trace", "-i", path, "--svg", svg)
    assert_repeats_alone(labels(svg), "TID_WRITE_RESP", "TID_WRITE_DATA", a.psn + 2050)


def test_diagram_discards_a_probes_copy_and_not_the_first():
    def event(node, name, text):
        return Event(0, node, 0, "", name, f"qpn 0x2 slid 1 dlid 2 op TID_READ_RESP {text}")

    events = [*(event("node1", "vhfi_output_ibhdr", f"verbs_qp 0x2 verbs_psn {psn} packets {count}")
                for psn, count in [(0, 4), (3, 1)]),
              event("node2", "vhfi_input_ibhdr", "verbs_psn 3"),
              event("node2", "vhfi_packet_drop", "psn 3 cause tid_generation")]
    assert [(row.text, row.remark) for row in RowBuilder(events).rows()] == [
        ("4 × TID_READ_RESP  psn 0x0–0x3", ""),
        ("TID_READ_RESP  psn 0x3", "discarded: tid_generation")]


@pytest.mark.slow
def test_diagram_marks_segments_the_lost_packet_and_the_retry(lab, gone_back, tmp_path):
    lab.vhfi("trace", "-i", gone_back.path, *gone_back.request, "--svg", tmp_path / "read.svg")
    texts = labels(tmp_path / "read.svg")
    # A SEND has the first PSN.
    lost, end = gone_back.a.psn + 70, gone_back.a.psn + 1 + 2 * SEGMENT // MTU
    assert {"node1", "node2", "seg 1", "seg 2", "seg 3"} <= set(texts)
    assert [text for text in texts if "(lost" in text] == [
        f"TID_READ_RESP  psn {lost:#x} (lost: fault)"]
    assert [text for text in texts if "(retry)" in text][0] == (
        f"TID_READ_REQ  psn {lost:#x} (retry)")
    assert f"{end - lost} × TID_READ_RESP  psn {lost:#x}–{end - 1:#x} (retry)" in texts


@pytest.mark.slow
def test_tid_write_is_told_apart_from_its_neighbours_and_drawn(lab, rig, tmp_path):
    path, svg = tmp_path / "write.trace", tmp_path / "write.svg"
    rig.set_parameters(selective_repeat=0)
    a, b = rig.tid_pair()
    a.fault("drop", "TID_WRITE_DATA", at=134, count=1)
    with recording(lab, "-o", path):
        a.run(write(SEGMENT), write(2 * SEGMENT))
    first, second = (["--cid", f"node1:{event.get('cid')}"] for event in store.load(path)[1]
                     if event.name == "vhfi_post_send")
    for request, counts in (first, [1, 1, 1, 0, 0, 1]), (second, [1, 1, 2, 1, 1, 2]):
        names = Counter(event.name for event in shown(lab, path, *request))
        assert [names[f"vhfi_tid_write_{stage}"] for stage in (
            "start", "accept", "grant", "gap", "regrant", "finish")] == counts

    lab.vhfi("trace", "-i", path, *second, "--svg", svg, "--perfetto", tmp_path / "write.json")
    texts, lost = labels(svg), a.psn + 134
    assert {text for text in texts if text.startswith("seg ")} == {"seg 1", "seg 2"}
    assert [text for text in texts if "(lost" in text or "(retry" in text] == [
        f"TID_WRITE_DATA  psn {lost:#x} (lost: fault)", f"TID_WRITE_RESP  psn {lost:#x} (retry)",
        f"58 × TID_WRITE_DATA  psn {lost:#x}–{lost + 57:#x} (retry)"]
    records = json.loads((tmp_path / "write.json").read_text())["traceEvents"]
    ends = {it["ts"] for it in records if it["ph"] == "f"}
    assert {it["args"]["op"] for it in records if it["name"] == "vhfi_input_ibhdr"
            and it["ts"] in ends} == {"TID_WRITE_REQ", "TID_WRITE_RESP", "TID_WRITE_DATA",
                                      "TID_WRITE_DATA_LAST", "TID_ACK"}


def test_perfetto_export_has_events_requests_and_arrows(lab, lossy, tmp_path):
    lab.vhfi("trace", "-i", lossy.path, "--perfetto", tmp_path / "trace.json")
    records = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    phases = {phase: [it for it in records if it["ph"] == phase] for phase in "MXbesf"}
    nodes = {it["pid"]: it["args"]["name"] for it in phases["M"] if it["name"] == "process_name"}
    assert [(nodes[it["pid"]], it["name"], round(it["ts"] * 1000)) for it in phases["X"]] == [
        (event.node, event.name, event.time) for event in lossy.events]
    assert len(phases["b"]) == len(phases["e"]) == 24
    assert len(phases["s"]) > 50
    for start, end in zip(phases["s"], phases["f"], strict=True):
        assert start["id"] == end["id"] and start["pid"] != end["pid"] and start["ts"] < end["ts"]


@pytest.mark.slow
def test_live_timeline_shows_events_as_they_come(lab, rig):
    a, b = rig.pair()
    live = lab.popen("trace", "--preset", "Errors", "--events", "VHFI_TX / vhfi_wc_send")
    assert "recording" in live.stderr.readline()
    a.fault("drop", at=0, opcode="WRITE_FIRST", count=1)
    a.run(write(2 * MTU))
    seen = []
    while "node1 vhfi_wc_send:" not in seen:
        seen.append(" ".join(live.stdout.readline().split()[1:3]))
        assert seen[-1], live.stderr.read()
    assert {"node1 vhfi_packet_drop:", "node1 vhfi_rc_restart:"} <= set(seen)
    live.send_signal(signal.SIGINT)
    assert live.wait() == 0
    assert not instances(lab.node1) + instances(lab.node2)


@pytest.mark.slow
def test_lost_events_are_counted(lab, rig):
    a, b = rig.pair(depth=512)
    with recording(lab, "--events", "vhfi_post_send", "--buffer", 4) as result:
        a.run(*(write(0) for _ in range(500)))
    first, *posts = result.stdout.splitlines()
    lost = 500 - len(posts)
    assert first.endswith(f" node1 events_lost: count {lost}")
    assert result.stderr.startswith(f"vhfi: node1 lost {lost} events; ")


@pytest.mark.slow
def test_a_killed_recorder_leaves_nothing_in_the_guests(lab):
    live = lab.popen("trace", "--buffer", 64)
    assert "recording" in live.stderr.readline()
    assert instances(lab.node1)
    live.kill()
    wait_until(lambda: not instances(lab.node1) + instances(lab.node2), "the instances to go")


@pytest.mark.slow
def test_an_unknown_event_keeps_the_old_file(lab, tmp_path):
    (old := tmp_path / "old.trace").write_text(VERSION_1)
    result = lab.vhfi("trace", "--events", "vhfi_nosuch", "-o", old, "--", "true", check=False)
    assert result.returncode == 1
    assert result.stderr.startswith("vhfi: node1 has no event 'vhfi_nosuch'; ")
    assert old.read_text() == VERSION_1


def test_diagram_has_no_retried_datagram_and_no_sweep(tmp_path):
    def datagram(node, qpn):
        text = (f"[vhfi_0] qpn {qpn:#x} slid 65535 dlid 65535 op UD_SEND_ONLY dest_qpn {qpn:#x} "
                f"bth_psn {qpn:#x} packets 1")
        return json.dumps(dict(time=0, node=node, cpu=0, task="", name="vhfi_output_ibhdr",
                               text=text))

    def drawn(*options):
        Lab(tmp_path / "no lab").vhfi("trace", "-i", path, "--svg", tmp_path / "a.svg", *options)
        return [text for text in labels(tmp_path / "a.svg") if "UD_SEND" in text]

    events = [datagram(node, qpn) for qpn in (0, 1, 5) for node in ("node1", "node2")]
    (path := tmp_path / "a.trace").write_text("\n".join([VERSION_1.split("\n")[0], *events, ""]))
    assert drawn() == ["UD_SEND_ONLY  psn 0x5"] * 2
    assert drawn("--qpn", 1) == ["UD_SEND_ONLY  psn 0x1"] * 2


def test_version_1_opens_without_a_lab_and_its_text_is_escaped(tmp_path):
    (path := tmp_path / "old.trace").write_text(VERSION_1 + '{"time": 17')
    nowhere = Lab(tmp_path / "no lab")
    result = nowhere.vhfi("trace", "-i", path)
    assert result.stdout.startswith("  0.000001 node2 vhfi_wc_send_err: [vhfi_0] qpn 0x2 ")
    assert "cut short" in result.stderr
    nowhere.vhfi("trace", "-i", path, "--svg", tmp_path / "a.svg",
                 "--perfetto", tmp_path / "a.json")
    assert 'cid 7 fails: <a>&"' in ElementTree.parse(tmp_path / "a.svg").getroot().itertext()
    records = json.loads((tmp_path / "a.json").read_text())["traceEvents"]
    assert records[-1]["args"]["status"] == '<a>&"\1'


@pytest.mark.slow
@pytest.mark.parametrize("content, options, complaint", [
    ("", [], "is not a recording"),
    ("\0\xff[1]\n", [], "is not a recording"),
    (VERSION_1.replace('"version": 1', '"version": 2'), [], "has format version 2"),
    (VERSION_1.replace("1500", '"soon"'), [], "line 2 is damaged"),
    (VERSION_1, ["--node", "node3"], "there is no node 'node3'"),
    (VERSION_1, ["--qpn", "twelve"], "is not like 18"),
    (VERSION_1, ["--preset", "all"], "no preset 'all'"),
    (VERSION_1, ["--preset", "rc"], "--input records nothing"),
    (VERSION_1, ["--svg", "{path}"], "is named twice"),
    (VERSION_1, ["--svg", "{path}.d/a.svg"], "No such file or directory"),
], ids=lambda value: "" if not isinstance(value, str) or "\n" in value else value)
def test_bad_input_gets_one_line(tmp_path, content, options, complaint):
    (path := tmp_path / "in.trace").write_text(content)
    result = Lab(tmp_path / "no lab").vhfi(
        "trace", "-i", path, *(word.format(path=path) for word in options), check=False)
    assert result.returncode in (1, 2) and not result.stdout
    assert complaint in result.stderr and result.stderr.count("\n") == 1
    assert path.read_text() == content
