// SPDX-License-Identifier: GPL-2.0
/* The record as text, for debugfs. */
#include <linux/seq_file.h>

#include "names.h"
#include "record.h"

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
