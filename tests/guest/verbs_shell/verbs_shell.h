/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VERBS_SHELL_H
#define VERBS_SHELL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <infiniband/verbs.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define PORT			1
#define MAX_SGES		64
#define POLL_PAUSE_US		500
#define USEC_PER_MSEC		1000

/* In the order in which they can be destroyed */
enum kind {
	KIND_NONE,
	KIND_LOOP,
	KIND_QP,
	KIND_AH,
	KIND_SRQ,
	KIND_CQ,
	KIND_MW,
	KIND_MR,
	KIND_PD,
	KIND_MAPPING,
	NUM_KINDS
};

extern struct ibv_context *context;
extern struct ibv_pd *pd;

/* main.c: the words of the current command, in turn */
bool more(void);
char *word(void);
uint64_t number(void);
void *address(void);
_Noreturn void die(const char *what);

/* objects.c */
uint64_t add_object(enum kind kind, void *created, size_t size);
enum kind kind_of(uint64_t id);
void *object(uint64_t id, enum kind kind);
void set_path(struct ibv_ah_attr *path, uint16_t lid, uint64_t guid);

/* A command prints its results, each after a space, and returns an errno. */
int do_port(void);
int do_map(void);
int do_pd(void);
int do_register(void);
int do_reregister(void);
int do_window(void);
int do_cq(void);
int do_srq(void);
int do_qp(void);
int do_ah(void);
int do_attach(void);
int do_detach(void);
int do_destroy(void);
int do_clean(void);

/* attributes.c */
int do_modify(void);
int do_query(void);
int do_srq_limit(void);
int do_arm_solicited(void);
int do_srq_resize(void);

/* work.c */
uint64_t now_us(void);
void take_staged(struct ibv_send_wr *wr, struct ibv_sge *sges);
int do_stage(void);
int do_post(void);
int do_receive(void);
int do_poll(void);
int do_events(void);

/* loop.c */
struct loop;
bool poll_loops(void);
int destroy_loop(struct loop *loop);
int do_loop(void);
int do_poll_loops(void);
int do_await(void);
int do_drain(void);

/* exhaust.c */
int do_exhaust(void);

/* bad_response.c */
int do_bad_response(void);

/* memory.c */
int do_fill(void);
int do_check(void);
int do_peek(void);
int do_poke(void);

/* files.c */
int do_get(void);
int do_put(void);
int do_directory(void);
int do_log(void);

#endif /* VERBS_SHELL_H */
