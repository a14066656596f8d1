# SPDX-License-Identifier: GPL-2.0-only
"""The verbs that were refused: which field was wrong, and what to change."""

import errno

from ..words import node_of
from .incident import Finding, Incident
from .records import Entry, Records

# The members of libibverbs' enums, in the order of their values or bits.
_STATES = "RESET INIT RTR RTS SQD SQE ERR".split()
_OPCODES = ("RDMA_WRITE RDMA_WRITE_WITH_IMM SEND SEND_WITH_IMM RDMA_READ ATOMIC_CMP_AND_SWP "
            "ATOMIC_FETCH_AND_ADD LOCAL_INV BIND_MW SEND_WITH_INV TSO").split()
_BITS = {
    "attr_mask": ("IBV_QP_", "STATE CUR_STATE EN_SQD_ASYNC_NOTIFY ACCESS_FLAGS PKEY_INDEX PORT "
                  "QKEY AV PATH_MTU TIMEOUT RETRY_CNT RNR_RETRY RQ_PSN MAX_QP_RD_ATOMIC ALT_PATH "
                  "MIN_RNR_TIMER SQ_PSN MAX_DEST_RD_ATOMIC PATH_MIG_STATE CAP DEST_QPN".split()),
    "access": ("IBV_ACCESS_", "LOCAL_WRITE REMOTE_WRITE REMOTE_READ REMOTE_ATOMIC MW_BIND "
               "ZERO_BASED ON_DEMAND HUGETLB FLUSH_GLOBAL FLUSH_PERSISTENT".split()),
    "send_flags": ("IBV_SEND_", "FENCE SIGNALED SOLICITED INLINE IP_CSUM".split()),
    "send_ops_flags": ("IBV_QP_EX_WITH_", _OPCODES),
}

# The keys are those of VHFI_PROBLEMS in include/vhfi/refusal.h. `why` and `fix` are templates.
_FINDINGS = {finding.cause: finding for finding in [
    Finding("too_large", "{field} is {value}, and may be at most {limit}",
            "Keep {field} within {limit}"),
    Finding("too_small", "{field} is {value}, and must be at least {limit}",
            "Raise {field} to {limit} or more"),
    Finding("bad_value", "{field} is {value}, which is not valid here",
            "Set {field}; see 'man {call}'"),
    Finding("bad_flags", "{field} has {bits}, which the call does not take",
            "Leave that out, and zero the structure before filling it in"),
    Finding("unsupported", "the adapter lacks what {field} asks for, {bits}",
            "Do without it. ibv_query_device_ex() says what an adapter has"),
    Finding("exhausted", "the adapter has no room for another, or the node is out of memory",
            "Destroy the objects that are no longer needed. 'vhfi qps' lists the QPs and CQs"),
    Finding("in_use", "the {field} is still in use", "Destroy what uses it first"),
    Finding("halted", "the adapter has halted or been removed",
            "See 'vhfi exec {guest} -- dmesg', then reload the driver"),
    Finding("transition", "a QP cannot make that step",
            "Go from RESET through INIT and RTR to RTS. After an error, begin again at RESET"),
    Finding("mask_lacks", "the mask lacks {bits}",
            "Add {bits} to attr_mask, and fill in what it names"),
    Finding("mask_excess", "the mask has {bits}, which {type} QPs do not take in this step",
            "Remove {bits} from attr_mask"),
    Finding("cur_state", "cur_qp_state is {value_state}, but the QP is in {state}",
            "Leave IBV_QP_CUR_STATE out of the mask"),
    Finding("draining", "the send queue has not drained yet",
            "Wait for IBV_EVENT_SQ_DRAINED, or until ibv_query_qp() shows no sq_draining"),
    Finding("migration", "path_mig_state cannot become {value} now",
            "Give IBV_QP_ALT_PATH with IBV_MIG_REARM in RTS, and migrate only an armed QP"),
    Finding("controlled_qkey", "qkey {hex} has its top bit set, which needs privilege",
            "Use a Q_Key below 0x80000000"),
    Finding("post_state", "the QP is in {state}",
            "Move the QP to INIT before posting receives, and on to RTS before posting sends"),
    Finding("post_opcode", "the opcode is {opcode}, which {type} QPs do not have",
            "UD has only SENDs, UC has WRITEs too, and READs and atomics need RC. An opcode that "
            "is left at 0 means IBV_WR_RDMA_WRITE"),
    Finding("no_rd_atomic", "the opcode is {opcode}, but the QP's max_rd_atomic is 0",
            "Set max_rd_atomic in the step to RTS, or initiator_depth in rdma_cm"),
    Finding("not_inline", "send_flags has IBV_SEND_INLINE, which {opcode} cannot have",
            "Use IBV_SEND_INLINE only for SENDs and WRITEs"),
    Finding("queue_full", "the queue is full, with {limit} requests that have not completed",
            "Wait for completions before posting more, or raise {field}"),
    Finding("bad_ah", "wr.ud.ah is NULL, or is of another PD than the QP",
            "Create the address handle in the QP's PD"),
    Finding("has_srq", "the QP takes its receives from an SRQ", "Post with ibv_post_srq_recv()"),
    Finding("window_type", "the mw is of type {value}, and this call binds type {limit}",
            "Bind type 1 with ibv_bind_mw(), and type 2 with IBV_WR_BIND_MW"),
    Finding("send_ops", "a request is {opcode}, which the QP's send_ops_flags lack",
            "Ask for each kind of request in ibv_create_qp_ex()"),
    Finding("setter", "a request lacks {field}() or one of its kind, or has one too many",
            "After each call that begins a request, set its data once, and on UD its address"),
    Finding("bad_address", "{field} is {hex}, and the {limit} bytes there are not all mapped with "
            "the access that is needed",
            "Check the pointer and the length. Read-only memory takes no WRITE permission"),
    Finding("no_local_write", "access allows remote WRITEs or atomics without "
            "IBV_ACCESS_LOCAL_WRITE", "Add IBV_ACCESS_LOCAL_WRITE"),
    Finding("memlock", "a length of {value} would exceed the process's {limit} bytes of locked "
            "memory", "Raise 'ulimit -l', or register less"),
    Finding("iova_offset", "iova {hex} and addr are at different places in their pages",
            "Give both the same offset within a page"),
    Finding("not_attached", "the QP is not attached to that gid and lid",
            "Detach with the values that ibv_attach_mcast() was given"),
    Finding("other", "the kernel gave no reason but {errno}",
            "Check that each object is of this context and has not been destroyed, and see "
            "'man {call}'"),
]}

# Where the field allows more specific advice, by cause and field.
_FIXES = {
    ("too_large", "num_sge"): "Create the queue for more SGEs, or split the request",
    ("too_large", "inline_length"): "Raise cap.max_inline_data, or leave out IBV_SEND_INLINE",
    ("too_large", "sg_list.length"): "Split the message. On UD it must fit in one packet",
    ("too_small", "sg_list.length"): "Give an atomic an SGE of 8 bytes for its result",
    ("too_large", "ah_attr.grh.sgid_index"): "Use GID 0. Other indices are for RoCE",
    ("too_large", "path_mtu"): "Use one of enum ibv_mtu, such as IBV_MTU_1024, and not bytes",
    ("too_small", "path_mtu"): "Set path_mtu, such as to IBV_MTU_1024",
    ("bad_value", "port_num"): "Ports are counted from 1, and the adapter has one",
    ("bad_value", "ah_attr.port_num"): "Set ah_attr.port_num to 1 too",
    ("bad_value", "qp_type"): "Set qp_type to IBV_QPT_RC, IBV_QPT_UC or IBV_QPT_UD",
    ("bad_value", "qp.qp_type"): "Only a UD QP can join a multicast group",
    ("in_use", "pd"): "First destroy the PD's QPs, SRQs, MRs, windows and address handles",
    ("in_use", "cq"): "First destroy the QPs that complete on it",
    ("in_use", "srq"): "First destroy the QPs that receive from it",
    ("in_use", "qp"): "First detach it from its multicast groups",
    ("in_use", "mr"): "First invalidate or deallocate the windows that are bound to it",
}


def find(records: Records) -> list[Incident]:
    return [_incident(records, entry) for entry in records.of_kind("refusal") if not entry["probe"]]


def call_of(entry: Entry) -> str:
    return f"{'ibv' if entry['pid'] else 'ib'}_{entry.word('call')}"


def errno_of(entry: Entry) -> str:
    number = entry["errno"]
    return "EOPNOTSUPP" if number == errno.EOPNOTSUPP else errno.errorcode.get(number, str(number))


def _incident(records: Records, entry: Entry) -> Incident:
    cause, field, value = entry.word("cause"), entry.word("field"), entry["value"]
    values = dict(entry.fields, guest=node_of(entry.node), call=call_of(entry),
                  errno=errno_of(entry), hex=hex(value),
                  bits=_bits(field, value), value_state=_member("", _STATES, value),
                  opcode=_member("IBV_WR_", _OPCODES, value))
    for name in "type", "state":
        values.setdefault(name, "unknown")
    step = f", {values['state']} to {values['next_state']}" * (entry.word("call") == "modify_qp")
    template = _FINDINGS[cause]
    on_qp = f" for QP {entry.word('qpn')}" if entry["connection"] else ""
    times = f" {entry['count']} times, the last" if entry["count"] > 1 else ""
    return Incident(
        "refused", entry,
        headline=f"{records.caller(entry.node, entry['pid'])} got {values['errno']} from "
                 f"{values['call']}{on_qp}{times}",
        finding=Finding(cause, f"{values['call']}{step}: {template.why.format_map(values)}.",
                        f"{_FIXES.get((cause, field), template.fix).format_map(values)}."))


def _member(prefix: str, names: list[str], value: int) -> str:
    return prefix + names[value] if value < len(names) else str(value)


def _bits(field: str, value: int) -> str:
    prefix, names = _BITS.get(field, ("", []))
    unnamed = value >> len(names) << len(names)
    return " | ".join([prefix + name for bit, name in enumerate(names) if value >> bit & 1]
                      + [hex(unnamed)] * bool(unnamed or not value))
