# SPDX-License-Identifier: GPL-2.0-only
"""The connections that rdma_cm could not make or end, from its trace events."""

import errno
import re

from .incident import Finding, Incident
from .records import Entry, Records

# A live peer has answered by then. rdma_cm itself gives up only after more than a minute.
_ANSWER_SECONDS = 2
# The reasons of a REJ in the InfiniBand specification
_INVALID_SERVICE_ID, _CONSUMER_REJECT = 8, 28
# As in tools/guest/boot.sh
_ETHERNET = re.compile(r"^10\.0\.0\.([0-9]+)")
_IPOIB = re.compile(r"^10\.1\.(?:0|([1-9]))\.([0-9]+)")


def find(records: Records) -> list[Incident]:
    incidents = []
    for node in records.lids:
        events = [event for event in records.of_kind("cm") if event.node == node]
        by_id: dict[str, list[Entry]] = {}
        for event in events:
            by_id.setdefault(event.word("cm.id"), []).append(event)
        for index, event in enumerate(events):
            life = by_id[event.word("cm.id")]
            if event.word("step") in ("resolve_addr", "bind_addr", "ADDR_ERROR"):
                incidents += _no_route(records, event, events[index:])
            elif event.word("step") in ("cm_send_req", "cm_sent_dreq"):
                incidents += _unanswered(records, event, life)
            # A server gets a rejection only when its client gives up, and that has an incident.
            elif event.word("step") == "ROUTE_ERROR" or event.word("step") == "REJECTED" and any(
                    each.word("step") == "cm_send_req" for each in life):
                if not _connected_anyway(event, by_id):
                    incidents.append(_refused(event, life))
    return incidents


def _host(event: Entry, end: str = "dst") -> str:
    return event.word(end).rpartition(":")[0]


def _name(event: Entry) -> str:
    """Return the peer's address with the name that it has in the guests."""
    address = _IPOIB.sub(r"node\2-ib\1", event.word("dst"))
    return _ETHERNET.sub(r"node\1", address).removesuffix(":0")


def _owner(life: list[Entry]) -> str:
    """Return the pid that has used the id. Its events come from the kernel's own threads."""
    return next((event.word("pid") for event in life
                 if event.word("step") in ("cm_send_req", "cm_send_rep", "cm_sent_dreq")), "")


def _incident(event: Entry, pid: str, headline: str, finding: Finding,
              outcome: str = "connection_failed") -> Incident:
    fields = dict(pid=pid) if pid else {}
    return Incident(outcome, Entry(event.node, fields, event.first, event.last),
                    headline=headline, finding=finding)


def _no_route(records: Records, event: Entry, later: list[Entry]) -> list[Incident]:
    step, pid = event.word("step"), "" if event.word("step") == "ADDR_ERROR" else event.word("pid")
    # A call's own event has no address, but the id still has it when it is destroyed.
    named = next((each for each in later if "dst" in each and each["pid"] == event["pid"]), event)
    in_use = event["error"] == -errno.EADDRINUSE or event["error"] == -errno.EADDRNOTAVAIL and (
        _IPOIB.sub(r"node\2", _host(named, "src")) in ("0.0.0.0", "[::]", event.node))
    # libfabric and UCX try to bind each of the node's addresses, to find the adapters.
    if step == "bind_addr" and not in_use and any(
            each.key == (event.node, event["pid"]) and each.entry["has_pd"]
            for each in records.processes):
        return []
    peer = _name(named) if "dst" in named and step != "bind_addr" else ""
    failure = ("rdma_bind_addr failed" if step == "bind_addr"
               else f"rdma_cm found no route to {peer or 'its peer'}")
    kernel = records.process(event.node, 0)
    if in_use:
        finding = Finding("port_in_use", "Another rdma_cm id is bound to that port.",
                          f"End the earlier server. 'vhfi exec {event.node} -- rdma resource show "
                          "cm_id' names it.")
    elif not (kernel and any(qp.word("type") == "UD" for qp in kernel.qps)):
        failure = f"rdma_cm needs a lab from 'vhfi up --sm'. Without that, {failure}"
        finding = Finding("no_ipoib", f"rdma_cm finds an adapter by its IPoIB address, and "
                          f"{event.node} has none.",
                          "Use the names node1-ib, node2-ib and so on. To keep this lab, run "
                          "'vhfi exec node1 -- vhfi-opensm', and then vhfi-ipoib in each node.")
    elif event["error"] == -errno.ENODEV or step == "bind_addr":
        finding = Finding("not_ipoib", "The address is not one of an adapter. A plain name such "
                          "as node1 is on Ethernet.", "Use the names node1-ib, node2-ib and so on.")
    else:
        finding = Finding("no_route", "No node has answered for that address on IPoIB.",
                          "Check the address, and that the peer has run vhfi-ipoib.")
    return [_incident(event, pid, failure, finding)]


def _unanswered(records: Records, asked: Entry, life: list[Entry]) -> list[Incident]:
    connecting = asked.word("step") == "cm_send_req"
    answers = (("CONNECT_RESPONSE", "ESTABLISHED", "REJECTED", "CONNECT_ERROR") if connecting
               else ("DISCONNECTED",))
    if any(event.word("step") in answers and event["error"] != -errno.ETIMEDOUT for event in life):
        return []
    end = next((event for event in life if event.first > asked.first
                and event.word("step") in (*answers, "UNREACHABLE", "cm_id_destroy")), None)
    if (end.first if end else records.now) - asked.first < _ANSWER_SECONDS:
        return []
    if connecting:
        finding = Finding("no_accept", "The peer has neither accepted nor rejected the request, "
                          "or has not got it.", "Have the server take its events, and call "
                          "rdma_accept() for RDMA_CM_EVENT_CONNECT_REQUEST.")
    else:
        finding = Finding("no_disconnect", "The peer has not disconnected its own end, so "
                          "RDMA_CM_EVENT_DISCONNECTED comes only after a timeout.",
                          "Have the peer call rdma_disconnect() when it gets that event.")
    call = f"rdma_{'connect to' if connecting else 'disconnect from'} {_name(asked)}"
    who = records.caller(asked.node, asked["pid"])
    if end:
        return [_incident(end, asked.word("pid"), f"{who} got no answer to {call}", finding)]
    return [_incident(Entry(asked.node, {}, records.now, records.now), asked.word("pid"),
                      f"{who} waits for an answer to {call}", finding, "waiting")]


def _connected_anyway(failure: Entry, by_id: dict[str, list[Entry]]) -> bool:
    """Clients retry until their server listens, and peers that call each other reject one call."""
    owner = _owner(by_id[failure.word("cm.id")])
    for life in by_id.values():
        for event in life if owner and _owner(life) == owner else []:
            if event.word("step") == "cm_send_rep":
                if failure["error"] == _CONSUMER_REJECT and _host(event) == _host(failure):
                    return True
            elif event.word("step") in ("CONNECT_RESPONSE", "ESTABLISHED"):
                if event.first > failure.first and event.word("dst") == failure.word("dst"):
                    return True
    return False


def _refused(event: Entry, life: list[Entry]) -> Incident:
    if event.word("step") == "ROUTE_ERROR":
        finding = Finding("no_path", "The subnet manager gave no path to the peer.",
                          "Start it with 'vhfi exec node1 -- vhfi-opensm'.")
    elif event["error"] == _INVALID_SERVICE_ID:
        finding = Finding("no_listener", "Nobody listens on that port there, in that port space.",
                          "Start the server first, and wait until it has called rdma_listen().")
    elif event["error"] == _CONSUMER_REJECT:
        finding = Finding("rejected", "The peer called rdma_reject(), or destroyed its id or "
                          "exited before rdma_accept() had succeeded.",
                          "See what the peer printed. 'vhfi explain --last 5' may have its error.")
    else:
        finding = Finding("rejected", f"The peer's CM sent a REJ with reason {event['error']}.",
                          "rdma_reject_msg() in Linux names the reasons. 4 means that the peer "
                          "gave up waiting.")
    return _incident(event, _owner(life), f"rdma_cm could not connect to {_name(event)}", finding)
