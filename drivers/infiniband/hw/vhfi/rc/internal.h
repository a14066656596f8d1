/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of rc/ share. */
#ifndef VHFI_RC_INTERNAL_H
#define VHFI_RC_INTERNAL_H

#include "dev/hw.h"
#include "diag/diag.h"
#include "rc/rc.h"
#include "tid/tid.h"
#include "wq/wq.h"

/* responder.c */
void vhfi_rc_receive_request(struct rvt_qp *qp, struct vhfi_packet *packet);

/* response.c */
void vhfi_rc_repeat_response(struct rvt_qp *qp, u8 index, const struct vhfi_read *read);

/* inbound_write.c */
bool vhfi_rc_write_report(struct rvt_qp *qp, const struct vhfi_recv_entry *report);
bool vhfi_rc_repeat_write(struct rvt_qp *qp, const struct vhfi_packet *packet);
void vhfi_rc_poll_writes(struct rvt_qp *qp);
void vhfi_rc_check_write_keys(struct rvt_qp *qp);

/* ack.c */
void vhfi_rc_queue_ack(struct rvt_qp *qp);
void vhfi_rc_queue_nak(struct rvt_qp *qp, u8 syndrome, u32 psn);
void vhfi_rc_queue_fatal_nak(struct rvt_qp *qp, u8 syndrome, u32 psn, enum vhfi_cause cause);
bool vhfi_rc_send_nak(struct rvt_qp *qp, u8 syndrome, u32 psn);
void vhfi_rc_send_ack_or_nak(struct rvt_qp *qp);
u32 vhfi_rc_executed_psn(struct rvt_qp *qp);

/* recovery.c */
void vhfi_rc_note_retry(struct rvt_qp *qp, enum vhfi_restart_cause cause);
void vhfi_rc_wait_for_grant(struct rvt_qp *qp, u32 aeth);
void vhfi_rc_end_grant_wait(struct rvt_qp *qp);
void vhfi_rc_note_progress(struct rvt_qp *qp);
void vhfi_rc_advance(struct rvt_qp *qp, u32 psn);
bool vhfi_rc_poll_flow(struct rvt_qp *qp);
bool vhfi_rc_restart(struct rvt_qp *qp, enum vhfi_restart_cause cause);
void vhfi_rc_wait_rnr(struct rvt_qp *qp, u32 aeth);

#endif /* VHFI_RC_INTERNAL_H */
