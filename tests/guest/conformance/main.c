// SPDX-License-Identifier: GPL-2.0
/* Lists or runs the rows of the conformance suite.  docs/testing.md is its manual. */
#include <fcntl.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance.h"

#define EXIT_USAGE	2
#define MAX_JOBS	64
#define NAME_SIZE	96
/* A row that takes this many timeouts is stuck in a call. */
#define ROW_TIMEOUTS	6

static const struct traffic traffics[] = {
	{ "rc_send", IBV_QPT_RC, IBV_WR_SEND, SMALL, false },
	{ "rc_send_large", IBV_QPT_RC, IBV_WR_SEND, LARGE, false },
	{ "rc_send_imm", IBV_QPT_RC, IBV_WR_SEND_WITH_IMM, SMALL, false },
	{ "rc_write", IBV_QPT_RC, IBV_WR_RDMA_WRITE, SMALL, false },
	{ "rc_write_large", IBV_QPT_RC, IBV_WR_RDMA_WRITE, LARGE, false },
	{ "rc_write_imm", IBV_QPT_RC, IBV_WR_RDMA_WRITE_WITH_IMM, SMALL, false },
	{ "rc_write_imm_large", IBV_QPT_RC, IBV_WR_RDMA_WRITE_WITH_IMM, LARGE, false },
	{ "rc_read", IBV_QPT_RC, IBV_WR_RDMA_READ, SMALL, false },
	{ "rc_read_large", IBV_QPT_RC, IBV_WR_RDMA_READ, LARGE, false },
	{ "rc_fetch_add", IBV_QPT_RC, IBV_WR_ATOMIC_FETCH_AND_ADD, sizeof(uint64_t), false },
	{ "rc_cmp_swap", IBV_QPT_RC, IBV_WR_ATOMIC_CMP_AND_SWP, sizeof(uint64_t), false },
	{ "rc_srq", IBV_QPT_RC, IBV_WR_SEND, SMALL, true },
	{ "uc_send", IBV_QPT_UC, IBV_WR_SEND, SMALL, false },
	{ "uc_send_large", IBV_QPT_UC, IBV_WR_SEND, LARGE, false },
	{ "uc_send_imm", IBV_QPT_UC, IBV_WR_SEND_WITH_IMM, SMALL, false },
	{ "uc_write", IBV_QPT_UC, IBV_WR_RDMA_WRITE, SMALL, false },
	{ "uc_write_large", IBV_QPT_UC, IBV_WR_RDMA_WRITE, LARGE, false },
	{ "uc_write_imm", IBV_QPT_UC, IBV_WR_RDMA_WRITE_WITH_IMM, SMALL, false },
	{ "ud_send", IBV_QPT_UD, IBV_WR_SEND, SMALL, false },
	{ "ud_send_imm", IBV_QPT_UD, IBV_WR_SEND_WITH_IMM, SMALL, false },
	{ "ud_srq", IBV_QPT_UD, IBV_WR_SEND, SMALL, true },
};

_Static_assert(BIT(ARRAY_SIZE(traffics)) - 1 == ALL_TRAFFIC, "a bit for each kind of traffic");

/* A row with one kind of traffic. */
struct job {
	char name[NAME_SIZE];
	const struct row *row;
	const struct traffic *traffic;
	bool chosen;
	pid_t pid;
};

struct adapter hca = { .port_num = 1, .timeout_s = 10 };

static struct job *jobs;
static size_t num_jobs;
/* Set only in a row's process. */
static const struct job *current;

/* Outside a row, the failure is of the command line or the device. */
void fail(const char *format, ...)
{
	char reason[256];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	if (!current) {
		fprintf(stderr, "conformance: %s\n", reason);
		exit(EXIT_USAGE);
	}
	printf("FAIL %s: %s\n", current->name, reason);
	_exit(EXIT_FAILURE);
}

/* Ends the row of an optional feature that the device has refused. */
void pass_as_refused(void)
{
	check_ends();
	printf("pass %s: refused\n", current->name);
	_exit(EXIT_SUCCESS);
}

void refused_if(bool refused)
{
	if (refused)
		pass_as_refused();
}

void check_at(const char *function, int line, const char *text, bool ok)
{
	if (!ok)
		fail("%s:%d: %s is false", function, line, text);
}

void check_equal_at(const char *function, int line, const char *text, int64_t got, int64_t wanted)
{
	if (got != wanted)
		fail("%s:%d: %s is %ld, not %ld", function, line, text, got, wanted);
}

static void add_job(const char *subject, const struct row *row, const struct traffic *traffic)
{
	struct job *job;

	jobs = reallocarray(jobs, num_jobs + 1, sizeof(*jobs));
	check(jobs);
	job = &jobs[num_jobs++];
	*job = (struct job) { .row = row, .traffic = traffic };
	snprintf(job->name, sizeof(job->name), "%s.%s%s%s", subject, row->name,
		 row->traffic ? "." : "", row->traffic ? traffic->name : "");
}

static void add_jobs(const struct subject *subject)
{
	for (const struct row *row = subject->rows; row->name; row++)
		for (size_t i = 0; i < ARRAY_SIZE(traffics); i++)
			if ((row->traffic ?: RC_SEND) & BIT(i))
				add_job(subject->name, row, &traffics[i]);
}

static void choose(const char *pattern, bool chosen)
{
	bool found = false;

	for (size_t i = 0; i < num_jobs; i++) {
		if (!fnmatch(pattern, jobs[i].name, 0)) {
			jobs[i].chosen = chosen;
			found = true;
		}
	}
	if (!found)
		fail("no row matches '%s'; -l lists them", pattern);
}

static struct ibv_device *find_device(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	for (; list && *list; list++)
		if (!name || !strcmp(ibv_get_device_name(*list), name))
			return *list;
	fail("no RDMA device%s%s", name ? " is named " : "", name ?: "");
}

static void open_device(struct ibv_device *device)
{
	hca.context = ibv_open_device(device);
	if (!hca.context)
		fail("cannot open %s: %m", ibv_get_device_name(device));
	check_ok(fcntl(hca.context->async_fd, F_SETFL, O_NONBLOCK));
}

static void query_adapter(struct ibv_device *device)
{
	open_device(device);
	check_ok(ibv_query_device(hca.context, &hca.attr));
	if (ibv_query_port(hca.context, hca.port_num, &hca.port))
		fail("the device has no port %d", hca.port_num);
	if (hca.port.state != IBV_PORT_ACTIVE)
		fail("port %d is not active", hca.port_num);
	if (ibv_query_gid(hca.context, hca.port_num, hca.gid_index, &hca.gid) ||
	    !hca.gid.global.interface_id)
		fail("port %d has no GID at index %d", hca.port_num, hca.gid_index);
	check_ok(ibv_close_device(hca.context));
}

static void start(struct job *job, struct ibv_device *device)
{
	struct test *t;

	job->pid = fork();
	check(job->pid >= 0);
	if (job->pid)
		return;

	current = job;
	alarm(ROW_TIMEOUTS * hca.timeout_s);
	open_device(device);
	t = new_test(job->traffic);
	t->arg = job->row->arg;
	job->row->run(t);
	check_ends();
	printf("pass %s\n", job->name);
	_exit(EXIT_SUCCESS);
}

/* Waits for any row to end, and returns whether it passed. */
static bool reap(void)
{
	int status;
	pid_t pid = wait(&status);

	check(pid > 0);
	for (size_t i = 0; i < num_jobs; i++) {
		if (jobs[i].pid != pid)
			continue;
		jobs[i].pid = 0;
		if (WIFSIGNALED(status))
			printf("FAIL %s: %s\n", jobs[i].name, strsignal(WTERMSIG(status)));
	}
	return !status;
}

static int run_jobs(struct ibv_device *device, int at_once)
{
	int started = 0, running = 0, passed = 0;

	query_adapter(device);
	for (size_t i = 0; i < num_jobs; i++) {
		if (!jobs[i].chosen)
			continue;
		if (running == at_once)
			passed += reap();
		else
			running++;
		start(&jobs[i], device);
		started++;
	}
	while (running--)
		passed += reap();
	printf("%d passed, %d failed\n", passed, started - passed);
	return passed == started ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int parse_option(int option, long min, long max)
{
	char *end;
	long value = strtol(optarg, &end, 10);

	if (end == optarg || *end || value < min || value > max)
		fail("-%c takes a number from %ld to %ld, not '%s'", option, min, max, optarg);
	return value;
}

static int print_help(bool asked)
{
	fputs("usage: conformance [OPTION...] [PATTERN...]\n"
	      "Runs the rows whose names match a shell pattern, by default all.\n"
	      "  -d DEVICE   the device (default: the first)\n"
	      "  -i PORT     its port (default: 1)\n"
	      "  -g INDEX    the port's GID (default: 0)\n"
	      "  -j COUNT    rows to run at once (default: 1)\n"
	      "  -t SECONDS  how long to wait for anything (default: 10)\n"
	      "  -x PATTERN  leave these rows out; may be repeated\n"
	      "  -l          list the rows and their sources, and run none\n",
	      asked ? stdout : stderr);
	return asked ? EXIT_SUCCESS : EXIT_USAGE;
}

int main(int argc, char **argv)
{
	const char *device = NULL, *left_out[argc];
	int option, at_once = 1, num_left_out = 0;
	bool list = false;

	while ((option = getopt(argc, argv, "d:i:g:j:t:x:lh")) != -1) {
		if (option == 'd')
			device = optarg;
		else if (option == 'i')
			hca.port_num = parse_option(option, 1, UINT8_MAX);
		else if (option == 'g')
			hca.gid_index = parse_option(option, 0, UINT8_MAX);
		else if (option == 'j')
			at_once = parse_option(option, 1, MAX_JOBS);
		else if (option == 't')
			hca.timeout_s = parse_option(option, 1, 3600);
		else if (option == 'x')
			left_out[num_left_out++] = optarg;
		else if (option == 'l')
			list = true;
		else
			return print_help(option == 'h');
	}

	for (const struct subject *subject = subjects; subject->name; subject++)
		add_jobs(subject);
	if (optind == argc)
		choose("*", true);
	while (optind < argc)
		choose(argv[optind++], true);
	while (num_left_out)
		choose(left_out[--num_left_out], false);

	/* Rows that run at once each write their line whole. */
	setlinebuf(stdout);
	if (!list)
		return run_jobs(find_device(device), at_once);
	for (size_t i = 0; i < num_jobs; i++)
		if (jobs[i].chosen)
			printf("%s\t%s\n", jobs[i].name, jobs[i].row->source);
	return EXIT_SUCCESS;
}
