/* SPDX-License-Identifier: GPL-2.0-only */
/* Collects the tests that TEST() defines, and runs them. */
#include "rig.h"

#define MAX_TESTS 256

typedef struct Test {
    const char *path;
    TestFunction *function;
} Test;

static Test tests[MAX_TESTS];
static unsigned num_tests;

void rig_add_test(const char *path, TestFunction *function)
{
    g_assert_cmpuint(num_tests, <, MAX_TESTS);
    tests[num_tests++] = (Test) { path, function };
}

static void run(const void *data)
{
    const Test *test = data;

    g_random_set_seed(1);
    rig_up();
    test->function();
    rig_down();
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (unsigned i = 0; i < num_tests; i++) {
        g_test_add_data_func(tests[i].path, &tests[i], run);
    }
    return g_test_run();
}
