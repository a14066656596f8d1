// SPDX-License-Identifier: GPL-2.0
/* The MAD agent by which the port sends SMPs of its own and awaits their answers. */
#include "mad.h"

struct vhfi_smp_request {
	struct ib_smp *smp;
	struct completion done;
	bool answered;
};

static void vhfi_smp_received(struct ib_mad_agent *agent, struct ib_mad_send_buf *sent,
			      struct ib_mad_recv_wc *wc)
{
	/* The MAD layer also passes on RMPP responses that match no request. */
	if (sent) {
		struct vhfi_smp_request *request = sent->context[0];

		memcpy(request->smp, wc->recv_buf.mad, sizeof(*request->smp));
		request->answered = true;
	}
	ib_free_recv_mad(wc);
}

static void vhfi_smp_done(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	struct vhfi_smp_request *request = wc->send_buf->context[0];

	complete(&request->done);
}

struct ib_mad_agent *vhfi_agent_register(struct vhfi_dev *dev)
{
	return ib_register_mad_agent(&dev->rdi.ibdev, VHFI_PORT_NUM, IB_QPT_SMI, NULL, 0,
				     vhfi_smp_done, vhfi_smp_received, NULL, 0);
}

/*
 * Sends @smp once, as transaction @tid, and sleeps for at most VHFI_MAD_RESPONSE_TIME.
 * Returns true if an answer came, which then replaces @smp.
 */
bool vhfi_agent_request(struct ib_mad_agent *agent, u16 dlid, u32 tid, struct ib_smp *smp)
{
	struct rdma_ah_attr address = { .type = RDMA_AH_ATTR_TYPE_IB };
	struct vhfi_smp_request request = { .smp = smp };
	struct ib_mad_send_buf *buf;

	buf = ib_create_send_mad(agent, 0, 0, 0, IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA, GFP_KERNEL,
				 IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf))
		return false;
	rdma_ah_set_port_num(&address, VHFI_PORT_NUM);
	rdma_ah_set_dlid(&address, dlid);
	buf->ah = rdma_create_ah(agent->qp->pd, &address, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(buf->ah))
		goto free_buf;

	smp->base_version = IB_MGMT_BASE_VERSION;
	smp->class_version = VHFI_MAD_CLASS_VERSION;
	smp->tid = cpu_to_be64((u64)agent->hi_tid << 32 | tid);
	memcpy(buf->mad, smp, sizeof(*smp));
	buf->timeout_ms = jiffies_to_msecs(vhfi_mad_jiffies(VHFI_MAD_RESPONSE_TIME));
	buf->context[0] = &request;
	init_completion(&request.done);
	if (!ib_post_send_mad(buf, NULL))
		wait_for_completion(&request.done);

	rdma_destroy_ah(buf->ah, RDMA_DESTROY_AH_SLEEPABLE);
free_buf:
	ib_free_send_mad(buf);
	return request.answered;
}
