/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: TID RDMA
 *
 * Normal operation: the end that receives the data owns a flow and, for each
 * segment, a slot.  A slot binds the segment's memory to a range of the flow's
 * PSNs.  The device checks the sequence of the data packets and places them, and
 * reports only the end of a segment or the first gap.  opfn.c first negotiates
 * whether a connection uses TID RDMA at all.
 *
 * For a READ, the requester programs a slot and sends its number in a TID_READ_REQ.
 * The responder answers with TID_READ_RESP packets that name the slot.  For a WRITE,
 * one TID_WRITE_REQ announces the whole message.  The responder programs slots and
 * grants each in a TID_WRITE_RESP, the requester sends the granted data, and a
 * TID_ACK says how far memory has been written.
 *
 * Recovery: after a loss the flow waits at the missing packet.  With selective repeat
 * the device keeps what comes later and reports each gap, and the flow's owner asks for
 * just those packets.  The driver remembers nothing of a gap: the device reports it again
 * if need be.  Otherwise, and whenever rc/ restarts, a READ's requester asks again from
 * the missing packet on, and a WRITE's responder grants again from there.  Slots,
 * generation and segment boundaries do not change.  rc/ owns the timers.
 *
 * Locks: a function that takes a QP needs its r_lock and s_lock.  Inside those, a
 * pool's lock protects its bitmap and waiters, and write_slots_lock protects the
 * table of slots that peers may write to.  No function takes another QP's locks.
 */
#ifndef VHFI_TID_H
#define VHFI_TID_H

#include "vhfi.h"

/* write_slots.c */
void vhfi_tid_revoke_key(struct vhfi_dev *dev, u32 rkey);

/* setup.c */
int vhfi_tid_resources_init(struct vhfi_tid_resources *resources);
void vhfi_tid_resources_free(struct vhfi_tid_resources *resources);
void vhfi_tid_qp_init(struct vhfi_tid_qp *tid, struct rvt_qp *qp);
void vhfi_tid_release_unused(struct rvt_qp *qp);
void vhfi_tid_stop(struct rvt_qp *qp);

/* opfn.c */
void vhfi_opfn_build_request(struct rvt_qp *qp, struct vhfi_tx *tx);
void vhfi_opfn_send_reply(struct rvt_qp *qp);
void vhfi_opfn_receive(struct rvt_qp *qp, const struct vhfi_packet *packet);

/* path.c */
enum vhfi_path vhfi_tid_path(struct rvt_qp *qp, const struct rvt_swqe *wqe);
void vhfi_tid_read_start(struct rvt_qp *qp, struct rvt_swqe *wqe, enum vhfi_path path);
void vhfi_tid_write_start(struct rvt_qp *qp, struct rvt_swqe *wqe, enum vhfi_path path);

/* read_requester.c */
struct vhfi_tx *vhfi_tid_read_request(struct rvt_qp *qp, struct rvt_swqe *wqe, u32 *psns);
bool vhfi_tid_read_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report, u32 *psn);
u32 vhfi_tid_read_poll(struct rvt_qp *qp);
void vhfi_tid_read_stop(struct rvt_qp *qp);

/* read_responder.c */
const struct vhfi_reth *vhfi_tid_read_parse(struct rvt_qp *qp, const struct vhfi_packet *packet,
					    struct vhfi_tid_target *target, bool *ends_message);
bool vhfi_tid_read_is_selective(const struct vhfi_packet *packet);
void vhfi_tid_read_accepted(struct rvt_qp *qp, u32 psn, const struct vhfi_tid_target *target,
			    u32 length);
void vhfi_tid_read_build_response(struct rvt_qp *qp, struct vhfi_tx *tx,
				  const struct vhfi_tid_target *target, u32 offset,
				  u32 psn, bool ends);

/* write_requester.c */
void vhfi_tid_write_build_request(struct rvt_qp *qp, struct vhfi_tx *tx,
				  const struct rvt_swqe *wqe, u32 psn);
enum vhfi_cause vhfi_tid_write_take_grant(struct rvt_qp *qp, const struct vhfi_packet *packet,
					  bool *after_gap);
int vhfi_tid_write_send_data(struct rvt_qp *qp);
void vhfi_tid_write_send_complete(struct rvt_qp *qp, const struct vhfi_tx *tx);

/* write_responder.c */
enum vhfi_cause vhfi_tid_write_accept(struct rvt_qp *qp, const struct vhfi_packet *packet,
				      u32 *psns);
enum vhfi_cause vhfi_tid_write_check_keys(struct rvt_qp *qp);
bool vhfi_tid_write_poll(struct rvt_qp *qp);
bool vhfi_tid_write_is_ending(struct rvt_qp *qp);
bool vhfi_tid_write_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report);
bool vhfi_tid_write_repeat(struct rvt_qp *qp, u32 psn);
enum vhfi_grant_outcome vhfi_tid_write_grant(struct rvt_qp *qp);
void vhfi_tid_write_build_ack(struct rvt_qp *qp, struct vhfi_tx *tx, u32 psn);
void vhfi_tid_write_reopen(struct rvt_qp *qp);
void vhfi_tid_write_stop(struct rvt_qp *qp);

#endif /* VHFI_TID_H */
