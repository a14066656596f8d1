// SPDX-License-Identifier: GPL-2.0
/* Modifies and queries QPs, by the field names of struct ibv_qp_attr. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "verbs_shell.h"

#define FIELD(name, mask) \
	{ #name, offsetof(struct ibv_qp_attr, name), sizeof(((struct ibv_qp_attr *)0)->name), mask }

/* Values are copied by their low bytes, as the guests are little-endian. */
static const struct field {
	const char *name;
	size_t offset;
	size_t size;
	int mask;
} fields[] = {
	FIELD(qp_state, IBV_QP_STATE),
	FIELD(cur_qp_state, IBV_QP_CUR_STATE),
	FIELD(port_num, IBV_QP_PORT),
	FIELD(pkey_index, IBV_QP_PKEY_INDEX),
	FIELD(qp_access_flags, IBV_QP_ACCESS_FLAGS),
	FIELD(qkey, IBV_QP_QKEY),
	FIELD(path_mtu, IBV_QP_PATH_MTU),
	FIELD(dest_qp_num, IBV_QP_DEST_QPN),
	FIELD(rq_psn, IBV_QP_RQ_PSN),
	FIELD(sq_psn, IBV_QP_SQ_PSN),
	FIELD(max_rd_atomic, IBV_QP_MAX_QP_RD_ATOMIC),
	FIELD(max_dest_rd_atomic, IBV_QP_MAX_DEST_RD_ATOMIC),
	FIELD(min_rnr_timer, IBV_QP_MIN_RNR_TIMER),
	FIELD(timeout, IBV_QP_TIMEOUT),
	FIELD(retry_cnt, IBV_QP_RETRY_CNT),
	FIELD(rnr_retry, IBV_QP_RNR_RETRY),
	FIELD(path_mig_state, IBV_QP_PATH_MIG_STATE),
	FIELD(alt_timeout, IBV_QP_ALT_PATH),
	FIELD(en_sqd_async_notify, IBV_QP_EN_SQD_ASYNC_NOTIFY),
	FIELD(sq_draining, 0),
};

static int set_field(struct ibv_qp_attr *attr, const char *name, uint64_t value)
{
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (!strcmp(fields[i].name, name)) {
			memcpy((char *)attr + fields[i].offset, &value, fields[i].size);
			return fields[i].mask;
		}
	}
	die("unknown attribute");
}

/* modify QP [NAME VALUE]...  A path's LID comes first, then its GUID for a GRH, then its SL. */
int do_modify(void)
{
	struct ibv_qp *qp = object(number(), KIND_QP);
	struct ibv_qp_attr attr = { .alt_port_num = PORT };
	int mask = 0;

	while (more()) {
		const char *name = word();
		uint64_t value = number();

		if (!strcmp(name, "dlid")) {
			set_path(&attr.ah_attr, value, 0);
			mask |= IBV_QP_AV;
		} else if (!strcmp(name, "dguid")) {
			set_path(&attr.ah_attr, attr.ah_attr.dlid, value);
		} else if (!strcmp(name, "alt_dlid")) {
			set_path(&attr.alt_ah_attr, value, 0);
			mask |= IBV_QP_ALT_PATH;
		} else if (!strcmp(name, "alt_dguid")) {
			set_path(&attr.alt_ah_attr, attr.alt_ah_attr.dlid, value);
		} else if (!strcmp(name, "alt_sl")) {
			attr.alt_ah_attr.sl = value;
		} else {
			mask |= set_field(&attr, name, value);
		}
	}
	return ibv_modify_qp(qp, &attr, mask);
}

/* query QP: [NAME VALUE]... */
int do_query(void)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	int error = ibv_query_qp(object(number(), KIND_QP), &attr, IBV_QP_STATE, &init);

	if (error)
		return error;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		uint64_t value = 0;

		memcpy(&value, (char *)&attr + fields[i].offset, fields[i].size);
		printf(" %s %" PRIu64, fields[i].name, value);
	}
	printf(" sl %u", attr.ah_attr.sl);
	return 0;
}

/* srq_limit SRQ LIMIT */
int do_srq_limit(void)
{
	struct ibv_srq *srq = object(number(), KIND_SRQ);
	struct ibv_srq_attr attr = { .srq_limit = number() };

	return ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT);
}

/* arm_solicited CQ */
int do_arm_solicited(void)
{
	return ibv_req_notify_cq(object(number(), KIND_CQ), 1);
}

/* srq_resize SRQ DEPTH */
int do_srq_resize(void)
{
	struct ibv_srq *srq = object(number(), KIND_SRQ);
	struct ibv_srq_attr attr = { .max_wr = number() };

	return ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR);
}
