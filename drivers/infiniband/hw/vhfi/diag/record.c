// SPDX-License-Identifier: GPL-2.0
/*
 * The record: the latest errors, retries, drops, warnings and refused verbs, kept so that a
 * failure can be explained after its program has exited.
 *
 * Nothing is recorded on the normal path.  Each kind has a ring of its own, and repeats
 * are counted in one entry, so that the many drops after one lost packet do not push out
 * the failure that it caused.
 */
#include <linux/jhash.h>

#include "record.h"

/* How far back to look for an entry to count a repeat in. */
#define VHFI_RECORD_LOOKBACK	16

struct vhfi_record *vhfi_record_alloc(void)
{
	struct vhfi_record *record = kvzalloc(sizeof(*record), GFP_KERNEL);

	if (record)
		spin_lock_init(&record->lock);
	return record;
}

void vhfi_record_free(struct vhfi_record *record)
{
	kvfree(record);
}

/* Returns NULL once @age, which is 0 for the newest entry, is too far back to look. */
static struct vhfi_record_entry *vhfi_recent_entry(struct vhfi_record *record,
						   enum vhfi_record_kind kind, unsigned int age)
{
	u64 added = record->added[kind];

	if (age >= min_t(u64, added, VHFI_RECORD_LOOKBACK))
		return NULL;
	return &record->entries[kind][(added - 1 - age) % VHFI_RECORD_ENTRIES];
}

static struct vhfi_record_entry *vhfi_find_repeat(struct vhfi_record *record,
						  enum vhfi_record_kind kind,
						  const struct vhfi_record_entry *entry)
{
	struct vhfi_record_entry *old;
	unsigned int age;

	for (age = 0; (old = vhfi_recent_entry(record, kind, age)); age++)
		if (!memcmp(&old->key, &entry->key, sizeof(entry->key)))
			return old;
	return NULL;
}

static bool vhfi_may_be_probe(const struct vhfi_record_entry *entry)
{
	return !entry->connection && (entry->refusal.problem == VHFI_PROBLEM_too_large ||
				      entry->refusal.problem == VHFI_PROBLEM_unsupported);
}

static void vhfi_record_add(struct vhfi_dev *dev, enum vhfi_record_kind kind,
			    const struct vhfi_record_entry *entry)
{
	struct vhfi_record *record = dev->record;
	struct vhfi_record_entry *kept;
	u64 now = ktime_get_ns();
	unsigned long flags;

	spin_lock_irqsave(&record->lock, flags);
	kept = vhfi_find_repeat(record, kind, entry);
	if (!kept) {
		kept = &record->entries[kind][record->added[kind]++ % VHFI_RECORD_ENTRIES];
		*kept = *entry;
		kept->lid = dev->port.lid;
		kept->first_ns = now;
	}
	kept->count++;
	kept->last_psn = entry->psn;
	kept->last_ns = now;
	/* A search for a limit may end with a refusal. */
	if (vhfi_may_be_probe(entry) && entry->refusal.value != kept->refusal.value)
		kept->probe = true;
	kept->refusal = entry->refusal;
	spin_unlock_irqrestore(&record->lock, flags);
}

static void vhfi_record_qp(struct vhfi_record_entry *entry, struct rvt_qp *qp)
{
	struct vhfi_qp *priv = qp->priv;

	entry->qpn = qp->ibqp.qp_num;
	entry->connection = priv->connection;
	entry->qp = (struct vhfi_recorded_qp) {
		.remote_qpn = qp->remote_qpn,
		.sq_psn = priv->sq_psn,
		.rq_psn = priv->rq_psn,
		.r_psn = qp->r_psn,
		.qkey = qp->qkey,
		.receive_length = qp->r_len,
		.max_send_wr = qp->s_size - 1,
		.pid = priv->process->pid,
		.dlid = rdma_ah_get_dlid(&qp->remote_ah_attr),
		.mtu = qp->pmtu,
		.pkey = priv->dev->port.pkeys[qp->s_pkey_index],
		.pkey_index = qp->s_pkey_index,
		.type = qp->ibqp.qp_type,
		.state = qp->state,
		.access = qp->qp_access_flags,
		.timeout = qp->timeout,
		.retry_cnt = qp->s_retry_cnt,
		.rnr_retry = qp->s_rnr_retry_cnt,
		.max_dest_rd_atomic = qp->r_max_rd_atomic,
	};
}

static void vhfi_record_request(struct vhfi_record_entry *entry, struct rvt_qp *qp,
				const struct rvt_swqe *wqe)
{
	struct vhfi_recorded_request *request = &entry->request;

	entry->cid = vhfi_wqe_id(wqe).cid;
	entry->psn = vhfi_psn_add(qp->s_last_psn, 1);
	request->wr_id = wqe->wr.wr_id;
	request->cq_id = qp->ibqp.send_cq->res.id;
	request->spsn = wqe->psn;
	request->lpsn = wqe->lpsn;
	request->length = wqe->length;
	request->verb = wqe->wr.opcode;

	switch (vhfi_qp_dev(qp)->rdi.wc_opcode[wqe->wr.opcode]) {
	case IB_WC_RDMA_READ:
	case IB_WC_RDMA_WRITE:
		request->vaddr = wqe->rdma_wr.remote_addr;
		request->rkey = wqe->rdma_wr.rkey;
		break;
	case IB_WC_COMP_SWAP:
	case IB_WC_FETCH_ADD:
		request->vaddr = wqe->atomic_wr.remote_addr;
		request->rkey = wqe->atomic_wr.rkey;
		break;
	case IB_WC_BIND_MW:
		request->vaddr = vhfi_wqe_bind(wqe)->addr;
		request->rkey = vhfi_wqe_bind(wqe)->rkey;
		break;
	case IB_WC_LOCAL_INV:
		request->rkey = wqe->wr.ex.invalidate_rkey;
		break;
	default:
		if (wqe->wr.opcode == IB_WR_SEND_WITH_INV)
			request->rkey = wqe->wr.ex.invalidate_rkey;
	}
}

void vhfi_record_packet(struct vhfi_dev *dev, struct rvt_qp *qp,
			const struct vhfi_packet *packet, enum vhfi_cause cause)
{
	struct vhfi_record_entry entry = {
		.qpn = packet->qpn,
		.reason = cause,
		.psn = packet->psn,
		.packet.length = packet->length,
		.packet.slid = be16_to_cpu(packet->lrh->slid),
		.packet.pkey = be16_to_cpu(packet->bth->pkey),
		.packet.opcode = packet->opcode,
	};

	if (qp)
		vhfi_record_qp(&entry, qp);
	if (qp && (vhfi_is_rkey_cause(cause) || cause == VHFI_CAUSE_lkey))
		entry.access = vhfi_qp(qp)->refused_access;
	vhfi_record_add(dev, VHFI_RECORD_DROP, &entry);
}

void vhfi_record_retry(struct rvt_qp *qp, struct rvt_swqe *wqe, u32 psn,
		       enum vhfi_restart_cause trigger)
{
	struct vhfi_record_entry entry = { .reason = trigger };

	vhfi_record_qp(&entry, qp);
	vhfi_record_request(&entry, qp, wqe);
	entry.psn = psn;
	wqe->wr.send_flags |= VHFI_SEND_RETRIED;
	vhfi_record_add(vhfi_qp_dev(qp), VHFI_RECORD_RETRY, &entry);
}

/* A request that was retried has been acknowledged. */
void vhfi_record_recovered(struct rvt_qp *qp, const struct rvt_swqe *wqe)
{
	struct vhfi_record *record = vhfi_qp_dev(qp)->record;
	struct vhfi_record_entry *entries = record->entries[VHFI_RECORD_RETRY];
	unsigned int i;

	spin_lock(&record->lock);
	for (i = 0; i < VHFI_RECORD_ENTRIES; i++)
		if (entries[i].cid == vhfi_wqe_id(wqe).cid)
			entries[i].recovered = true;
	spin_unlock(&record->lock);
}

/* @wqe is NULL for a failure of the responder, a receive or a CQ. */
void vhfi_record_error(struct rvt_qp *qp, const struct rvt_swqe *wqe, enum ib_wc_status status,
		       enum vhfi_cause cause)
{
	struct vhfi_record_entry entry = { .reason = cause, .status = status, .psn = qp->r_psn };

	vhfi_record_qp(&entry, qp);
	if (wqe)
		vhfi_record_request(&entry, qp, wqe);
	if (vhfi_is_lkey_cause(cause))
		entry.access = vhfi_qp(qp)->refused_access;
	vhfi_record_add(vhfi_qp_dev(qp), VHFI_RECORD_ERROR, &entry);
}

/* A post that hardware would refuse.  The caller holds s_hlock alone. */
void vhfi_record_overrun(struct rvt_qp *qp, enum vhfi_cause cause, bool refused)
{
	struct vhfi_record_entry entry = { .reason = cause, .refused = refused };

	vhfi_record_qp(&entry, qp);
	vhfi_record_add(vhfi_qp_dev(qp), VHFI_RECORD_WARNING, &entry);
}

/* The QP's locks may not be held, so its fields need not agree with each other. */
void vhfi_record_refusal(struct vhfi_dev *dev, const struct vhfi_process *process,
			 struct rvt_qp *qp, const struct vhfi_refusal *refusal)
{
	struct vhfi_record_entry entry = { .caller = process->pid, .refusal = *refusal };

	entry.reason = jhash(refusal->field, strlen(refusal->field),
			     jhash(refusal->call, strlen(refusal->call), refusal->problem));
	if (qp)
		vhfi_record_qp(&entry, qp);
	vhfi_record_add(dev, VHFI_RECORD_REFUSAL, &entry);
}

/* A process that asked for too much, and then got the same kind of object, was only probing. */
void vhfi_record_accepted(struct vhfi_dev *dev, const struct vhfi_process *process,
			  const char *call)
{
	struct vhfi_record *record = dev->record;
	struct vhfi_record_entry *old;
	unsigned int age;

	if (!READ_ONCE(record->added[VHFI_RECORD_REFUSAL]))
		return;
	spin_lock_irq(&record->lock);
	for (age = 0; (old = vhfi_recent_entry(record, VHFI_RECORD_REFUSAL, age)); age++)
		if (old->caller == process->pid && vhfi_may_be_probe(old) &&
		    !strcmp(old->refusal.call, call))
			old->probe = true;
	spin_unlock_irq(&record->lock);
}

void vhfi_record_clear(struct vhfi_record *record)
{
	spin_lock_irq(&record->lock);
	memset(record->added, 0, sizeof(record->added));
	spin_unlock_irq(&record->lock);
}
