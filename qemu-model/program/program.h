/* SPDX-License-Identifier: GPL-2.0-only */
/* How a program that holds ports starts and ends. */
#ifndef VHFI_PROGRAM_PROGRAM_H
#define VHFI_PROGRAM_PROGRAM_H

#include <glib.h>
#include <stdbool.h>

typedef struct VhfiProgram {
    const char *name;
    const char *summary;
    /* What the help calls its one operand. */
    const char *operand;
    const GOptionEntry *options;
    /* @operand is NULL unless the command line had exactly one. */
    bool (*check)(const char *operand, GError **error);
    /* Returns when a stop signal has come. */
    bool (*serve)(const char *operand, GError **error);
} VhfiProgram;

/* Returns the exit status, and has reported any error in one line. */
int vhfi_program_main(const VhfiProgram *program, int argc, char **argv);

#endif
