// SPDX-License-Identifier: GPL-2.0-only
/*
 * cm_mistakes ROLE [HOST]: one end of an rdma_cm connection, for the tests of "vhfi explain".
 *
 * The role "client" connects to HOST and disconnects.  The others listen, on HOST if it is given,
 * and then "reject" the request, "ignore" it, or accept it and "stay" connected.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

static void check(int failed, const char *what)
{
	if (failed)
		err(1, "%s", what);
}

int main(int argc, char **argv)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct rdma_addrinfo *address, hints = { .ai_port_space = RDMA_PS_TCP };
	struct rdma_cm_id *id, *request;

	if (argc < 2)
		errx(2, "usage: cm_mistakes ROLE [HOST]");
	hints.ai_flags = strcmp(argv[1], "client") ? RAI_PASSIVE : 0;
	check(rdma_getaddrinfo(argv[2], "7471", &hints, &address), "rdma_getaddrinfo");
	check(rdma_create_ep(&id, address, NULL, &attr), "rdma_create_ep");
	if (!hints.ai_flags) {
		check(rdma_connect(id, NULL), "rdma_connect");
		check(rdma_disconnect(id), "rdma_disconnect");
		return 0;
	}

	check(rdma_listen(id, 1), "rdma_listen");
	puts("listening");
	check(rdma_get_request(id, &request), "rdma_get_request");
	if (!strcmp(argv[1], "reject"))
		check(rdma_reject(request, NULL, 0), "rdma_reject");
	else if (!strcmp(argv[1], "stay"))
		check(rdma_accept(request, NULL), "rdma_accept");
	return pause();
}
