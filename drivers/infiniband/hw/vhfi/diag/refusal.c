// SPDX-License-Identifier: GPL-2.0
/* Tracing and recording the verbs that the driver or its provider refuses. */
#include <linux/ctype.h>

#include "diag.h"
#include "trace_tx.h"

static void vhfi_report(struct vhfi_dev *dev, const struct vhfi_process *process,
			struct rvt_qp *qp, const struct vhfi_refusal *refusal)
{
	trace_vhfi_refused(dev, qp, refusal);
	vhfi_record_refusal(dev, process, qp, refusal);
}

static pid_t *vhfi_refused_thread(struct vhfi_process *process)
{
	return &process->refused_threads[current->pid % ARRAY_SIZE(process->refused_threads)];
}

/* Returns @err.  If @why has no field, the errno is all that is known. */
int vhfi_refuse_verb(struct vhfi_call call, int err, const struct vhfi_reason *why)
{
	struct vhfi_refusal refusal = { .error = -err, .next_state = call.next_state };

	strscpy(refusal.call, call.name, sizeof(refusal.call));
	if (why && why->field) {
		strscpy(refusal.field, why->field, sizeof(refusal.field));
		refusal.problem = why->problem;
		refusal.value = why->value;
		refusal.limit = why->limit;
	} else {
		strscpy(refusal.field, "none", sizeof(refusal.field));
		refusal.problem = err == -ENOMEM ? VHFI_PROBLEM_exhausted : VHFI_PROBLEM_other;
	}
	if (call.process->pid)
		WRITE_ONCE(*vhfi_refused_thread(call.process), current->pid);
	vhfi_report(call.dev, call.process, call.qp, &refusal);
	return err;
}

/* A name must not break the record's lines, or those of a trace. */
static bool vhfi_is_name(const char *name, size_t size)
{
	size_t i;

	for (i = 0; i < size && (isalnum(name[i]) || name[i] == '_' || name[i] == '.'); i++)
		;
	return i && i < size && !name[i];
}

/* The provider reports every failure, since it cannot tell whether the driver has seen the verb. */
int vhfi_refused_in_provider(struct vhfi_dev *dev, struct vhfi_process *process, struct rvt_qp *qp,
			     struct vhfi_refusal *refusal)
{
	if (refusal->problem >= VHFI_NUM_PROBLEMS || refusal->next_state > IB_QPS_ERR ||
	    !vhfi_is_name(refusal->call, sizeof(refusal->call)) ||
	    !vhfi_is_name(refusal->field, sizeof(refusal->field)))
		return -EINVAL;
	if (cmpxchg(vhfi_refused_thread(process), current->pid, 0) != current->pid)
		vhfi_report(dev, process, qp, refusal);
	return 0;
}
