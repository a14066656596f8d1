/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SHELL_H
#define SHELL_H

#include <rdma/ib_verbs.h>

void shell_set_device(struct ib_device *device);

#endif /* SHELL_H */
