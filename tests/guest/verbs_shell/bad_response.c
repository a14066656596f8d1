// SPDX-License-Identifier: GPL-2.0
/* Calls the kernel without libibverbs, and gives it a response buffer that it cannot use. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <rdma/ib_user_verbs.h>

#include "verbs_shell.h"

#define UNMAPPED	8
#define RESPONSE_SIZE	128

static int submit(uint32_t command, const void *body, size_t size, size_t response_size)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint8_t body[sizeof(struct ib_uverbs_create_qp)];
	} request = {
		.header.command = command,
		.header.in_words = (sizeof(request.header) + size) / sizeof(uint32_t),
		.header.out_words = response_size / sizeof(uint32_t),
	};

	memcpy(request.body, body, size);
	return write(context->cmd_fd, &request, sizeof(request.header) + size) < 0 ? errno : 0;
}

static int create_cq(void)
{
	struct ib_uverbs_create_cq body = { .response = UNMAPPED, .cqe = 1, .comp_channel = -1 };

	return submit(IB_USER_VERBS_CMD_CREATE_CQ, &body, sizeof(body), RESPONSE_SIZE);
}

static int create_srq(void)
{
	struct ib_uverbs_create_srq body = {
		.response = UNMAPPED,
		.pd_handle = pd->handle,
		.max_wr = 1,
		.max_sge = 1,
	};

	return submit(IB_USER_VERBS_CMD_CREATE_SRQ, &body, sizeof(body), RESPONSE_SIZE);
}

static int create_qp(const struct ibv_cq *cq)
{
	struct ib_uverbs_create_qp body = {
		.response = UNMAPPED,
		.pd_handle = pd->handle,
		.send_cq_handle = cq->handle,
		.recv_cq_handle = cq->handle,
		.max_recv_wr = 1,
		.qp_type = IBV_QPT_RC,
	};

	return submit(IB_USER_VERBS_CMD_CREATE_QP, &body, sizeof(body), RESPONSE_SIZE);
}

/* The buffer has no room for the driver's part of the response. */
static int resize_cq(const struct ibv_cq *cq)
{
	struct ib_uverbs_resize_cq_resp response;
	struct ib_uverbs_resize_cq body = {
		.response = (uintptr_t)&response,
		.cq_handle = cq->handle,
		.cqe = cq->cqe,
	};

	return submit(IB_USER_VERBS_CMD_RESIZE_CQ, &body, sizeof(body), sizeof(response));
}

/* bad_response cq|srq|qp|resize CQ */
int do_bad_response(void)
{
	const char *kind = word();
	const struct ibv_cq *cq = object(number(), KIND_CQ);

	if (!strcmp(kind, "cq"))
		return create_cq();
	if (!strcmp(kind, "srq"))
		return create_srq();
	if (!strcmp(kind, "qp"))
		return create_qp(cq);
	if (!strcmp(kind, "resize"))
		return resize_cq(cq);
	die("unknown kind");
}
