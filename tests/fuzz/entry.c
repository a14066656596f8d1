/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What libFuzzer calls.  Its own limits go by the wall clock, so a suspended
 * process would seem to hang and would use up its time.  These count the ticks
 * of a timer, which a pause of any length merges into one.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include "entry.h"
#include "input.h"

#define SECONDS_OPTION  "--seconds="
#define HANG_SECONDS    60
#define MAX_INSERTION   64

/* Zero for no limit. */
static unsigned time_limit;
static _Atomic unsigned seconds_run;
static _Atomic unsigned seconds_on_input;

static void tick(G_GNUC_UNUSED int number)
{
    /* libFuzzer saves the input and shows the stack. */
    if (++seconds_on_input == HANG_SECONDS) {
        abort();
    }
    seconds_run++;
}

static void print_cpu_time(void)
{
    g_printerr("stat::cpu_seconds: %.1f\n", (double)clock() / CLOCKS_PER_SEC);
}

static void ignore_warning(G_GNUC_UNUSED const char *domain,
                           G_GNUC_UNUSED GLogLevelFlags level,
                           G_GNUC_UNUSED const char *message,
                           G_GNUC_UNUSED void *opaque)
{
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const struct itimerval every_second = { { 1, 0 }, { 1, 0 } };
    const struct sigaction on_tick = {
        .sa_handler = tick,
        .sa_flags = SA_RESTART,
    };

    for (int i = 1; i < *argc; i++) {
        if (g_str_has_prefix((*argv)[i], SECONDS_OPTION)) {
            time_limit = g_ascii_strtoull((*argv)[i] + strlen(SECONDS_OPTION),
                                          NULL, 10);
        }
    }
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    g_log_set_handler(NULL, G_LOG_LEVEL_WARNING, ignore_warning, NULL);
    atexit(print_cpu_time);
    sigaction(SIGALRM, &on_tick, NULL);
    return setitimer(ITIMER_REAL, &every_second, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    seconds_on_input = 0;
    use_input(data, size);
    fuzz();
    if (time_limit && seconds_run >= time_limit) {
        time_limit = 0;
        /* libFuzzer prints its figures, and ends without calling exit(). */
        print_cpu_time();
        raise(SIGUSR1);
    }
    return 0;
}

/* Random bytes are new actions, which libFuzzer's own mutations seldom add. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                               unsigned seed)
{
    size_t count = 1 + rand_r(&seed) % MAX_INSERTION;
    size_t place = rand_r(&seed) % 2 ? size : rand_r(&seed) % (size + 1);

    if (size + count > max_size || rand_r(&seed) % 3) {
        return LLVMFuzzerMutate(data, size, max_size);
    }
    memmove(data + place + count, data + place, size - place);
    for (size_t i = 0; i < count; i++) {
        data[place + i] = rand_r(&seed);
    }
    return size + count;
}
