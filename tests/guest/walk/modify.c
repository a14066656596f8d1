// SPDX-License-Identifier: GPL-2.0
/* The steps that move QPs between states. */
#include <errno.h>

#include "walk.h"

#define PSN_MASK	0xffffff
/* The RNR delays from 1.28 to 5.12 ms keep a QP that waits from using up the processor. */
#define FIRST_RNR_CODE	14
#define RNR_CODES	5

const char *type_name(const struct qp *qp)
{
	return qp->type == IBV_QPT_RC ? "RC" : qp->type == IBV_QPT_UC ? "UC" : "UD";
}

const char *state_name(enum ibv_qp_state state)
{
	static const char * const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return state < ARRAY_SIZE(names) ? names[state] : "no state";
}

struct qp *partner(const struct qp *qp)
{
	return &qps[(qp - qps) ^ 1];
}

static uint32_t pick_psn(void)
{
	return chance(30) ? PSN_MASK - below(64) : below(PSN_MASK);
}

/* Returns valid values for any transition.  A connection's were chosen at RTR. */
static struct ibv_qp_attr pick_attributes(const struct qp *qp, enum ibv_qp_state to)
{
	struct ibv_qp_attr attr = qp->attr;

	attr.qp_state = to;
	attr.port_num = PORT;
	attr.qkey = 1 + below(2);
	attr.qp_access_flags = REMOTE_ACCESS;
	if (chance(8))
		attr.qp_access_flags &= random64();
	attr.min_rnr_timer = FIRST_RNR_CODE + below(RNR_CODES);
	if (qp->attr.qp_state != IBV_QPS_RTR || to != IBV_QPS_RTS)
		return attr;

	/* On a slow host any timeout could expire, so only a QP without a peer has one. */
	attr.timeout = !qp->peer;
	attr.retry_cnt = qp->peer ? 7 : below(2);
	/* Two QPs that waited for the SRQ would race for its next receive. */
	attr.rnr_retry = qp->peer && !qp->peer->on_srq && chance(70) ? RNR_RETRY_FOREVER : below(3);
	attr.max_rd_atomic = chance(5) ? 0 : 1 + below(MAX_RD_ATOMIC);
	if (qp->peer && qp->peer->attr.max_dest_rd_atomic)
		attr.max_rd_atomic = MIN(attr.max_rd_atomic, qp->peer->attr.max_dest_rd_atomic);
	return attr;
}

static void call_modify(struct qp *qp, struct ibv_qp_attr attr, int mask, int expected)
{
	note("modify qp%td from %s to %s: mask %#x, access %#x, MTU %u, rnr_retry %u, reads %u/%u",
	     qp - qps, state_name(qp->attr.qp_state), state_name(attr.qp_state), mask,
	     attr.qp_access_flags, MTU_BYTES(attr.path_mtu), attr.rnr_retry, attr.max_rd_atomic,
	     attr.max_dest_rd_atomic);
	check_result("modify_qp", ibv_modify_qp(qp->ibv, &attr, IBV_QP_STATE | mask), expected);
}

/* Gives one attribute in @mask a value past its limit.  Returns false if it has none. */
static bool spoil_attribute(struct ibv_qp_attr *attr, int mask)
{
	switch (mask & (1 << below(21))) {
	case IBV_QP_PKEY_INDEX:
		attr->pkey_index = ONE_OF(device.max_pkeys, UINT16_MAX);
		return true;
	case IBV_QP_PORT:
		attr->port_num = ONE_OF(0, PORT + 1);
		return true;
	case IBV_QP_PATH_MTU:
		attr->path_mtu = ONE_OF(0, IBV_MTU_4096 + 1);
		return true;
	case IBV_QP_TIMEOUT:
		attr->timeout = 32;
		return true;
	case IBV_QP_RETRY_CNT:
		attr->retry_cnt = 8;
		return true;
	case IBV_QP_RNR_RETRY:
		attr->rnr_retry = 8;
		return true;
	case IBV_QP_MIN_RNR_TIMER:
		attr->min_rnr_timer = 32;
		return true;
	case IBV_QP_MAX_QP_RD_ATOMIC:
		attr->max_rd_atomic = device.max_qp_init_rd_atom + 1;
		return true;
	case IBV_QP_MAX_DEST_RD_ATOMIC:
		attr->max_dest_rd_atomic = device.max_qp_rd_atom + 1;
		return true;
	default:
		return false;
	}
}

/* A call that is wrong in one way must change nothing, not even the attributes that are right. */
static void modify_wrongly(struct qp *qp, struct ibv_qp_attr attr, int required, int optional)
{
	int mask = required | optional;

	attr.qp_access_flags = 0;
	attr.qkey = 0;
	if (!spoil_attribute(&attr, mask)) {
		if (required && chance(50))
			mask &= ~(required & -required);
		else
			mask |= qp->type == IBV_QPT_UD ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY;
	}
	call_modify(qp, attr, mask, EINVAL);
}

static void modify(struct qp *qp, struct ibv_qp_attr attr)
{
	int required, optional, mask;

	if (!transition_masks(qp, attr.qp_state, &required, &optional)) {
		call_modify(qp, attr, required, EINVAL);
		return;
	}
	if (chance(10))
		modify_wrongly(qp, attr, required, optional);
	mask = required | (optional & random64());
	call_modify(qp, attr, mask, 0);
	tally("%s to %s", state_name(qp->attr.qp_state), state_name(attr.qp_state));

	if (!(mask & IBV_QP_ACCESS_FLAGS))
		attr.qp_access_flags = qp->attr.qp_access_flags;
	if (!(mask & IBV_QP_QKEY))
		attr.qkey = qp->attr.qkey;
	qp->attr = attr;
	if (attr.qp_state == IBV_QPS_RESET)
		model_reset(qp);
}

/* Both ends enter RTR in one step, so no packet meets a QP of another connection. */
static void connect_to(struct qp *qp, struct qp *peer)
{
	struct ibv_qp_attr path = { .ah_attr = own_address(chance(10)) };
	struct qp *ends[] = { qp, peer };
	uint32_t psns[2];
	int i;

	psns[0] = pick_psn();
	psns[1] = pick_psn();
	/* TID RDMA needs the largest MTU. */
	path.path_mtu = chance(70) ? IBV_MTU_4096 : IBV_MTU_256 + below(4);
	for (i = 0; i < 2 && ends[i]; i++) {
		struct ibv_qp_attr attr = pick_attributes(ends[i], IBV_QPS_RTR);

		attr.ah_attr = path.ah_attr;
		attr.path_mtu = path.path_mtu;
		attr.dest_qp_num = peer ? ends[!i]->ibv->qp_num : NO_QPN;
		attr.sq_psn = psns[i];
		attr.rq_psn = psns[!i];
		attr.max_dest_rd_atomic = chance(5) ? 0 : ONE_OF(1, 2, MAX_RD_ATOMIC);
		modify(ends[i], attr);
		ends[i]->peer = ends[!i];
	}
}

static bool enter_rtr(struct qp *qp)
{
	struct qp *other = partner(qp);

	if (qp->type == IBV_QPT_UD)
		connect_to(qp, NULL);
	else if (other->attr.qp_state == IBV_QPS_INIT)
		connect_to(qp, chance(95) ? other : NULL);
	else
		return false;
	return true;
}

static bool draining(const struct qp *qp)
{
	return qp->attr.qp_state == IBV_QPS_SQD && qp->sends.count && qp->sends.requests[0].started;
}

static bool move(struct qp *qp, enum ibv_qp_state to)
{
	enum ibv_qp_state from = qp->attr.qp_state;

	if (from == IBV_QPS_INIT && to == IBV_QPS_RTR)
		return enter_rtr(qp);
	/* Behind a request that waits, nobody can tell which others have started. */
	if (from == IBV_QPS_RTS && to == IBV_QPS_SQD && qp->sends.count > 1)
		return false;
	if (draining(qp) && (to == IBV_QPS_SQD || to == IBV_QPS_RTS))
		return false;
	modify(qp, pick_attributes(qp, to));
	return true;
}

/* Brings a QP one state nearer to carrying traffic.  It may linger, so that posts find it. */
bool step_connect(void)
{
	struct qp *qp = ANY(qps);
	enum ibv_qp_state state = qp->attr.qp_state;

	if (!qp->ibv)
		return false;
	if (state <= IBV_QPS_INIT)
		return move(qp, state + 1);
	if (state == IBV_QPS_ERR)
		return move(qp, IBV_QPS_RESET);
	if (qp->type != IBV_QPT_UD && state != IBV_QPS_RTR && !destination(qp, NULL))
		return chance(50) && move(qp, chance(70) ? IBV_QPS_RESET : IBV_QPS_ERR);
	if (state == IBV_QPS_RTS || (state == IBV_QPS_SQD && chance(60)))
		return false;
	return move(qp, IBV_QPS_RTS);
}

/* Asks for any state, whether or not the QP can reach it. */
bool step_modify(void)
{
	struct qp *qp = ANY(qps);

	return qp->ibv && move(qp, chance(40) ? IBV_QPS_SQD : below(IBV_QPS_ERR + 1));
}
