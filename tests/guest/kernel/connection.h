/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CONNECTION_H
#define CONNECTION_H

#include <rdma/ib_verbs.h>

#define BUFFER_PAGES	32
#define BUFFER_SIZE	(BUFFER_PAGES * PAGE_SIZE)
#define INLINE_SIZE	64

/* An RC QP, a buffer, and an MR for its fast registration */
struct end {
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct ib_mr *mr;
	u8 *buffer;
	u8 *expected;		/* what @buffer should hold */
	struct scatterlist pages[BUFFER_PAGES];
};

/* Two ends on one port.  After the first failure, every call does nothing. */
struct connection {
	struct ib_device *device;
	struct ib_pd *pd;
	struct end a, b;
	u8 timeout;		/* of the QPs; with 0, runs repeat exactly */
	int error;
};

#define require(c, condition) connection_require(c, condition, #condition, __LINE__)

void connection_require(struct connection *c, bool holds, const char *text, int line);
void connection_open(struct connection *c, struct ib_device *device);
void connection_close(struct connection *c);

void prepare_registration(struct connection *c, struct end *end, struct ib_reg_wr *wr,
			  unsigned int offset, unsigned int length);
struct ib_sge unregistered(struct connection *c, struct end *end, unsigned int offset,
			   unsigned int length);
void post(struct connection *c, struct end *end, struct ib_send_wr *wr);
void post_receive(struct connection *c, struct end *end, struct ib_sge *sge);
struct ib_wc completion(struct connection *c, struct end *end, enum ib_wc_status status);
void completes(struct connection *c, struct end *end, enum ib_wc_opcode opcode);
void set_state(struct connection *c, struct end *end, enum ib_qp_state state);
void verify(struct connection *c);

#endif /* CONNECTION_H */
