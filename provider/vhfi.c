// SPDX-License-Identifier: GPL-2.0
/* Finding the adapter, opening it, and its attributes. */
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "vhfi.h"

static int vhfi_query_device(struct ibv_context *context,
			     const struct ibv_query_device_ex_input *input,
			     struct ibv_device_attr_ex *attr, size_t attr_size)
{
	const uint32_t windows = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
	struct ibv_device_attr *basic = &attr->orig_attr;
	struct ib_uverbs_ex_query_device_resp resp;
	size_t resp_size = sizeof(resp);
	int err = ibv_cmd_query_device_any(context, input, attr, attr_size, &resp, &resp_size);

	if (err)
		return err;
	snprintf(basic->fw_ver, sizeof(basic->fw_ver), "%llu.0.0", resp.base.fw_ver >> 32);

	/* The driver leaves these out, because the stock provider could not use them. */
	basic->device_cap_flags |= windows;
	basic->max_mw = basic->max_mr;
	if (attr_size > offsetof(struct ibv_device_attr_ex, device_cap_flags_ex)) {
		attr->completion_timestamp_mask = VHFI_TIMESTAMP_MASK;
		attr->hca_core_clock = VHFI_TIMESTAMP_KHZ;
		attr->device_cap_flags_ex |= windows;
	}
	return 0;
}

static int vhfi_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	struct vhfi_call call = vhfi_call_on("query_port", context);
	struct ibv_query_port cmd;
	int err = ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));

	if (err)
		vhfi_explain_port("port_num", port, &call.why);
	return vhfi_finish(&call, err);
}

static int vhfi_query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	uint64_t ticks = vhfi_clock() & VHFI_TIMESTAMP_MASK;

	if (!check_comp_mask(values->comp_mask, IBV_VALUES_MASK_RAW_CLOCK))
		return EINVAL;
	/* Adapters give their counter whole in tv_nsec, and programs read only that. */
	if (values->comp_mask)
		values->raw_clock = (struct timespec) { .tv_nsec = ticks };
	return 0;
}

static void vhfi_free_context(struct ibv_context *ibctx)
{
	struct vhfi_context *context = to_vhfi_context(ibctx);

	if (context->busy_poll)
		munmap(context->busy_poll, sizeof(*context->busy_poll));
	verbs_uninit_context(&context->verbs);
	free(context);
}

static const struct verbs_context_ops vhfi_device_ops = {
	.free_context = vhfi_free_context,
	.query_device_ex = vhfi_query_device,
	.query_port = vhfi_query_port,
	.query_rt_values = vhfi_query_rt_values,
};

static struct verbs_context *vhfi_alloc_context(struct ibv_device *device, int cmd_fd,
						void *private_data)
{
	struct ib_uverbs_get_context_resp resp;
	struct vhfi_context *context;
	struct ibv_get_context cmd;
	void *page;
	int err;

	context = verbs_init_and_alloc_context(device, cmd_fd, context, verbs, RDMA_DRIVER_HFI1);
	if (!context)
		return NULL;
	verbs_set_ops(&context->verbs, &vhfi_device_ops);
	verbs_set_ops(&context->verbs, &vhfi_memory_ops);
	verbs_set_ops(&context->verbs, &vhfi_cq_ops);
	verbs_set_ops(&context->verbs, &vhfi_qp_ops);
	verbs_set_ops(&context->verbs, &vhfi_recv_ops);
	verbs_set_ops(&context->verbs, &vhfi_send_ops);

	err = ibv_cmd_get_context(&context->verbs, &cmd, sizeof(cmd), &resp, sizeof(resp));
	if (err) {
		vhfi_free_context(&context->verbs.context);
		errno = err;
		return NULL;
	}
	page = mmap(NULL, sizeof(*context->busy_poll), PROT_READ, MAP_SHARED, cmd_fd,
		    VHFI_BUSY_POLL_OFFSET);
	if (page != MAP_FAILED)
		context->busy_poll = page;
	return &context->verbs;
}

/* Whether the environment asks for the stock provider. */
static bool vhfi_is_turned_off(void)
{
	const char *value = secure_getenv("VHFI_PROVIDER");
	char word[sizeof("stock") + 1];

	if (!value || sscanf(value, "%6s", word) != 1 || !strcasecmp(word, "vhfi"))
		return false;
	if (!strcasecmp(word, "stock"))
		return true;
	fprintf(stderr, "vhfi: ignoring VHFI_PROVIDER=%s, which is not vhfi or stock\n", value);
	return false;
}

/* What is declined here goes to the stock provider: real hfi1 adapters, and older drivers. */
static bool vhfi_match_device(struct verbs_sysfs_dev *sysfs_dev)
{
	char version[16];

	return sysfs_dev->match &&
	       ibv_read_ibdev_sysfs_file(version, sizeof(version), sysfs_dev, "provider_abi") > 0 &&
	       atoi(version) == VHFI_ABI_VERSION && !vhfi_is_turned_off();
}

static struct verbs_device *vhfi_alloc_device(struct verbs_sysfs_dev *sysfs_dev)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void vhfi_uninit_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match_ent vhfi_match_table[] = {
	VERBS_DRIVER_ID(RDMA_DRIVER_HFI1),
	{ }
};

static const struct verbs_device_ops vhfi_provider = {
	.name = "vhfi",
	.match_max_abi_version = INT_MAX,
	.match_table = vhfi_match_table,
	.match_device = vhfi_match_device,
	.alloc_device = vhfi_alloc_device,
	.uninit_device = vhfi_uninit_device,
	.alloc_context = vhfi_alloc_context,
};
PROVIDER_DRIVER(vhfi, vhfi_provider);
