# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi qps`: each process's QPs and CQs."""

from typing import Any

from ..control.adapter import LAST_MANAGEMENT_QPN
from ..lab.state import Lab
from . import records
from .records import Entry, Records


def report(lab: Lab, name: str | None) -> dict[str, Any]:
    wanted = {adapter.name for adapter in lab.adapters(name)}
    # A peer's name and pid are known only to its own node, so all are read.
    known = records.collect(lab.adapters())
    processes = []
    for process in sorted(known.processes, key=lambda each: (known.lids[each.node], each.pid)):
        qps = [qp for qp in process.qps if qp["qpn"] > LAST_MANAGEMENT_QPN]
        if process.node in wanted and process.entry["open"] and (process.pid or qps):
            used = {qp[queue] for qp in qps for queue in ("send_cq", "recv_cq")}
            processes.append(dict(
                node=process.node, pid=process.pid, name=process.entry.word("name"),
                qps=[_qp(known, qp) for qp in qps],
                cqs=[_cq(cq) for cq in process.cqs if process.pid or cq["cq_id"] in used]))
    return dict(processes=processes, unread={node: state for node, state in
                                             sorted(known.unread.items()) if node in wanted})


def _qp(known: Records, qp: Entry) -> dict[str, Any]:
    peer = None
    if qp.word("type") != "UD" and qp.word("state") not in ("RESET", "INIT") and qp["remote_qpn"]:
        node = known.node_with(qp["dlid"])
        owner = next((process.pid for process in known.processes if process.node == node
                      and any(each["qpn"] == qp["remote_qpn"] for each in process.qps)), None)
        peer = dict(node=node, qpn=qp["remote_qpn"], pid=owner)
    return dict(qpn=qp["qpn"], type=qp.word("type"), state=qp.word("state"), peer=peer,
                **{name: qp[name] for name in ("outstanding", "receives", "send_cq", "recv_cq")},
                srq=bool(qp["srq"]))


def _cq(cq: Entry) -> dict[str, Any]:
    return dict(**{name: cq[name] for name in ("cq_id", "size", "unpolled")},
                channel=bool(cq["channel"]), armed=cq.word("armed"))


def as_text(found: dict[str, Any]) -> str:
    lines = []
    for process in found["processes"]:
        lines.append(f"{process['node']}: {process['name']}"
                     + f" (pid {process['pid']})" * bool(process["pid"]))
        for qp in process["qps"]:
            lines.append(f"  QP {qp['qpn']:#x} {qp['type']} {qp['state']}{_peer(qp['peer'])}: "
                         f"outstanding {qp['outstanding']}, receives {qp['receives']}"
                         f"{' in an SRQ' * qp['srq']}, send CQ {qp['send_cq']}, "
                         f"receive CQ {qp['recv_cq']}")
        for cq in process["cqs"]:
            armed = {"no": "not armed", "next": "armed"}.get(cq["armed"], "armed for solicited")
            lines.append(f"  CQ {cq['cq_id']}: unpolled {cq['unpolled']} of {cq['size']}, {armed}"
                         + ", no channel" * bool(process["pid"] and not cq["channel"]))
    return "\n".join((lines or ["No process has an adapter open."])
                     + [f"{node} {state}." for node, state in found["unread"].items()])


def _peer(peer: dict[str, Any] | None) -> str:
    if not peer:
        return ""
    owner = {None: "no such QP", 0: "kernel"}.get(peer["pid"], f"pid {peer['pid']}")
    return f" to QP {peer['qpn']:#x} on {peer['node']} ({owner})"
