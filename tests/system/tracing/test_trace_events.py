# SPDX-License-Identifier: GPL-2.0
"""Every trace event: that it fires, prints as docs/tracing.md says, and decodes in trace-cmd."""

import errno
import re
from collections import defaultdict
from types import SimpleNamespace

import pytest

from harness.host import TRACING
from harness.lab import TOP
from harness.rig import SEGMENT
from harness.teardown import abandon_a_tid_write
from harness.verbs import KIB, MIB, MTU
from harness.verbs_shell import refused
from harness.window import Window
from harness.work import compare_swap, local_inv, read, send, write

pytestmark = [pytest.mark.slow, pytest.mark.provider]

INSTANCE = "vhfi-test"
SYSTEMS = ["vhfi_tx", "vhfi_rc", "vhfi_tid", "vhfi_ibhdrs"]
MANUAL = (TOP / "docs" / "tracing.md").read_text()
EVENT_LINE = re.compile(r": (vhfi_\w+): +(.*)")
# No bare number may stand where a name should.
_NAME = r"(?!0x|\d+\b)[\w:.]+"
_BY_NAME = r"(?: \((?:[A-Za-z_]+\|?)*\))?"
FORMATS = {"hex": r" 0x[0-9a-f]+" + _BY_NAME, "decimal": r" \d+", "=decimal": r"=\d+",
           "name": f" {_NAME}", "=name": rf"={_NAME} \(\d+\)", "names": _BY_NAME}


def documented_events():
    """Return the system and fields of each event in the manual."""
    return {name: (section.partition("`")[0], ["qpn", *fields.split()])
            for section in MANUAL.split("\n### `")[1:]
            for name, fields in re.findall(r"^\| `(vhfi_\w+)` \| `(.*?)` \|", section, re.M)}


def documented_fields():
    """Return (name, format) for each field in the manual."""
    rows = re.findall(r"^\| (`.*?) \| (\S+) \|", MANUAL.partition("\n## Fields\n")[2], re.M)
    return [(name.strip("`"), form) for names, form in rows for name in names.split(", ")]


def fields_in(text):
    """Fails unless the whole text is documented fields, each in its format."""
    formats, names = dict(documented_fields()), []
    rest = text.removeprefix("[vhfi_0]").replace(" kdeth ", " ")
    while rest:
        names.append(re.match(r" ([\w.-]+)", rest)[1])
        value = re.match(rf" {names[-1]}{FORMATS[formats[names[-1]]]}(?= |$)", rest)
        assert value, f"{names[-1]} in {text}"
        rest = rest[value.end():]
    return names


def provoke_every_event(rig):
    """Both ends are on node1, so that one node's trace has them all."""
    a, b = rig.tid_pair(loopback=True)
    for opcode, sender, work in ("TID_READ_RESP", b, read), ("TID_WRITE_DATA", a, write):
        sender.fault("drop", opcode, nth=1)
        a.run(work(SEGMENT))

    # Going back and sync points have events of their own.
    rig.set_parameters(selective_repeat=0)
    a, b = rig.tid_pair(loopback=True)
    for work in send(imm=1), write(), compare_swap(), read(KIB):
        a.run(work)
    b.run(local_inv(Window(b.host, 2).open(b, b.host.buffer(64))))
    a.run(send(invalidate=Window(b.host, 2).open(b, b.host.buffer(64)).rkey))
    for opcode, sender, work in [("WRITE_MIDDLE", a, write(3 * MTU)),
                                 ("TID_READ_RESP", b, read(8 * MIB + SEGMENT)),
                                 ("TID_WRITE_DATA", a, write(8 * MIB + SEGMENT))]:
        sender.fault("drop", opcode, nth=1)
        a.run(work)
    rig.pair(loopback=True, kind="UD", grh=True)[0].run(send())

    with refused(errno.EINVAL):
        a.modify("INIT")
    b.receive(8)
    b.receive(8)
    a.post(send(64), send(64), receives=False)
    a.fail("REM_INV_REQ_ERR", "WR_FLUSH_ERR")
    b.next_receive("LOC_LEN_ERR")
    b.next_receive("WR_FLUSH_ERR")
    rig.barrier()
    rig.node1.events()
    abandon_a_tid_write(rig, loopback=True)

    # More QPs than flows
    readers = [rig.pair(loopback=True)[0] for _ in range(33)]
    rig.fault(rig.node1, "hold", dir="tx", opcode="TID_READ_REQ")
    for reader in readers:
        reader.post(read(16 * KIB))
    rig.barrier()
    writer, _ = rig.pair(loopback=True)
    writer.post(write(64 * KIB))
    rig.node1.await_counter("rnr_naks_received", 1)
    rig.clear_faults()
    for qp in writer, *readers:
        qp.finish()


@pytest.fixture(scope="module")
def traced(request, lab, session_rig):
    node, instance = lab.node1, f"{TRACING}/instances/{INSTANCE}"
    node.run("trace-cmd", "start", "-B", INSTANCE, *(f"-e{system}" for system in SYSTEMS))
    try:
        with session_rig.scenario(request.session):
            session_rig.node1.start_trace(*SYSTEMS)
            provoke_every_event(session_rig)
            session_rig.barrier()
            node.run("trace-cmd", "stop", "-B", INSTANCE)
            pipe = session_rig.node1.get(f"{TRACING}/trace_pipe")
        report = node.sh(f"""cd /tmp
            trace-cmd extract -B {INSTANCE} --compression none -o events.dat >/dev/null 2>&1
            trace-cmd report events.dat
            rm events.dat""")
    finally:
        node.sh(f"[ ! -d {instance} ] || rmdir {instance}")
    formats = node.sh(f"cd {TRACING}/events; grep -H field: vhfi*/*/format").stdout
    return SimpleNamespace(pipe=EVENT_LINE.findall(pipe), report=report, fields=re.findall(
        r"(\w+)/(\w+)/format:\s*field:(.*) (\w+);", formats))


def test_the_manual_lists_the_events_of_the_module(traced):
    assert {(system, name) for system, name, _, _ in traced.fields} == {
        (system, name) for name, (system, _) in documented_events().items()}


def test_every_event_fires(traced):
    assert {name for name, _ in traced.pipe} == {name for _, name, _, _ in traced.fields}


def test_each_event_prints_its_documented_fields(traced):
    events = documented_events()
    for name, text in set(traced.pipe):
        wanted, found = events[name][1], fields_in(text)
        assert len(found) == len(set(found)), text
        if wanted[-1] == "...":
            wanted, found = wanted[:-1], found[:len(wanted) - 1]
        assert found == wanted, name


def test_trace_cmd_prints_what_trace_pipe_does(traced):
    assert not re.search("FAILED|CANT FIND|vhfi", traced.report.stderr)
    # An event goes into one buffer and then the other, and an interrupt's events can come between.
    assert sorted(EVENT_LINE.findall(traced.report.stdout)) == sorted(traced.pipe)


def test_a_field_name_has_one_meaning_and_one_type(traced):
    names = [name for name, _ in documented_fields()]
    assert len(names) == len(set(names))
    types = defaultdict(set)
    for _, _, kind, name in traced.fields:
        types[name].add(kind)
    assert not {name: kinds for name, kinds in types.items() if len(kinds) > 1}
