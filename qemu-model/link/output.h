/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A transmit ring.  When full it pushes back, for one packet lifetime at most.
 */
#ifndef VHFI_LINK_OUTPUT_H
#define VHFI_LINK_OUTPUT_H

#include "link/ring.h"
#include "link/wait.h"

typedef enum VhfiOutputState {
    VHFI_OUTPUT_OPEN,
    VHFI_OUTPUT_FULL,
    VHFI_OUTPUT_STALLED,    /* full for a lifetime */
    VHFI_OUTPUT_DOWN,
} VhfiOutputState;

typedef struct VhfiOutput {
    VhfiRing ring;
    /* VHFI_NEVER unless the last look found it full. */
    int64_t stalls_at;
} VhfiOutput;

VhfiOutputState vhfi_output_state(VhfiOutput *output, int64_t now,
                                  int64_t lifetime);
/* The output must be open.  @bytes may already be in its next frame. */
void vhfi_output_put(VhfiOutput *output, const void *bytes, uint32_t length,
                     bool bad_icrc);

#endif
