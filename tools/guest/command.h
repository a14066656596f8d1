/* SPDX-License-Identifier: GPL-2.0-only */
/* A command that the agent runs, in a session of its own. */
#ifndef VHFI_AGENT_COMMAND_H
#define VHFI_AGENT_COMMAND_H

#include <sys/types.h>

#include "port.h"

struct command {
	pid_t pid;	/* 0 while there is none */
	bool terminal;
	bool exited;
	uint8_t status;
	int fd[3];	/* our non-blocking ends of its standard streams, or -1 */
};

void command_start(struct command *command, const struct start *start, size_t length,
		   const struct entry *entry, size_t entry_length);
void command_resize(const struct command *command, const struct window *window);
void command_signal(const struct command *command, int number);
void command_reap(struct command *command);
void command_close(struct command *command, int stream);
void command_abandon(struct command *command, int stream);
void command_end(struct command *command);

#endif
