/* SPDX-License-Identifier: GPL-2.0 */
/* Why the driver or its provider refuses a verb.  docs/troubleshooting.md describes each problem. */
#ifndef VHFI_REFUSAL_H
#define VHFI_REFUSAL_H

#include <linux/errno.h>
#include <linux/types.h>

/* X(name).  The provider passes these by number, so a new one goes last. */
#define VHFI_PROBLEMS(X)							\
	X(other)								\
	X(too_large) X(too_small) X(bad_value) X(bad_flags) X(unsupported)	\
	X(exhausted) X(in_use) X(halted)					\
	X(transition) X(mask_lacks) X(mask_excess) X(cur_state) X(draining)	\
	X(migration) X(controlled_qkey)						\
	X(post_state) X(post_opcode) X(no_rd_atomic) X(not_inline)		\
	X(queue_full) X(bad_ah) X(has_srq) X(window_type) X(send_ops) X(setter)	\
	X(bad_address) X(no_local_write) X(memlock) X(iova_offset)		\
	X(not_attached)

#define VHFI_PROBLEM_ENUM(name) VHFI_PROBLEM_##name,
enum vhfi_problem {
	VHFI_PROBLEMS(VHFI_PROBLEM_ENUM)
	VHFI_NUM_PROBLEMS
};

/* User space needs it positive, so the driver negates it. */
#define VHFI_INVALID	EINVAL

/* The field has the name that libibverbs gives it. */
struct vhfi_reason {
	enum vhfi_problem problem;
	const char *field;
	__u64 value;
	__u64 limit;
};

/* Each of these fills in @why and returns VHFI_INVALID, or finds nothing and returns 0. */
static inline int vhfi_set_reason(struct vhfi_reason *why, enum vhfi_problem problem,
				  const char *field, __u64 value, __u64 limit)
{
	*why = (struct vhfi_reason) { problem, field, value, limit };
	return VHFI_INVALID;
}

#define vhfi_because(why, problem, field, value, limit) \
	vhfi_set_reason(why, VHFI_PROBLEM_##problem, field, value, limit)

static inline int vhfi_at_most(struct vhfi_reason *why, const char *field, __u64 value, __u64 most)
{
	return value > most ? vhfi_because(why, too_large, field, value, most) : 0;
}

static inline int vhfi_within(struct vhfi_reason *why, const char *field, __u64 value, __u64 least,
			      __u64 most)
{
	return value < least ? vhfi_because(why, too_small, field, value, least) :
			       vhfi_at_most(why, field, value, most);
}

static inline int vhfi_only_flags(struct vhfi_reason *why, const char *field, __u64 flags,
				  __u64 known)
{
	return flags & ~known ? vhfi_because(why, bad_flags, field, flags & ~known, 0) : 0;
}

#endif /* VHFI_REFUSAL_H */
