/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A fuzzer's input, read as a list of choices.  Zeros, which also follow its
 * end, choose what is valid, so most of any input gets past the first checks.
 */
#ifndef VHFI_FUZZ_INPUT_H
#define VHFI_FUZZ_INPUT_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef void Action(void);

/* Each target defines this: one run, from a fresh state. */
void fuzz(void);

void use_input(const uint8_t *data, size_t size);
/* Does the actions that the input picks, until it is used up. */
void play(Action *const *actions, unsigned count);

/* A number below @count. */
uint32_t pick(uint32_t count);
#define PICK(array) ((array)[pick(G_N_ELEMENTS(array))])
bool one_in(unsigned count);
uint64_t any(unsigned bytes);
/* Usually @usual; otherwise a neighbour, an extreme or anything. */
uint64_t near(uint64_t usual);
/* Usually leaves the bytes alone. */
void damage(void *bytes, size_t length);

#endif
