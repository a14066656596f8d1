/* SPDX-License-Identifier: GPL-2.0 */
/* The headers that the driver sends and receives, and the packets that are dropped. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM vhfi_ibhdrs

#if !defined(VHFI_TRACE_IBHDRS_H) || defined(TRACE_HEADER_MULTI_READ)
#define VHFI_TRACE_IBHDRS_H

#include <linux/tracepoint.h>

#include "dev/hw.h"
#include "trace_common.h"

/* These decode the extended headers, so call them only for an enabled event. */
void vhfi_trace_input(struct vhfi_dev *dev, const struct vhfi_packet *packet);
void vhfi_trace_output(struct rvt_qp *qp, const struct vhfi_tx *tx);

DECLARE_EVENT_CLASS(vhfi_ibhdr_class,
	TP_PROTO(struct vhfi_dev *device, u32 qpn, const struct vhfi_lrh *lrh,
		 const struct vhfi_bth *bth, bool ack_req, u32 packets, const char *extended),
	TP_ARGS(device, qpn, lrh, bth, ack_req, packets, extended),
	TP_STRUCT__entry(
		__string(dev, dev_name(&device->rdi.ibdev.dev))
		__field(u32, qpn)
		__field(u16, slid)
		__field(u16, dlid)
		__field(u8, sl)
		__field(u8, op)
		__field(u8, se)
		__field(u8, m)
		__field(u16, pkey)
		__field(u32, dest_qpn)
		__field(u8, a)
		__field(u32, bth_psn)
		__field(u32, packets)
		__string(extended, extended)
	),
	TP_fast_assign(
		vhfi_assign_str(dev, dev_name(&device->rdi.ibdev.dev));
		__entry->qpn = qpn;
		__entry->slid = be16_to_cpu(lrh->slid);
		__entry->dlid = be16_to_cpu(lrh->dlid);
		__entry->sl = be16_get_bits(lrh->flags, VHFI_LRH_SL);
		__entry->op = bth->opcode;
		__entry->se = !!(bth->flags & VHFI_BTH_SOLICITED);
		__entry->m = !!(bth->flags & VHFI_BTH_MIGRATED);
		__entry->pkey = be16_to_cpu(bth->pkey);
		__entry->dest_qpn = be32_get_bits(bth->qp, VHFI_BTH_QPN);
		__entry->a = ack_req;
		__entry->bth_psn = be32_to_cpu(bth->psn) & VHFI_PSN_MASK;
		__entry->packets = packets;
		vhfi_assign_str(extended, extended);
	),
	TP_printk(VHFI_QP_FORMAT
		  "slid %u dlid %u sl %u op %s se %u m %u pkey 0x%x dest_qpn 0x%x a %u bth_psn 0x%x packets %u%s",
		  VHFI_QP_VALUES, __entry->slid, __entry->dlid, __entry->sl,
		  vhfi_show_opcode(__entry->op), __entry->se, __entry->m, __entry->pkey,
		  __entry->dest_qpn, __entry->a, __entry->bth_psn, __entry->packets,
		  __get_str(extended))
);

/* Each header that reaches the driver.  Suppressed TID data headers do not. */
DEFINE_EVENT(vhfi_ibhdr_class, vhfi_input_ibhdr,
	TP_PROTO(struct vhfi_dev *device, u32 qpn, const struct vhfi_lrh *lrh,
		 const struct vhfi_bth *bth, bool ack_req, u32 packets, const char *extended),
	TP_ARGS(device, qpn, lrh, bth, ack_req, packets, extended)
);

/* The first header of each descriptor.  "a" is set if any of its packets has AckReq. */
DEFINE_EVENT(vhfi_ibhdr_class, vhfi_output_ibhdr,
	TP_PROTO(struct vhfi_dev *device, u32 qpn, const struct vhfi_lrh *lrh,
		 const struct vhfi_bth *bth, bool ack_req, u32 packets, const char *extended),
	TP_ARGS(device, qpn, lrh, bth, ack_req, packets, extended)
);

VHFI_CAUSES(VHFI_DEFINE_CAUSE)

/*
 * The driver or the device has dropped or refused a packet for the QP qpn at the
 * port dlid.  unreported counts the device's earlier drops that have no event.
 */
TRACE_EVENT_FN(vhfi_packet_drop,
	TP_PROTO(struct vhfi_dev *device, const struct vhfi_packet *packet, enum vhfi_cause cause,
		 u32 unreported),
	TP_ARGS(device, packet, cause, unreported),
	TP_STRUCT__entry(
		__string(dev, dev_name(&device->rdi.ibdev.dev))
		__field(u32, qpn)
		__field(u32, psn)
		__field(u8, op)
		__field(u8, cause)
		__field(u16, slid)
		__field(u16, dlid)
		__field(u32, unreported)
	),
	TP_fast_assign(
		vhfi_assign_str(dev, dev_name(&device->rdi.ibdev.dev));
		__entry->qpn = packet->qpn;
		__entry->psn = packet->psn;
		__entry->op = packet->opcode;
		__entry->cause = cause;
		__entry->slid = be16_to_cpu(packet->lrh->slid);
		__entry->dlid = be16_to_cpu(packet->lrh->dlid);
		__entry->unreported = unreported;
	),
	TP_printk(VHFI_QP_FORMAT "psn 0x%x op %s slid %u dlid %u cause %s unreported %u",
		  VHFI_QP_VALUES, __entry->psn, vhfi_show_opcode(__entry->op), __entry->slid,
		  __entry->dlid, vhfi_show_cause(__entry->cause), __entry->unreported),
	vhfi_drop_event_enable, vhfi_drop_event_disable
);

#endif /* VHFI_TRACE_IBHDRS_H */

#undef TRACE_INCLUDE_PATH
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace_ibhdrs
#include <trace/define_trace.h>
