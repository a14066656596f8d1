/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading the command line, and turning an error into an exit status. */
#include <locale.h>
#include <stdlib.h>
#include "program/program.h"
#include "program/stop_signal.h"

#define EXIT_USAGE 2

int vhfi_program_main(const VhfiProgram *program, int argc, char **argv)
{
    g_autoptr(GOptionContext) context = g_option_context_new(program->operand);
    g_autoptr(GError) error = NULL;
    int status = EXIT_SUCCESS;

    setlocale(LC_CTYPE, "");
    g_option_context_set_summary(context, program->summary);
    g_option_context_add_main_entries(context, program->options, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error) ||
        !program->check(argc == 2 ? argv[1] : NULL, &error)) {
        status = EXIT_USAGE;
    } else if (!vhfi_stop_signal_catch(&error) ||
               !program->serve(argv[1], &error)) {
        status = EXIT_FAILURE;
    }
    if (error) {
        g_printerr("%s: %s\n", program->name, error->message);
    }
    return status;
}
