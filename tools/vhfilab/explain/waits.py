# SPDX-License-Identifier: GPL-2.0-only
"""What a program that has stopped making progress is probably waiting for."""

import re
import time
from contextlib import suppress
from typing import NamedTuple

from ..control.node import Node
from ..control.session import output_of
from ..errors import LabError
from ..lab.state import Lab
from .incident import Finding, Incident
from .records import Entry, Process, Records, collect

_STILL_SECONDS = 1
# x86-64's numbers for read, write (in which rdma_cm waits), readv, accept, recvfrom, recvmsg,
# wait4, futex, waitid and accept4; and for poll, select and epoll_wait with their variants
_OTHER_WAITS = {"0", "1", "19", "43", "45", "47", "61", "202", "247", "288"}
_POLLS = {"7", "23", "232", "270", "271", "281", "441"}
# A read of a completion event, which has 8 bytes. An asynchronous event has 16.
_CHANNEL_READ = re.compile(r"^0 \S+ \S+ 0x8 .*\n.* ib_uverbs_(comp_)?event_read", re.M)
_SHOW_THREADS = "for task in /proc/$0/task/*; do set -- $@ $task/syscall $task/stack; done; cat $@"


class _Threads(NamedTuple):
    """What the threads of a process are doing."""

    on_channel: bool  # one is in ibv_get_cq_event()
    in_poll: bool  # all are blocked, and one may be watching a channel
    elsewhere: bool  # all wait for a socket, a pipe, rdma_cm or a child


def find(lab: Lab, records: Records) -> list[Incident]:
    """This takes a second if any process looks stuck, to see whether it moves."""
    suspects = []
    for process in _programs(records):
        if _guess(process, _Threads(True, True, False)):
            with suppress(LabError):
                if found := _guess(process, _threads(lab.node(process.key[0]), process.pid)):
                    suspects.append((process, found))
    if not suspects:
        return []
    time.sleep(max(records.now + _STILL_SECONDS - time.monotonic(), 0))
    later = collect([adapter for node in {process.key[0] for process, _ in suspects}
                     for adapter in lab.adapters(node)])
    return [Incident("waiting", Entry(process.node, dict(subject.fields, pid=str(process.pid)),
                                      records.now, records.now),
                     headline=f"{process} has stopped making progress", finding=finding)
            for process, (subject, finding) in suspects
            if _progress(records, process) == _progress(later, process)]


def _programs(records: Records) -> list[Process]:
    """Return each running program with the QPs and CQs of all its contexts, by adapter."""
    merged: dict[tuple[str, int], Process] = {}
    for process in records.processes:
        if process.pid and process.entry["open"]:
            whole = merged.setdefault((process.node, process.pid), Process(process.entry))
            whole.qps += process.qps
            whole.cqs += process.cqs
    return list(merged.values())


def _progress(records: Records, process: Process) -> object:
    """A program that waits at one adapter may be at work on another."""
    return {each.node: [entry.fields for entry in each.qps + each.cqs]
            for each in _programs(records) if each.key == process.key}


def _threads(node: Node, pid: int) -> _Threads:
    text = output_of(node, "sh", "-c", _SHOW_THREADS, str(pid))
    # A line of a stack begins with a bracket.
    calls = {line.split()[0] for line in text.splitlines() if not line.startswith("[")}
    on_channel = bool(_CHANNEL_READ.search(text))
    return _Threads(on_channel, bool(calls & _POLLS) and calls <= _POLLS | _OTHER_WAITS,
                    calls <= _OTHER_WAITS and not on_channel)


def _guess(process: Process, threads: _Threads) -> tuple[Entry, Finding] | None:
    if threads.elsewhere:
        return None
    return _unsignaled(process) or _missing_event(process, threads) or _unpolled(process)


def _unsignaled(process: Process) -> tuple[Entry, Finding] | None:
    # UCX, for one, signals few requests on purpose.
    if any(qp["signaled"] for qp in process.qps):
        return None
    empty = {cq["cq_id"] for cq in process.cqs if not cq["unpolled"]}
    for qp in process.qps:
        if qp["posted"] and not qp["outstanding"] and qp["send_cq"] in empty:
            return qp, Finding(
                "unsignaled",
                f"It probably waits for a completion from QP {qp.word('qpn')}. That has finished "
                f"{_count(qp['posted'], 'request')}, but none was signalled.",
                "Set IBV_SEND_SIGNALED in send_flags, or create the QP with sq_sig_all.")
    return None


def _missing_event(process: Process, threads: _Threads) -> tuple[Entry, Finding] | None:
    cqs = sorted((cq for cq in process.cqs if cq["channel"]), key=lambda cq: -cq["unpolled"])
    if not cqs:
        return None
    cq = cqs[0]
    # poll() may be for anything else, unless there is a completion that the program has missed.
    if not (threads.on_channel or threads.in_poll if cq["unpolled"]
            else threads.on_channel and all(each.word("armed") == "no" for each in cqs)):
        return None
    waits = (f"It probably waits for an event from CQ {cq['cq_id']}, which holds "
             f"{_count(cq['unpolled'], 'completion')}")
    if cq.word("armed") == "next":
        return cq, Finding("armed_late", f"{waits} from before it was armed. Only a later one "
                           "gives an event.", "Poll the CQ empty after each ibv_req_notify_cq().")
    if cq.word("armed") == "solicited":
        return cq, Finding("not_solicited", f"{waits}, and is armed only for solicited ones.",
                           "Arm it with solicited_only 0, or send with IBV_SEND_SOLICITED.")
    if cq["events"]:
        return cq, Finding("not_rearmed", f"{waits}, and has not been armed since its last event.",
                           "Call ibv_req_notify_cq() again after each event, and then poll.")
    return cq, Finding("never_armed", f"{waits}, and was never armed.",
                       "Call ibv_req_notify_cq() before posting, and again after each event.")


def _unpolled(process: Process) -> tuple[Entry, Finding] | None:
    any_empty = not all(cq["unpolled"] for cq in process.cqs)
    for cq in process.cqs:
        # A program that has polled this CQ before may only be busy with something else.
        if cq["unpolled"] and not cq["polled"] and any_empty:
            users = [f"{queue}_cq of QP {qp.word('qpn')}" for qp in process.qps
                     for queue in ("send", "recv") if qp[f"{queue}_cq"] == cq["cq_id"]]
            return cq, Finding(
                "unpolled", f"It probably waits on another CQ, while CQ {cq['cq_id']} holds "
                f"{_count(cq['unpolled'], 'completion')} and has never been polled.",
                f"Poll that CQ{''.join(f', the {user}' for user in users[:1])}.")
    return None


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
