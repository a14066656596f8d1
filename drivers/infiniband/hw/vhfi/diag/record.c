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
#include <linux/seq_file.h>

#include "diag.h"
#include "names.h"

#define VHFI_RECORD_ENTRIES	128
/* How far back to look for an entry to count a repeat in. */
#define VHFI_RECORD_LOOKBACK	16

enum vhfi_record_kind {
	VHFI_RECORD_ERROR,
	VHFI_RECORD_RETRY,
	VHFI_RECORD_DROP,
	VHFI_RECORD_WARNING,
	VHFI_RECORD_REFUSAL,
	VHFI_RECORD_KINDS
};

struct vhfi_recorded_qp {
	u32 remote_qpn, sq_psn, rq_psn, r_psn, qkey, receive_length, max_send_wr;
	pid_t pid;
	u16 dlid, mtu, pkey, pkey_index;
	u8 type, state, access, timeout, retry_cnt, rnr_retry, max_dest_rd_atomic;
};

struct vhfi_recorded_request {
	u64 wr_id, vaddr;
	u32 cq_id, spsn, lpsn, length, rkey;
	u8 verb;
};

struct vhfi_recorded_packet {
	u32 length;
	u16 slid, pkey;
	u8 opcode;
};

struct vhfi_record_entry {
	/* Entries that agree in these are repeats. */
	struct_group(key,
		u32 qpn;
		u32 connection;		/* zero if there is no such QP */
		u32 cid;		/* zero if there is no request */
		u32 reason;		/* a cause, a retry's trigger, or a refusal's hash */
		pid_t caller;		/* of a refused verb */
	);
	u64 first_ns, last_ns;
	u32 count;
	u32 psn, last_psn;
	u16 lid;
	u8 status;
	bool recovered;
	bool refused;
	/* The caller was finding out what the adapter can do, and has adapted to the refusal. */
	bool probe;
	struct vhfi_recorded_qp qp;
	struct vhfi_recorded_request request;
	struct vhfi_recorded_packet packet;
	struct vhfi_refused_access access;
	struct vhfi_refusal refusal;
};

struct vhfi_record {
	spinlock_t lock;	/* all of it; no other lock is taken inside */
	u64 added[VHFI_RECORD_KINDS];
	struct vhfi_record_entry entries[VHFI_RECORD_KINDS][VHFI_RECORD_ENTRIES];
};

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

static bool vhfi_is_lkey_cause(enum vhfi_cause cause)
{
	return cause == VHFI_CAUSE_lkey || cause == VHFI_CAUSE_bind_mr;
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

const char * const vhfi_qp_type_names[] = {
	[IB_QPT_SMI] = "SMI", [IB_QPT_GSI] = "GSI", [IB_QPT_RC] = "RC",
	[IB_QPT_UC] = "UC", [IB_QPT_UD] = "UD",
};

const char * const vhfi_qp_state_names[] = {
	[IB_QPS_RESET] = "RESET", [IB_QPS_INIT] = "INIT", [IB_QPS_RTR] = "RTR",
	[IB_QPS_RTS] = "RTS", [IB_QPS_SQD] = "SQD", [IB_QPS_SQE] = "SQE",
	[IB_QPS_ERR] = "ERR",
};

#define VHFI_CAUSE_NAME(name, ...) #name,
#define VHFI_OPCODE_NAME(name, opcode, extended) VHFI_NAME_ELEMENT(opcode, #name)

static const char * const vhfi_cause_names[] = { VHFI_CAUSES(VHFI_CAUSE_NAME) };
static const char * const vhfi_problem_names[] = { VHFI_PROBLEMS(VHFI_CAUSE_NAME) };
static const char * const vhfi_opcode_names[U8_MAX + 1] = { VHFI_OPCODES(VHFI_OPCODE_NAME) };
static const char * const vhfi_verb_names[] = { VHFI_VERBS(VHFI_NAME_ELEMENT) };
static const char * const vhfi_status_names[] = { VHFI_STATUSES(VHFI_NAME_ELEMENT) };
static const char * const vhfi_trigger_names[] = { VHFI_RESTART_TRIGGERS(VHFI_NAME_ELEMENT) };

static void vhfi_show_qp(struct seq_file *seq, const struct vhfi_recorded_qp *qp)
{
	seq_printf(seq, " type %s state %s pid %d remote_qpn 0x%x dlid %u mtu %u",
		   vhfi_qp_type_names[qp->type], vhfi_qp_state_names[qp->state], qp->pid,
		   qp->remote_qpn, qp->dlid, qp->mtu);
	seq_printf(seq, " pkey 0x%x pkey_index %u qkey 0x%x qp_access 0x%x receive_length %u",
		   qp->pkey, qp->pkey_index, qp->qkey, qp->access, qp->receive_length);
	seq_printf(seq, " sq_psn 0x%x rq_psn 0x%x r_psn 0x%x timeout %u retry_cnt %u rnr_retry %u",
		   qp->sq_psn, qp->rq_psn, qp->r_psn, qp->timeout, qp->retry_cnt, qp->rnr_retry);
	seq_printf(seq, " max_send_wr %u max_dest_rd_atomic %u", qp->max_send_wr,
		   qp->max_dest_rd_atomic);
}

static void vhfi_show_request(struct seq_file *seq, u32 cid,
			      const struct vhfi_recorded_request *request)
{
	seq_printf(seq, " cq_id %u cid %u wr_id 0x%llx verb %s length %u spsn 0x%x lpsn 0x%x",
		   request->cq_id, cid, request->wr_id, vhfi_verb_names[request->verb],
		   request->length, request->spsn, request->lpsn);
	seq_printf(seq, " vaddr 0x%llx rkey 0x%x", request->vaddr, request->rkey);
}

static void vhfi_show_access(struct seq_file *seq, const struct vhfi_refused_access *refused,
			     bool local)
{
	const struct vhfi_access *access = &refused->access;

	if (local)
		seq_printf(seq, " sge_problem %s sge_addr 0x%llx sge_length %llu lkey 0x%x",
			   vhfi_cause_names[refused->cause], access->vaddr, access->length,
			   access->key);
	else
		seq_printf(seq, " vaddr 0x%llx length %llu rkey 0x%x",
			   access->vaddr, access->length, access->key);
	seq_printf(seq, " wanted_access 0x%x mr_iova 0x%llx mr_length %llu mr_access 0x%x",
		   access->wanted, refused->mr_iova, refused->mr_length, refused->mr_access);
}

static void vhfi_show_drop(struct seq_file *seq, const struct vhfi_record_entry *entry)
{
	seq_printf(seq, "kind drop cause %s op %s slid %u packet_pkey 0x%x payload %u",
		   vhfi_cause_names[entry->reason],
		   vhfi_opcode_names[entry->packet.opcode] ?: "UNKNOWN",
		   entry->packet.slid, entry->packet.pkey, entry->packet.length);
}

static void vhfi_show_refusal(struct seq_file *seq, const struct vhfi_record_entry *entry)
{
	const struct vhfi_refusal *refusal = &entry->refusal;

	seq_printf(seq, "kind refusal cause %s call %s field %s value %llu limit %llu errno %u",
		   vhfi_problem_names[refusal->problem], refusal->call, refusal->field,
		   refusal->value, refusal->limit, refusal->error);
	seq_printf(seq, " next_state %s probe %u", vhfi_qp_state_names[refusal->next_state],
		   entry->probe);
	if (!entry->connection)
		seq_printf(seq, " pid %d", entry->caller);
}

static void vhfi_show_entry(struct seq_file *seq, enum vhfi_record_kind kind,
			    const struct vhfi_record_entry *entry, u64 now)
{
	if (kind == VHFI_RECORD_DROP)
		vhfi_show_drop(seq, entry);
	else if (kind == VHFI_RECORD_REFUSAL)
		vhfi_show_refusal(seq, entry);
	else if (kind == VHFI_RECORD_RETRY)
		seq_printf(seq, "kind retry trigger %s recovered %u",
			   vhfi_trigger_names[entry->reason], entry->recovered);
	else if (kind == VHFI_RECORD_WARNING)
		seq_printf(seq, "kind warning cause %s refused %u",
			   vhfi_cause_names[entry->reason], entry->refused);
	else
		seq_printf(seq, "kind error cause %s status %s status_number %u",
			   vhfi_cause_names[entry->reason], vhfi_status_names[entry->status],
			   entry->status);
	if (entry->access.cause)
		vhfi_show_access(seq, &entry->access, vhfi_is_lkey_cause(entry->reason));

	seq_printf(seq, " count %u first_age_us %llu last_age_us %llu", entry->count,
		   (now - entry->first_ns) / NSEC_PER_USEC, (now - entry->last_ns) / NSEC_PER_USEC);
	seq_printf(seq, " lid %u qpn 0x%x connection %u psn 0x%x last_psn 0x%x",
		   entry->lid, entry->qpn, entry->connection, entry->psn, entry->last_psn);
	if (entry->connection)
		vhfi_show_qp(seq, &entry->qp);
	if (entry->cid)
		vhfi_show_request(seq, entry->cid, &entry->request);
	seq_putc(seq, '\n');
}

/* One line for each entry, by kind and then oldest first.  All ages are from one moment. */
int vhfi_record_show(struct seq_file *seq, struct vhfi_record *record)
{
	struct vhfi_record *copy = kvmalloc(sizeof(*copy), GFP_KERNEL);
	enum vhfi_record_kind kind;
	u64 now, i;

	if (!copy)
		return -ENOMEM;
	spin_lock_irq(&record->lock);
	memcpy(copy->added, record->added, sizeof(copy->added));
	memcpy(copy->entries, record->entries, sizeof(copy->entries));
	now = ktime_get_ns();
	spin_unlock_irq(&record->lock);

	for (kind = 0; kind < VHFI_RECORD_KINDS; kind++)
		for (i = copy->added[kind] - min_t(u64, copy->added[kind], VHFI_RECORD_ENTRIES);
		     i < copy->added[kind]; i++)
			vhfi_show_entry(seq, kind, &copy->entries[kind][i % VHFI_RECORD_ENTRIES],
					now);
	kvfree(copy);
	return 0;
}
