/* SPDX-License-Identifier: GPL-2.0-only */
/* libFuzzer's interface. */
#ifndef VHFI_FUZZ_ENTRY_H
#define VHFI_FUZZ_ENTRY_H

#include <stddef.h>
#include <stdint.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                               unsigned seed);

#endif
