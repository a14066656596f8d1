// SPDX-License-Identifier: GPL-2.0-only
/*
 * The guest's process 1. It keeps one server on each virtio-serial port, and
 * a server runs one command at a time for the client on the host's end.
 */
#include <err.h>
#include <errno.h>
#include <glob.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "refresh.h"
#include "root.h"

#define PORTS		30	/* as in tools/vhfilab/control/ports.py */
#define SSH_PORT	22
#define PIPE_SIZE_MAX	(1 << 20)
/* The last client's hangup can be reported after the next client's data has arrived. */
#define HANGUP_GRACE_MS	500
#define REFRESH_SECONDS	1

static struct port port;
static struct command command = { .fd = { -1, -1, -1 } };
/* The servers inherit this, and each reads its own signals from it. */
static int signals;
/* Set once FRAME_FRESH is sent or a command starts. It tells an old client of a reboot. */
static bool announced;
/* A client's data can arrive long before its connection is reported. That is no hangup. */
static bool connected_since_start;
/* The last FRAME_ENTRY. */
static struct entry *entry;
static size_t entry_length;

/* The part of the last input frame that is not yet written to the command. */
static uint8_t input[FRAME_DATA_MAX];
static size_t input_next, input_end;
/* Bytes read since the command exited. They are limited, as a daemon may write for ever. */
static size_t late_output[3];

static void end_session(void)
{
	command_end(&command);
	input_end = 0;
	memset(late_output, 0, sizeof(late_output));
}

static void accept_entry(const struct frame *frame)
{
	if (frame->length <= sizeof(*entry) || frame->payload[frame->length - 1])
		return;
	entry = realloc(entry, frame->length);
	if (!entry)
		err(1, "entry");
	memcpy(entry, frame->payload, frame->length);
	entry_length = frame->length;
}

static void start_session(const struct frame *frame)
{
	const struct start *start = (const void *)frame->payload;
	static uint8_t last_nonce[sizeof(start->nonce)];
	bool enters;

	if (frame->length <= sizeof(*start) || frame->payload[frame->length - 1])
		return;
	/* After FRAME_FRESH a client sends its start again. Ignore it if the first arrived. */
	if (!memcmp(last_nonce, start->nonce, sizeof(last_nonce)))
		return;
	memcpy(last_nonce, start->nonce, sizeof(last_nonce));
	announced = true;
	connected_since_start = false;
	end_session();
	port_discard_output(&port);
	port_send(&port, FRAME_STARTED, start->nonce, sizeof(start->nonce));
	enters = entry && !memcmp(entry->nonce, start->nonce, sizeof(start->nonce));
	command_start(&command, start, frame->length, enters ? entry : NULL, entry_length);
}

static void accept_input(const struct frame *frame)
{
	if (!frame->length) {
		command_close(&command, STDIN_FILENO);
	} else if (frame->length <= sizeof(input)) {
		memcpy(input, frame->payload, frame->length);
		input_next = 0;
		input_end = frame->length;
	}
}

static void handle_frame(const struct frame *frame)
{
	switch (frame->type) {
	case FRAME_ENTRY:
		accept_entry(frame);
		break;
	case FRAME_START:
		start_session(frame);
		break;
	case FRAME_INPUT:
		accept_input(frame);
		break;
	case FRAME_RESIZE:
		command_resize(&command, (const void *)frame->payload);
		break;
	case FRAME_SIGNAL:
		command_signal(&command, frame->payload[0]);
		break;
	}
}

static void feed_input(void)
{
	ssize_t sent;

	if (!input_end || command.fd[STDIN_FILENO] < 0)
		return;
	sent = write(command.fd[STDIN_FILENO], input + input_next, input_end - input_next);
	if (sent < 0) {
		if (errno != EAGAIN)
			command_close(&command, STDIN_FILENO);
		return;
	}
	input_next += sent;
	if (input_next == input_end) {
		input_end = 0;
		port_send(&port, FRAME_TAKEN, NULL, 0);
	}
}

static void forward_output(int stream, enum frame_type type)
{
	static uint8_t data[FRAME_DATA_MAX];
	ssize_t got;

	if (command.fd[stream] < 0 || port_busy(&port))
		return;
	got = read(command.fd[stream], data, sizeof(data));
	if (!got || (got < 0 && errno != EAGAIN)) {
		command_close(&command, stream);
		return;
	}
	if (got > 0) {
		port_send(&port, type, data, got);
		port_flush(&port);
	}
	if (command.exited) {
		late_output[stream] += got;
		if (got < 0 || late_output[stream] >= PIPE_SIZE_MAX)
			command_abandon(&command, stream);
	}
}

static void report_exit(void)
{
	if (!command.pid || !command.exited ||
	    command.fd[STDOUT_FILENO] >= 0 || command.fd[STDERR_FILENO] >= 0)
		return;
	port_send(&port, FRAME_EXIT, &command.status, 1);
	end_session();
}

/* The kernel makes one of these as it begins to add a port, and one as it ends. */
static size_t count_port_files(void)
{
	glob_t found = { 0 };
	size_t count;

	glob("/sys/{class,kernel/debug}/virtio-ports/*", GLOB_BRACE, NULL, &found);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

static void wait_for_client(void)
{
	struct pollfd signalled = { signals, POLLIN, 0 };
	bool hung_up = command.pid && connected_since_start;
	size_t files = hung_up ? count_port_files() : 0;

	if (poll(&signalled, 1, hung_up ? HANGUP_GRACE_MS : -1))
		return;
	/* The report of a connection waits behind any port that is being added, which is slow. */
	if (files % 2 == 0 && files == count_port_files() && !port_connected(&port))
		end_session();
}

static void wait_for_work(void)
{
	bool busy = port_busy(&port);
	struct pollfd watched[] = {
		{ signals, POLLIN, 0 },
		{ port.fd, POLLIN | (busy ? POLLOUT : 0), 0 },
		{ input_end ? command.fd[STDIN_FILENO] : -1, POLLOUT, 0 },
		{ busy ? -1 : command.fd[STDOUT_FILENO], POLLIN, 0 },
		{ busy ? -1 : command.fd[STDERR_FILENO], POLLIN, 0 },
	};
	bool draining = command.pid && command.exited && !busy;

	poll(watched, sizeof(watched) / sizeof(*watched), draining ? 0 : -1);
}

static void watch_signals(void)
{
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGCHLD);
	sigaddset(&mask, SIGIO);
	sigaddset(&mask, SIGPIPE);
	sigprocmask(SIG_BLOCK, &mask, NULL);
	signals = signalfd(-1, &mask, SFD_NONBLOCK | SFD_CLOEXEC);
	if (signals < 0)
		err(1, "signalfd");
}

/* Signals and uevents only wake us. */
static void drain(int fd)
{
	struct signalfd_siginfo ignored[3];

	while (read(fd, ignored, sizeof(ignored)) > 0)
		;
}

static void serve(const char *path)
{
	const struct frame *frame;

	port_open(&port, path);
	for (;;) {
		drain(signals);
		command_reap(&command);
		while ((frame = port_receive(&port)))
			handle_frame(frame);
		if (!port_connected(&port)) {
			wait_for_client();
			continue;
		}
		connected_since_start = true;
		if (!announced)
			port_send(&port, FRAME_FRESH, NULL, 0);
		announced = true;
		port_flush(&port);
		forward_output(STDERR_FILENO, FRAME_STDERR);
		forward_output(STDOUT_FILENO, FRAME_STDOUT);
		feed_input();
		report_exit();
		port_flush(&port);
		wait_for_work();
	}
}

static void start_missing_servers(pid_t servers[PORTS])
{
	glob_t found;

	if (glob("/dev/vport*p*", 0, NULL, &found))
		return;
	for (char **path = found.gl_pathv; *path; path++) {
		unsigned int i = atoi(strrchr(*path, 'p') + 1) - 1;

		if (i >= PORTS || servers[i] > 0)
			continue;
		servers[i] = fork();
		if (!servers[i])
			serve(*path);
	}
	globfree(&found);
}

/* The host plugs a port in when it first needs it, and the kernel then sends a uevent. */
static void keep_servers(void)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };
	int uevents = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
			     NETLINK_KOBJECT_UEVENT);
	struct pollfd watched[] = { { signals, POLLIN, 0 }, { uevents, POLLIN, 0 } };
	pid_t servers[PORTS] = { 0 };
	pid_t pid;

	if (bind(uevents, (struct sockaddr *)&kernel, sizeof(kernel)))
		err(1, "cannot wait for ports");
	for (;;) {
		drain(signals);
		drain(uevents);
		while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
			for (int i = 0; i < PORTS; i++)
				if (servers[i] == pid)
					servers[i] = 0;
		start_missing_servers(servers);
		poll(watched, sizeof(watched) / sizeof(*watched), -1);
	}
}

/* A command that lasts, such as a shell, must see the host's changes too. */
static void keep_root_fresh(void)
{
	for (;;) {
		sleep(REFRESH_SECONDS);
		refresh_root();
	}
}

/* etc/ssh/ssh_config.d/vhfi.conf is the other half of this. */
static void start_sshd_on_demand(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(SSH_PORT) };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	char knock;

	if (bind(fd, (struct sockaddr *)&address, sizeof(address)))
		err(1, "cannot wait for ssh");
	while (recv(fd, &knock, sizeof(knock), 0) >= 0)
		if (system("exec vhfi-sshd"))
			warnx("sshd did not start");
	err(1, "cannot wait for ssh");
}

int main(void)
{
	if (chdir("/root"))
		err(1, "/root");
	if (!access(ROOT, F_OK) && !fork())
		keep_root_fresh();
	if (!fork())
		start_sshd_on_demand();
	watch_signals();
	keep_servers();
}
