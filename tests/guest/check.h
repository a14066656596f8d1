/* SPDX-License-Identifier: GPL-2.0 */
/* For programs that end at their first failure, and say which call it was. */
#ifndef CHECK_H
#define CHECK_H

#include <err.h>
#include <errno.h>

#define check(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))
#define check_ok(call)	check(!(errno = (call)))

#endif
