// SPDX-License-Identifier: GPL-2.0-only
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "refresh.h"
#include "root.h"

static void enter(const char *strings, size_t length)
{
	char *path;

	refresh_mapped();
	if (access(ROOT, F_OK))
		return;
	refresh_root();
	if (chroot(ROOT) || (chdir(strings) && chdir("/")))
		err(126, "cannot reach the host's directory");
	for (size_t at = strlen(strings) + 1; at < length; at += strlen(strings + at) + 1)
		putenv((char *)strings + at);
	if (asprintf(&path, "PATH=%s:/sbin:/bin:" ROOT_LINKS, getenv("PATH")) < 0 || putenv(path))
		err(126, "PATH");
}

static void execute(const char *arguments, size_t length)
{
	char **argv = calloc(length + 1, sizeof(*argv));
	size_t count = 0;
	sigset_t none;
	int error;

	if (!argv)
		err(126, "arguments");
	for (size_t at = 0; at < length; at += strlen(arguments + at) + 1)
		argv[count++] = (char *)arguments + at;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execvp(argv[0], argv);
	error = errno;
	fprintf(stderr, "vhfi: %s: %s\n", argv[0],
		error == ENOENT ? "command not found" : strerror(error));
	_exit(error == ENOENT ? 127 : 126);
}

static pid_t fork_on_terminal(struct command *command, const struct window *window)
{
	struct winsize size = { .ws_row = window->rows, .ws_col = window->columns };
	pid_t pid = forkpty(&command->fd[STDIN_FILENO], NULL, NULL, &size);

	if (pid > 0)
		command->fd[STDOUT_FILENO] = dup(command->fd[STDIN_FILENO]);
	return pid;
}

static pid_t fork_on_pipes(struct command *command)
{
	int theirs[3];
	pid_t pid;

	for (int stream = 0; stream < 3; stream++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC))
			return -1;
		theirs[stream] = ends[stream != STDIN_FILENO];
		command->fd[stream] = ends[stream == STDIN_FILENO];
	}
	pid = fork();
	if (!pid)
		setsid();
	for (int stream = 0; stream < 3; stream++) {
		if (!pid)
			dup2(theirs[stream], stream);
		close(theirs[stream]);
	}
	return pid;
}

void command_start(struct command *command, const struct start *start, size_t length,
		   const struct entry *entry, size_t entry_length)
{
	*command = (struct command){ .terminal = start->window.rows, .fd = { -1, -1, -1 } };
	command->pid = command->terminal ? fork_on_terminal(command, &start->window) :
					   fork_on_pipes(command);
	if (!command->pid) {
		if (entry)
			enter(entry->strings, entry_length - sizeof(*entry));
		execute(start->arguments, length - sizeof(*start));
	}
	if (command->pid < 0) {
		warn("cannot start a command");
		command->exited = true;
		command->status = 126;
	}
	for (int stream = 0; stream < 3; stream++)
		fcntl(command->fd[stream], F_SETFL, O_NONBLOCK);
}

void command_resize(const struct command *command, const struct window *window)
{
	struct winsize size = { .ws_row = window->rows, .ws_col = window->columns };

	ioctl(command->fd[STDOUT_FILENO], TIOCSWINSZ, &size);
}

/* Signals the whole session: shells and timeout(1) leave the process group. */
void command_signal(const struct command *command, int number)
{
	struct dirent *entry;
	DIR *proc;

	if (!command->pid || command->exited)
		return;
	/* A child that has not run yet has no group of its own. */
	if (kill(-command->pid, number))
		kill(command->pid, number);
	proc = opendir("/proc");
	if (!proc)
		return;
	while ((entry = readdir(proc))) {
		pid_t pid = atoi(entry->d_name);

		if (pid && getsid(pid) == command->pid && getpgid(pid) != command->pid)
			kill(pid, number);
	}
	closedir(proc);
}

/* Notes the command's exit. Also reaps earlier commands that were slow to die. */
void command_reap(struct command *command)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid != command->pid)
			continue;
		command->exited = true;
		command->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	}
}

void command_close(struct command *command, int stream)
{
	if (command->fd[stream] >= 0)
		close(command->fd[stream]);
	command->fd[stream] = -1;
}

/* A daemon still holds this stream. Leave a process draining it, to prevent SIGPIPE. */
void command_abandon(struct command *command, int stream)
{
	char ignored[4096];

	if (!command->terminal && !fork()) {
		dup2(command->fd[stream], STDIN_FILENO);
		closefrom(STDERR_FILENO + 1);
		fcntl(STDIN_FILENO, F_SETFL, 0);
		while (read(STDIN_FILENO, ignored, sizeof(ignored)) > 0)
			;
		_exit(0);
	}
	command_close(command, stream);
}

void command_end(struct command *command)
{
	command_signal(command, SIGKILL);
	for (int stream = 0; stream < 3; stream++)
		command_close(command, stream);
	command->pid = 0;
}
