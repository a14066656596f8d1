# SPDX-License-Identifier: GPL-2.0-only
"""The message for each cause: what happened where, and what to change."""

import shlex

from ..words import node_of
from .incident import Finding
from .records import Entry

_ACTIONS = dict(drop="dropped", corrupt="corrupted", hold="held", delay="delayed",
                reorder="reordered")
_ACCESS = "{node} refused {packets}, for {length} bytes at {vaddr} with R_Key {rkey}: "
_AT_QP = "{node} dropped {packets}: QP {qpn} "
_REFUSED = "{node} refused {packets}: "
_SGE = "has an SGE for {sge_length} bytes at {sge_addr} with L_Key {lkey}, but {sge_why}."
_SGE_FIX = "{sge_fix}."
_ONLY_FAST = ("Invalidate only the latest key of a type 2 window, or that of a fast registration "
              "(REG_MR), in the QP's PD. A peer must use the QP that bound the window. No key from "
              "ibv_reg_mr() can be invalidated.")
_BIND = "QP {qpn} on {node} cannot bind a window with R_Key {rkey}: "
# The bits of enum ibv_access_flags that an SGE or a bind may need of its MR.
_LOCAL_PERMISSIONS = {0x1: "IBV_ACCESS_LOCAL_WRITE", 0x10: "IBV_ACCESS_MW_BIND"}

# Why an SGE or the MR of a bind was refused, and the fix. Keyed by a record entry's sge_problem.
_SGE_PROBLEMS = {
    "rkey": ("no MR has that key",
             "Use the MR's lkey, and keep it registered until the request completes"),
    "rkey_pd": ("that MR is in another protection domain",
                "Register the MR in the PD of the QP, or of its SRQ for a receive"),
    "range": ("that MR covers only {mr_length} bytes at {mr_iova}",
              "Keep the address and length within the MR"),
    "mr_access": ("that MR lacks the permission {lacking}", "Register the MR with {lacking}"),
}

# Keyed by a record entry's cause. `why` and `fix` are templates that the entry's fields fill in.
_DROPS = {
    "fault": Finding(
        "fault_rule", "The fault rule '{rule}' on {node} {acted} {packets}.",
        "If that is not intended, run 'vhfi fault clear {node}'."),
    "stalled": Finding(
        "stalled", "{node} discarded {packets}: the far end had stopped taking packets.",
        "See with 'vhfi status' whether a node hangs or is paused."),
    "stopped": Finding(
        "no_driver", "{node} dropped {packets}: no driver was running its adapter.",
        "Run 'modprobe vhfi' on {guest}."),
    "port_state": Finding(
        "port_state", "{node} dropped {packets}: its port was not yet ACTIVE.",
        "Wait for the subnet manager to bring the port up."),
    "dlid": Finding(
        "wrong_lid", "{node} dropped {packets} addressed to LID {dlid}, which was not its LID.",
        "Set the sender's ah_attr.dlid to the LID that ibv_query_port() gives at its peer."),
    "slid": Finding(
        "wrong_lid", _AT_QP + "is connected to LID {dlid}, but the sender has LID {slid}.",
        "Set ah_attr.dlid of that QP to {slid}, or the sender's if {node} is not its peer."),
    "grh": Finding(
        "wrong_gid", _AT_QP + "expects other GIDs, or differs on whether to use a GRH.",
        "Give both QPs the same ah_attr.is_global, and each the other's GID."),
    "no_qp": Finding(
        "no_qp", "{node} dropped {packets}: it had no QP {qpn}, or that QP was in RESET.",
        "Check the sender's dest_qp_num, that {node} is its peer, and that the peer's QP is "
        "not destroyed too early."),
    "qp_state": Finding(
        "qp_not_ready", _AT_QP + "was still in {state}, not yet in RTR.",
        "Send only after the peer has said that its QP is in RTR."),
    "qp_failed": Finding(
        "qp_failed", _AT_QP + "had failed or been moved to ERR.",
        "Deal with that QP's first error, then reset and connect both QPs."),
    "pkey": Finding(
        "pkey", _AT_QP + "has P_Key {pkey}, which does not match the packet's {packet_pkey}.",
        "Give both QPs a pkey_index in one partition, at least one as a full member."),
    "qkey": Finding(
        "qkey", _AT_QP + "has Q_Key {qkey}, and the packet had another.",
        "Send with remote_qkey {qkey}."),
    "opcode": Finding(
        "qp_type", "{node} dropped {packets}: QP {qpn} does not take that opcode.",
        "Check the destination QP's number, and that both QPs have one type."),
    "no_receive": Finding(
        "no_receive", _AT_QP + "had no receive posted.",
        "Post receives before the peer sends."),
    "receive_too_small": Finding(
        "receive_too_small",
        _REFUSED + "the receive at QP {qpn} has room for only {receive_length} bytes.",
        "Post receives as large as the largest message{ud_extra}."),
    "mtu": Finding(
        "mtu", _REFUSED + "it has {payload} bytes of payload, and the path MTU of QP {qpn} is "
        "{mtu}.{sender_mtu}", "Give both QPs the same path_mtu."),
    "rkey": Finding(
        "rkey", _ACCESS + "no MR has that key.",
        "Use the rkey of the peer's MR, and keep that MR registered until the request completes."),
    "rkey_pd": Finding(
        "rkey_pd", _ACCESS + "that MR is not in the protection domain of QP {qpn}.",
        "Register the MR in the QP's PD."),
    "range": Finding(
        "range", _ACCESS + "that MR covers only {mr_length} bytes at {mr_iova}.",
        "Keep remote_addr and the length within the MR."),
    "mr_access": Finding(
        "mr_access", _ACCESS + "that MR lacks the permission {flag}.",
        "Register the MR with {flag}."),
    "mw_key": Finding(
        "mw_key", _ACCESS + "that window is not bound with that key. It has been invalidated or "
        "bound again, or no bind has completed.",
        "Use the key of the latest bind, and keep the window bound until the request completes."),
    "mw_owner": Finding(
        "mw_owner", _ACCESS + "that window does not serve QP {qpn}.",
        "A window serves only its own PD, and one of type 2 only the QP that bound it."),
    "mw_range": Finding(
        "mw_range", _ACCESS + "that window covers only {mr_length} bytes at {mr_iova}.",
        "Keep remote_addr and the length within the window."),
    "mw_access": Finding(
        "mw_access", _ACCESS + "that window lacks the permission {flag}.",
        "Add {flag} to the bind's mw_access_flags."),
    "qp_access": Finding(
        "qp_access", _REFUSED + "QP {qpn} lacks the permission {flag}.",
        "Add {flag} to that QP's qp_access_flags."),
    "lkey": Finding("lkey", _REFUSED + "the receive at QP {qpn} " + _SGE, _SGE_FIX),
    "invalidate": Finding(
        "invalidate", _REFUSED + "QP {qpn} cannot invalidate the key that it names.", _ONLY_FAST),
    "alignment": Finding(
        "alignment", _REFUSED + "its target is not aligned to 8 bytes.", "Align remote_addr."),
    "too_many_reads": Finding(
        "too_many_reads", _REFUSED + "QP {qpn} had too many READs and atomics to answer. Its "
        "max_dest_rd_atomic is {max_dest_rd_atomic}.",
        "Keep max_rd_atomic within the peer's max_dest_rd_atomic."),
}
# The same for the ports of switches, and of adapters without a guest.
_FABRIC_DROPS = {
    "link_down": Finding(
        "link_down", "The cable between {node} and {far} was down, so port {port} of {device} "
        "lost {packets}.", "Run \"vhfi cable plug {quoted}\", or let opensm route around it. The "
        "QP's timeout and retries must outlast opensm's sweep."),
    "no_cable": Finding(
        "no_route", "{device} lost {packets}: its route to LID {dlid} leads to port {port}, "
        "which has no cable.", "Have opensm sweep, or correct its routing file."),
    "no_route": Finding(
        "no_route", "{device} had no route to LID {dlid}, and dropped {packets} at port {port}.",
        "'vhfi status' shows the cables that are pulled, and ibtracert in a node shows the route."),
    "stalled": Finding(
        "stalled", "Port {port} of {device} discarded {packets}: {far} had stopped taking packets.",
        "See with 'vhfi status' whether a node hangs or is paused. If none does, the routes may "
        "form a credit loop, which opensm's updn and ftree avoid."),
    "port_state": _DROPS["port_state"],
    "switch_lid": Finding(
        "wrong_lid", "LID {dlid} is that of a switch, {device}, which dropped {packets}.",
        _DROPS["dlid"].fix),
    "not_management": Finding(
        "no_guest", "LID {dlid} is that of {device}, which has no guest and answers only "
        "management packets. It dropped {packets}.",
        "Send to a guest's LID, or raise --nodes so that this adapter gets a guest."),
}
_BAD_PACKET = Finding("bad_packet", "{node} rejected {packets} as invalid ({cause}).",
                      "Look at the packet with 'vhfi up --capture'.")

_LOCAL_ERRORS = {
    "cq_overflow": Finding("cq_overflow", "A CQ of QP {qpn} on {node} overflowed.",
                           "Create a larger CQ, or poll it sooner."),
    "mapping": Finding("mapping", "QP {qpn} on {node} could not map the request's memory for DMA.",
                       "Keep the memory registered until the request completes."),
    "rkey": Finding("rkey", "QP {qpn} on {node} found the request's key no longer valid.",
                    "Keep the MR registered and valid until the request completes."),
    "lkey": Finding("lkey", "The request " + _SGE, _SGE_FIX),
    "deregistered": Finding(
        "deregistered", "An MR was deregistered while QP {qpn} on {node} was using it.",
        "Keep the memory registered until its requests and receives have completed."),
    "invalidate": Finding("invalidate", "QP {qpn} on {node} cannot invalidate key {rkey}.",
                          _ONLY_FAST),
    "registration": Finding("registration", "The key of the REG_MR is not one of an MR in the PD "
                            "of QP {qpn} on {node}.", "Change only the low byte of the MR's key."),
    "mw_key": Finding("mw_key", "A window of QP {qpn} on {node} was invalidated or bound again "
                      "while the request was using it.",
                      "Keep the window bound until the request completes."),
    "bind_window": Finding(
        "bind_window", _BIND + "no window in the QP's PD can have that key.",
        "Allocate the window in the QP's PD, and take its new key from ibv_inc_rkey(mw->rkey)."),
    "bind_in_use": Finding("bind_in_use", _BIND + "it is of type 2, and still bound.",
                           "Invalidate its last key first."),
    "bind_flags": Finding(
        "bind_flags", _BIND + "the flags or the length do not suit the window.",
        "Use only remote permissions in mw_access_flags. IBV_ACCESS_ZERO_BASED needs type 2, a "
        "length of 0 needs type 1, and the MR itself may not be zero-based."),
    "bind_mr": Finding("bind_mr", _BIND + "it is for {sge_length} bytes at {sge_addr} of the MR "
                       "with L_Key {lkey}, but {sge_why}.", _SGE_FIX),
    "bad_entry": Finding(
        "bad_entry", "QP {qpn} on {node} found an entry in its send ring that the provider would "
        "have refused.", "Look for a stray write to the ring, or for two processes posting to it."),
    "device_fatal": Finding("device_fatal", "The adapter of {node} halted or was removed.",
                            "See 'vhfi exec {guest} -- dmesg', then reload the driver."),
    "bad_response": Finding("bad_packet", "QP {qpn} on {node} got the wrong kind of response.",
                            "Look at the packet with 'vhfi up --capture'."),
}

_OVERRUNS = {
    "sq_unsignaled": ("none of them was signalled",
                      "Signal at least one request in every {max_send_wr}, and poll it"),
    "sq_unpolled": ("none of their completions had been polled",
                    "Poll the send CQ before posting more, or raise max_send_wr"),
}


def _fill(template: Finding, values: dict[str, str]) -> Finding:
    values["guest"] = node_of(values.get("node", ""))
    if "sge_problem" in values:
        why, fix = _SGE_PROBLEMS[values["sge_problem"]]
        missing = int(values["wanted_access"], 0) & ~int(values["mr_access"], 0)
        values = dict(values, lacking=" and ".join(
            name for bit, name in _LOCAL_PERMISSIONS.items() if missing & bit))
        values.update(sge_why=why.format_map(values), sge_fix=fix.format_map(values))
    return Finding(template.cause, template.why.format_map(values), template.fix.format_map(values))


def _packets(drop: Entry) -> str:
    first = f"{drop.word('op')} PSN {drop.word('psn')}"
    if drop["count"] == 1:
        return first
    if drop["psn"] == drop["last_psn"]:
        return f"{first} ({drop['count']} packets in all)"
    return f"{drop['count']} packets, from {first} to PSN {drop.word('last_psn')}"


def _permission(opcode: str) -> str:
    kind = "READ" if "READ" in opcode else "WRITE" if "WRITE" in opcode else "ATOMIC"
    return f"IBV_ACCESS_REMOTE_{kind}"


def of_drop(drop: Entry, request: Entry | None) -> Finding:
    cause = drop.word("cause")
    if "device" in drop:
        return _fill(_FABRIC_DROPS["no_cable" if not drop.word("far") else cause], dict(
            drop.fields, node=drop.node, packets=_packets(drop), quoted=shlex.quote(drop.node)))
    if cause == "link_down":
        return link_down(drop.node, f", so it lost {_packets(drop)}")
    if cause == "qp_state" and drop.word("state") not in ("RESET", "INIT"):
        cause = "qp_failed"
    sender_mtu = f" The sender's is {request['mtu']}." if request and not drop.is_response else ""
    return _fill(_DROPS.get(cause, _BAD_PACKET), dict(
        drop.fields, node=drop.node, packets=_packets(drop), flag=_permission(drop.word("op")),
        acted=_ACTIONS.get(drop.action, "dropped"), sender_mtu=sender_mtu,
        ud_extra=", plus 40 bytes for a GRH" if drop.word("type") == "UD" else ""))


def of_local_error(error: Entry) -> Finding | None:
    template = _LOCAL_ERRORS.get(error.word("cause"))
    return template and _fill(template, dict(error.fields, node=error.node))


def of_overrun(warning: Entry) -> Finding:
    why, fix = _OVERRUNS[warning.word("cause")]
    fate = ("It was refused with ENOMEM, as on hardware." if warning["refused"] else
            "vhfi accepted it, but hardware would refuse it with ENOMEM, as 'vhfi up --strict' "
            "does.")
    return _fill(Finding(
        "sq_overrun", "A request was posted while the last {max_send_wr} still held their "
        f"entries in the send queue: {why}. {fate}", f"{fix}."), warning.fields)


def after_failure(found: Finding, error: Entry) -> Finding:
    return found._replace(why=f"{found.why} It had failed earlier with {error.word('status')}; "
                          "'vhfi explain --last 5' may say why.")


def grant_expired(error: Entry) -> Finding:
    return Finding(
        "grant_expired",
        f"QP {error.word('qpn')} on {error.node} granted memory for a TID WRITE from QP "
        f"{error.word('remote_qpn')} at LID {error['dlid']}, and went to ERR when no data came.",
        "Find out why the writer stopped in mid-request, then reset and connect both QPs.")


def link_down(node: str, loss: str) -> Finding:
    return Finding("link_down", f"The link was down at {node}{loss}.",
                   "'vhfi status' shows a pulled cable or a stopped node; "
                   "'vhfi cable plug NODE' restores a cable.")


def no_receive(request: Entry, peer: str | None, refused: Entry | None) -> Finding:
    opcode = f"{refused.word('op')} " if refused else ""
    return Finding(
        "no_receive",
        f"QP {request.word('remote_qpn')} on {_place(request, peer)} had no receive posted, and "
        f"answered {opcode}PSN {request.word('last_psn')} with an RNR NAK.",
        "Post receives before the peer sends" + (
            f", or raise rnr_retry from {request['rnr_retry']}; 7 waits for ever."
            if "status" in request else "."))


def wrong_psn(drop: Entry, request: Entry) -> Finding:
    return Finding(
        "wrong_psn",
        f"{drop.node} did not accept {_packets(drop)}: the starting PSNs differ. Its QP has "
        f"rq_psn {drop.word('rq_psn')}, and the sender sq_psn {request.word('sq_psn')}.",
        "Set each QP's rq_psn to its peer's sq_psn.")


def wrong_qp(drop: Entry, request: Entry) -> Finding:
    return Finding(
        "wrong_qp",
        f"QP {drop.word('qpn')} on {drop.node} got {_packets(drop)}, but is connected to "
        f"QP {drop.word('remote_qpn')} and not to QP {request.word('qpn')}.",
        "Set each QP's dest_qp_num to its peer's number.")


def no_such_lid(request: Entry) -> Finding:
    return Finding("wrong_lid", f"The QP sends to LID {request['dlid']}, which no node has.",
                   _DROPS["dlid"].fix)


def peer_down(node: str, state: str) -> Finding:
    return Finding("peer_down", f"Nothing answered from {node}, which {state}. "
                   "The record does not show since when.",
                   f"See {node_of(node)}.console.log in the lab.")


def unknown(request: Entry, peer: str | None, unread: dict[str, str]) -> Finding:
    place = _place(request, peer)
    if request.word("cause") in ("peer_refused", "mtu"):
        seen, fix = f"the exchange with {place} was refused, and no entry says why", ""
    else:
        seen = f"no loss or refusal of PSN {request.word('last_psn')} to {place} is recorded"
        fix = ("The peer may only have been slow or paused: raise the QP's timeout from "
               f"{request['timeout']}. ")
    gaps = "Some records could not be read" if unread else "Old entries give way to new ones"
    return Finding("unknown", f"The record does not settle the cause: {seen}.",
                   f"{fix}{gaps}; to see every packet, repeat it under 'vhfi up --capture'.")


def _place(request: Entry, peer: str | None) -> str:
    return peer or f"LID {request['dlid']}"
