/* SPDX-License-Identifier: GPL-2.0-only */
/* Filling a ring, and timing how long it stays full. */
#include <string.h>
#include "link/output.h"

VhfiOutputState vhfi_output_state(VhfiOutput *output, int64_t now,
                                  int64_t lifetime)
{
    if (!output->ring.frames || vhfi_ring_peek(&output->ring)) {
        output->stalls_at = VHFI_NEVER;
        return output->ring.frames ? VHFI_OUTPUT_OPEN : VHFI_OUTPUT_DOWN;
    }
    if (output->stalls_at == VHFI_NEVER) {
        output->stalls_at = now + lifetime;
    }
    return now < output->stalls_at ? VHFI_OUTPUT_FULL : VHFI_OUTPUT_STALLED;
}

void vhfi_output_put(VhfiOutput *output, const void *bytes, uint32_t length,
                     bool bad_icrc)
{
    struct vhfi_link_frame *frame = vhfi_ring_peek(&output->ring);

    if (bytes != frame->packet) {
        memcpy(frame->packet, bytes, length);
    }
    frame->length = length;
    frame->flags = bad_icrc ? VHFI_FRAME_BAD_ICRC : 0;
    vhfi_ring_advance(&output->ring);
}
