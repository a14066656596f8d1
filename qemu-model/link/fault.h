/* SPDX-License-Identifier: GPL-2.0-only */
/* A port's fault rules, and which of them hits a packet. */
#ifndef VHFI_LINK_FAULT_H
#define VHFI_LINK_FAULT_H

#include "link/packet.h"
#include "link/rule.h"

#define VHFI_MAX_RULES 64

typedef struct VhfiFault {
    VhfiRule rule;
    uint64_t matches;
    uint64_t hits;
    /* Where a blackhole's first hit was going. */
    struct {
        VhfiDirection direction;
        uint16_t dlid;
        uint32_t qpn;
    } victim;
    /* With a rate, each direction has its own generator, for repeatability. */
    GRand *random[VHFI_NUM_DIRECTIONS];
} VhfiFault;

/* Zeroed, it is empty. */
typedef struct VhfiFaults {
    unsigned count;
    VhfiFault list[VHFI_MAX_RULES];
} VhfiFaults;

/* Adds all of the rules, which ';' separates, or none. */
bool vhfi_faults_add(VhfiFaults *faults, const char *text, GError **error);
/* Removes the latest rule that equals this one. */
bool vhfi_faults_remove(VhfiFaults *faults, const char *text, GError **error);
void vhfi_faults_clear(VhfiFaults *faults);
/* One rule a line, with its hits, for g_free(). */
char *vhfi_faults_format(const VhfiFaults *faults);

/*
 * Counts a match in every rule that matches.  Returns the first hit, or NULL.
 */
const VhfiRule *vhfi_faults_match(VhfiFaults *faults, VhfiDirection direction,
                                  const VhfiPacket *packet);

#endif
