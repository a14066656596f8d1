// SPDX-License-Identifier: GPL-2.0
/*
 * A seeded random walk over the verbs, between QPs of one port.
 *
 * Each step makes a few calls and tells the model of them.  The device must then reach the
 * model's completions, QP states and memory before the next step.  A step depends only on the
 * seed and the model, so a seed always gives the same steps.
 */
#include <err.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "walk.h"

struct ibv_context *context;
struct ibv_device_attr device;

static const struct step {
	bool (*take)(void);
	unsigned int weight;
} steps[] = {
	{ step_post_send, 400 },
	{ step_post_receive, 200 },
	{ step_connect, 400 },
	{ step_modify, 50 },
	{ step_register, 40 },
	{ step_deregister, 8 },
	{ step_create_qp, 100 },
	{ step_destroy_qp, 6 },
	{ step_cq, 8 },
	{ step_srq, 8 },
	{ step_busy_pd, 1 },
};

static uint64_t seed, random_state, step_number, num_notes;
static char notes[64][160];
static struct tally {
	char name[64];
	uint64_t count;
} tallies[512];

/* SplitMix64, which is the same with every C library. */
uint64_t random64(void)
{
	uint64_t value = random_state += 0x9e3779b97f4a7c15;

	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
	value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
	return value ^ (value >> 31);
}

uint64_t below(uint64_t limit)
{
	return random64() % limit;
}

bool chance(unsigned int percent)
{
	return below(100) < percent;
}

uint64_t one_of(const uint64_t *values, size_t count)
{
	return values[below(count)];
}

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

/* Adds a line to the history that a failure prints. */
void note(const char *format, ...)
{
	char *line = notes[num_notes++ % ARRAY_SIZE(notes)];
	int used = sprintf(line, "%" PRIu64 ": ", step_number);
	va_list args;

	va_start(args, format);
	vsnprintf(line + used, sizeof(notes[0]) - used, format, args);
	va_end(args);
}

/* Counts an outcome for the summary. */
void tally(const char *format, ...)
{
	char name[sizeof(tallies[0].name)];
	struct tally *entry;
	va_list args;

	va_start(args, format);
	vsnprintf(name, sizeof(name), format, args);
	va_end(args);
	for_each(entry, tallies) {
		if (!entry->count)
			memcpy(entry->name, name, sizeof(name));
		if (!strcmp(entry->name, name)) {
			entry->count++;
			return;
		}
	}
	fail("too many kinds of outcome");
}

void fail(const char *format, ...)
{
	uint64_t line = num_notes > ARRAY_SIZE(notes) ? num_notes - ARRAY_SIZE(notes) : 0;
	va_list args;

	for (; line < num_notes; line++)
		fprintf(stderr, "%s\n", notes[line % ARRAY_SIZE(notes)]);
	fprintf(stderr, "walk: seed %" PRIu64 ", step %" PRIu64 ": ", seed, step_number);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(EXIT_FAILURE);
}

static const struct step *pick_step(void)
{
	const struct step *step, *picked = NULL;
	unsigned int total = 0;

	for_each(step, steps) {
		total += step->weight;
		if (below(total) < step->weight)
			picked = step;
	}
	return picked;
}

static void open_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	if (!devices || !devices[0])
		errx(EXIT_FAILURE, "no RDMA device");
	context = ibv_open_device(devices[0]);
	if (!context || ibv_query_device(context, &device))
		err(EXIT_FAILURE, "opening %s", devices[0]->name);
	ibv_free_device_list(devices);
}

static bool parse_number(const char *word, uint64_t *number)
{
	char *end;

	*number = strtoull(word, &end, 10);
	return end != word && !*end && !strchr(word, '-');
}

int main(int argc, char **argv)
{
	bool timed = argc == 4 && !strcmp(argv[3], "seconds");
	struct tally *entry;
	uint64_t count;
	double start;

	if (argc != 4 || !parse_number(argv[1], &seed) || !parse_number(argv[2], &count) ||
	    (!timed && strcmp(argv[3], "steps")))
		errx(2, "usage: walk SEED COUNT steps|seconds");
	random_state = seed;
	open_device();
	objects_init();
	check_init();

	start = now();
	while (timed ? now() - start < count : step_number < count) {
		step_number++;
		while (!pick_step()->take())
			;
		model_run();
		check_step();
		tally("steps");
	}
	objects_destroy();

	for_each(entry, tallies)
		if (entry->count)
			printf("%" PRIu64 " %s\n", entry->count, entry->name);
	return EXIT_SUCCESS;
}
