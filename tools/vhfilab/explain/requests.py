# SPDX-License-Identifier: GPL-2.0-only
"""Finding the requests that failed or were retried, and the record entries that explain each."""

from ..control.adapter import LAST_MANAGEMENT_QPN
from . import causes
from .incident import Finding, Incident
from .records import Entry, Records, psn_add, psn_diff

# Tolerances for comparing times: a guest may answer late, and its clock may drift.
_SLACK_SECONDS = 1
_DRIFT = 0.01
# The retry timer, as in drivers/infiniband/hw/vhfi/qp/state.c and rc/recovery.c
_TIMEOUT_UNIT = 4.096e-6
_MIN_TIMEOUT = 0.016
_MAX_BACKOFF = 4
_MULTICAST_QPN = 0xffffff

# These drops result from another packet's loss, or from a fault rule that has its own entry.
_CONSEQUENCES = {"sequence", "duplicate", "response", "icrc", "key_in_use",
                 "tid_generation", "tid_duplicate", "tid_sequence"}
_LOSSES = {"link_down", "stalled", "stopped"}
# An RC responder answers these with a NAK, so they never cause a timeout.
_REFUSALS = {"no_receive", "opcode_order", "mtu", "length", "receive_too_small", "qp_access",
             "rkey", "rkey_pd", "range", "mr_access", "lkey", "alignment", "too_many_reads",
             "tid_request", "invalidate", "mw_key", "mw_owner", "mw_range", "mw_access"}
# A QP fails for these with no request or packet to blame.
_OWN_FAILURES = {"cq_overflow", "deregistered", "device_fatal"}


def _outbound(request: Entry) -> tuple[int, int, int]:
    return request["lid"], request["dlid"], request["remote_qpn"]


def _inbound(request: Entry) -> tuple[int, int, int]:
    return request["dlid"], request["lid"], request["qpn"]


def _is_expiry(error: Entry) -> bool:
    return error.word("cause") == "no_response" and "cid" not in error


def _causal_drops(records: Records) -> list[Entry]:
    return [drop for drop in records.of_kind("drop")
            if drop.word("cause") not in _CONSEQUENCES and drop.action != "duplicate"]


def _is_indirect(drop: Entry) -> bool:
    """Whether a switch may have dropped it only because the peer is missing, which says more."""
    return "device" in drop and (drop.word("cause") == "no_route" or drop.word("at_guest") == "1"
                                 and drop.word("cause") in ("link_down", "stalled"))


def _request_key(entry: Entry) -> tuple[str, int, int]:
    return entry.node, entry["connection"], entry["cid"] if "cid" in entry else 0


def _is_repeat(entry: Entry) -> bool:
    return entry.word("trigger") == "selective_repeat"


def _slack(records: Records, entry: Entry) -> float:
    return _SLACK_SECONDS + _DRIFT * (records.now - entry.last)


def _distance(drop: Entry, psn: int) -> int:
    """Count PSNs from `psn` to the drop's nearest. Negative if all are earlier."""
    low, high = sorted(psn_diff(drop[name], psn) for name in ("psn", "last_psn"))
    return high if high < 0 else max(low, 0)


def _drops_around(records: Records, repeat: Entry, drops: list[Entry]) -> list[Entry]:
    """Return the drops of the request's own packets, from the time of its selective repeats."""
    slack = _slack(records, repeat)
    return [drop for drop in drops
            if drop.flow == (_inbound if drop.is_response else _outbound)(repeat)
            and drop.first <= repeat.last + slack and drop.last >= repeat.first - slack
            and 0 <= _distance(drop, repeat["spsn"]) <= psn_diff(repeat["lpsn"], repeat["spsn"])]


def _lost_psn(records: Records, repeat: Entry) -> int | None:
    """A probe asks for a segment's last packet, so a PSN that was asked for may not be lost."""
    drops = _drops_around(records, repeat, _causal_drops(records))
    for psn in repeat["last_psn"], repeat["psn"]:
        if any(_distance(drop, psn) == 0 for drop in drops):
            return psn
    if not drops:
        return None
    latest = max(drops, key=lambda drop: drop.last)
    return psn_add(repeat["spsn"], _distance(latest, repeat["spsn"]))


def _was_only_late(records: Records, incident: Incident) -> bool:
    """Whether it may just have been probed after an earlier loss, which it would then hide."""
    entry = incident.entry
    return (incident.selective and incident.outcome == "recovered" and incident.lost_psn is None
            and any(_is_repeat(other) and other.first <= entry.first
                    and _request_key(other)[:2] == _request_key(entry)[:2]
                    and psn_diff(other["spsn"], entry["spsn"]) < 0
                    for other in records.of_kind("retry"))
            and _Diagnosis(records, incident).finding().cause == "unknown")


def _failed_or_retried(records: Records) -> list[Incident]:
    requests: dict[tuple[str, int, int], list[Entry]] = {}
    for entry in records.of_kind("error", "retry"):
        if "cid" in entry or entry.word("cause") in _OWN_FAILURES:
            requests.setdefault(_request_key(entry), []).append(entry)

    incidents = []
    for entries in requests.values():
        latest = max(entries, key=lambda entry: ("status" in entry, entry.last))
        outcome = ("failed" if "status" in latest
                   else "recovered" if latest.word("recovered") == "1" else "retrying")
        incidents.append(Incident(
            outcome, latest, sum(entry["count"] for entry in entries if "trigger" in entry),
            selective=all(map(_is_repeat, entries)),
            lost_psn=_lost_psn(records, latest) if _is_repeat(latest) else None))
    return [incident for incident in incidents if not _was_only_late(records, incident)]


def find(records: Records) -> list[Incident]:
    incidents = _failed_or_retried(records)
    known = {flow(incident.entry) for incident in incidents for flow in (_outbound, _inbound)}
    # A live requester fails before its responder's TID WRITE expires. So report an expiry only
    # if the requester has no incident of its own.
    incidents += [Incident("failed", error) for error in records.of_kind("error")
                  if _is_expiry(error) and _inbound(error) not in known]
    # The sender records nothing for UD and UC, nor for RC until its retry timer fires.
    incidents += [Incident("dropped", drop) for drop in _causal_drops(records)
                  if drop.flow not in known and not drop.is_response
                  and drop.action not in ("delay", "reorder")
                  and LAST_MANAGEMENT_QPN < drop["qpn"] < _MULTICAST_QPN]
    return incidents + [Incident("warning", entry) for entry in records.of_kind("warning")]


def nodes_of(records: Records, incident: Incident) -> set[str]:
    """Return the names of the incident's sender and receiver."""
    entry = incident.entry
    lids = entry.flow[:2] if incident.outcome == "dropped" else (
        [entry["dlid"]] if "dlid" in entry else [])
    return {entry.node, *(node for node, lid in records.lids.items() if lid in lids)}


def diagnose(records: Records, incident: Incident) -> Finding:
    if incident.outcome == "dropped":
        return causes.of_drop(incident.entry, None)
    if incident.outcome == "warning":
        return causes.of_overrun(incident.entry)
    if _is_expiry(incident.entry):
        return causes.grant_expired(incident.entry)
    return _Diagnosis(records, incident).finding()


class _Diagnosis:
    """Finds a request's cause among the entries from its last try. Older ones are ignored."""

    def __init__(self, records: Records, incident: Incident) -> None:
        self.records = records
        self.request = request = incident.entry
        self.psn = incident.psn
        self.failed = incident.outcome == "failed"
        slack = _slack(records, request)
        longest_try = _MAX_BACKOFF * max(_TIMEOUT_UNIT * 2 ** request["timeout"], _MIN_TIMEOUT)
        # Selective repeats are all part of one try.
        self.start = (request.first if _is_repeat(request) else request.last) - longest_try - slack
        self.end = request.last + slack
        self.peer = next((node for node, lid in records.lids.items() if lid == request["dlid"]),
                         None)

    def finding(self) -> Finding:
        cause = self.request.word("cause")
        if cause == "no_receive" or self.request.word("trigger") == "rnr_nak":
            refused = next(iter(self._at_peer("no_receive")), None)
            return causes.no_receive(self.request, self.peer, refused)
        if cause == "peer_refused":
            found = self._refusal()
        elif cause == "mtu":
            found = self._bad_response()
        elif cause in ("", "no_response", "link_down"):
            found = (self._misconnection() or self._loss(indirect=False) or self._link_outage()
                     or self._absent_peer() or self._loss(indirect=True))
        else:
            found = causes.of_local_error(self.request)
        return found or causes.unknown(self.request, self.peer, self.records.unread)

    def _recent(self, entries: list[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry.first <= self.end and entry.last >= self.start]

    def _distance(self, drop: Entry) -> int:
        return _distance(drop, self.psn)

    def _at_peer(self, *wanted: str) -> list[Entry]:
        """Return the peer's drops of our requests for these causes, the latest first."""
        return sorted((drop for drop in self._recent(self.records.of_kind("drop"))
                       if drop.flow == _outbound(self.request) and not drop.is_response
                       and drop.word("cause") in wanted), key=lambda drop: -drop.last)

    def _peer_errors(self) -> list[Entry]:
        return [error for error in self.records.of_kind("error")
                if (_inbound(error), _outbound(error))
                == (_outbound(self.request), _inbound(self.request)) and error.first <= self.end]

    def _refusal(self) -> Finding | None:
        for drop in self._at_peer(*_REFUSALS - {"no_receive"}):
            return causes.of_drop(drop, self.request)
        # A READ that was accepted can still fail while it is answered.
        for error in reversed(self._recent(self._peer_errors())):
            return causes.of_local_error(error)
        return None

    def _bad_response(self) -> Finding | None:
        for drop in self.records.of_kind("drop"):
            if (drop.node, drop.word("connection"), drop.word("cause")) == (
                    self.request.node, self.request.word("connection"), "mtu"):
                return causes.of_drop(drop, self.request)
        return None

    def _misconnection(self) -> Finding | None:
        """Compare the two QPs' attributes, since a sequence error alone may only mean a loss."""
        for drop in self._at_peer("sequence", "duplicate")[:1]:
            if drop["remote_qpn"] != self.request["qpn"]:
                return causes.wrong_qp(drop, self.request)
            if drop["rq_psn"] != self.request["sq_psn"]:
                return causes.wrong_psn(drop, self.request)
        return None

    def _could_be_ours(self, drop: Entry) -> bool:
        cause = drop.word("cause")
        if cause in _REFUSALS or self._distance(drop) < 0:
            return False
        # A selective repeat names the very packet, so no later loss explains it.
        if _is_repeat(self.request) and self._distance(drop):
            return False
        if not drop.is_response:
            return drop.flow == _outbound(self.request)
        if cause not in ("no_qp", "qp_state"):
            return drop.flow == _inbound(self.request)
        # A response that our own QP dropped so came after that QP failed, and is no cause. One
        # for another QPN means that the peer has our QPN wrong, if the drops go on after a retry.
        return (drop.flow[:2] == _inbound(self.request)[:2] and drop["qpn"] != self.request["qpn"]
                and self.failed and self._distance(drop) == 0 and drop.last >= self._first_retry())

    def _first_retry(self) -> float:
        return min((retry.first for retry in self.records.of_kind("retry")
                    if _request_key(retry) == _request_key(self.request)), default=self.start)

    def _rank(self, drop: Entry) -> tuple[int, int, float]:
        """Lowest is likeliest. A misconfiguration fails every try, so it precedes a fault rule."""
        weight = (3 if drop.action in ("delay", "reorder") else 2 if drop.action
                  else 1 if drop.word("cause") in _LOSSES else 0)
        distance = self._distance(drop)
        return (weight, distance, -drop.last) if self.failed else (distance, weight, -drop.last)

    def _loss(self, indirect: bool) -> Finding | None:
        drops = [drop for drop in self._recent(_causal_drops(self.records))
                 if _is_indirect(drop) == indirect and self._could_be_ours(drop)]
        if not drops:
            return None
        drop = min(drops, key=self._rank)
        found = causes.of_drop(drop, self.request)
        if found.cause in ("no_qp", "qp_failed") and (errors := self._peer_errors()):
            return (causes.grant_expired(errors[-1]) if _is_expiry(errors[-1])
                    else causes.after_failure(found, errors[-1]))
        return found

    def _link_outage(self) -> Finding | None:
        """Look for a link that was down. The packets in flight then are lost without an entry."""
        for node in self.request.node, self.peer:
            changes = [entry for entry in self.records.of_kind("link")
                       if entry.node == node and entry.first <= self.end]
            ups = [entry.first for entry in changes[1:]] + [self.end]
            if node and self.peer != self.request.node and any(
                    down.word("event") == "link_down" and up >= self.start
                    for down, up in zip(changes, ups)):
                return causes.link_down(node, "")
        return None

    def _absent_peer(self) -> Finding | None:
        """Look for a dead or missing peer by the current LIDs."""
        lids, unread, presets = self.records.lids, self.records.unread, self.records.preset_lids
        if self.peer or lids[self.request.node] != self.request["lid"]:
            return None
        if unread and any(presets[node] != lid for node, lid in lids.items()):
            return None
        for node, state in unread.items():
            if presets.get(node) == self.request["dlid"]:
                return causes.peer_down(node, state)
        return causes.no_such_lid(self.request)
