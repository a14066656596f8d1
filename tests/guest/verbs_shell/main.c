// SPDX-License-Identifier: GPL-2.0
/*
 * A verbs program that runs the commands on its standard input.
 *
 * A command is a line of words.  Its reply is a line too: "=", the results,
 * and an errno, which is 0 for success.  Replies are buffered until an empty
 * line arrives, so a batch of commands costs one round trip.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "verbs_shell.h"

struct ibv_context *context;
struct ibv_pd *pd;

static const struct {
	const char *name;
	int (*run)(void);
} commands[] = {
	{ "fill", do_fill },
	{ "check", do_check },
	{ "stage", do_stage },
	{ "post", do_post },
	{ "receive", do_receive },
	{ "poll", do_poll },
	{ "events", do_events },
	{ "loop", do_loop },
	{ "poll_loops", do_poll_loops },
	{ "await", do_await },
	{ "drain", do_drain },
	{ "peek", do_peek },
	{ "poke", do_poke },
	{ "modify", do_modify },
	{ "query", do_query },
	{ "srq_limit", do_srq_limit },
	{ "arm_solicited", do_arm_solicited },
	{ "srq_resize", do_srq_resize },
	{ "port", do_port },
	{ "map", do_map },
	{ "pd", do_pd },
	{ "register", do_register },
	{ "reregister", do_reregister },
	{ "window", do_window },
	{ "cq", do_cq },
	{ "srq", do_srq },
	{ "qp", do_qp },
	{ "ah", do_ah },
	{ "attach", do_attach },
	{ "detach", do_detach },
	{ "exhaust", do_exhaust },
	{ "bad_response", do_bad_response },
	{ "destroy", do_destroy },
	{ "clean", do_clean },
	{ "get", do_get },
	{ "put", do_put },
	{ "directory", do_directory },
	{ "log", do_log },
};

static char *rest;

void die(const char *what)
{
	fprintf(stderr, "verbs_shell: %s (errno %d)\n", what, errno);
	exit(EXIT_FAILURE);
}

bool more(void)
{
	return rest && *rest;
}

char *word(void)
{
	if (!more())
		die("an argument is missing");
	return strsep(&rest, "\n ");
}

uint64_t number(void)
{
	char *end;
	uint64_t value = strtoull(word(), &end, 0);

	if (*end)
		die("an argument is not numeric");
	return value;
}

void *address(void)
{
	return (void *)(uintptr_t)number();
}

static void open_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	for (size_t i = 0; devices && devices[i]; i++) {
		if (!strcmp(ibv_get_device_name(devices[i]), "vhfi_0"))
			context = ibv_open_device(devices[i]);
	}
	if (!context)
		die("cannot open vhfi_0");
	ibv_free_device_list(devices);
	if (fcntl(context->async_fd, F_SETFL, O_NONBLOCK))
		die("cannot set up the event queue");
	pd = ibv_alloc_pd(context);
	if (!pd)
		die("cannot allocate a protection domain");
}

static int run(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(commands[i].name, name))
			return commands[i].run();
	}
	die("unknown command");
}

/* Unlike poll(), this sees what stdio has read ahead. */
static bool input_is_ready(void)
{
	int flags = fcntl(STDIN_FILENO, F_GETFL);
	int next;

	fcntl(STDIN_FILENO, F_SETFL, flags | O_NONBLOCK);
	next = getchar();
	fcntl(STDIN_FILENO, F_SETFL, flags);
	clearerr(stdin);
	return ungetc(next, stdin) != EOF;
}

static void poll_loops_until_input(void)
{
	const struct timespec pause = { .tv_nsec = POLL_PAUSE_US * 1000 };
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	if (!poll_loops() || input_is_ready())
		return;
	while (!ppoll(&input, 1, &pause, NULL) && poll_loops())
		;
}

int main(void)
{
	static char input[1 << 16], output[1 << 16];
	char *line = NULL;
	size_t size = 0;

	setvbuf(stdin, input, _IOFBF, sizeof(input));
	setvbuf(stdout, output, _IOFBF, sizeof(output));
	open_device();
	while (getline(&line, &size, stdin) > 0) {
		if (line[0] == '\n') {
			fflush(stdout);
			poll_loops_until_input();
			continue;
		}
		rest = line;
		putchar('=');
		printf(" %d\n", run(word()));
	}
	free(line);
	return EXIT_SUCCESS;
}
