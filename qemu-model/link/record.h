/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What went wrong at a port lately: drops, hits of fault rules and changes of
 * the link.  docs/device.md has the text.
 */
#ifndef VHFI_LINK_RECORD_H
#define VHFI_LINK_RECORD_H

#include "link/counters.h"
#include "link/packet.h"
#include "link/reports.h"
#include "link/rule.h"

#define VHFI_RECORD_ENTRIES     256
/* A packet joins an entry only if that has grown within this time. */
#define VHFI_RECORD_JOIN_MS     1000

typedef struct VhfiSighting {
    int64_t time;
    VhfiPacketId id;
} VhfiSighting;

typedef struct VhfiRecordEntry {
    const char *event;
    /* Zero if the event has no packet; the direction and LIDs are then void. */
    uint64_t count;
    VhfiDirection direction;
    uint16_t slid;
    uint16_t dlid;
    bool has_rule;
    VhfiRule rule;
    VhfiSighting first;
    VhfiSighting last;
} VhfiRecordEntry;

/* Zeroed, with @counters set, it is empty.  Its owner keeps @now current. */
typedef struct VhfiRecord {
    VhfiCounters *counters;
    int64_t now;
    VhfiReports reports;
    unsigned length;
    /* In the order in which they last grew. */
    VhfiRecordEntry entries[VHFI_RECORD_ENTRIES];
} VhfiRecord;

/* Counts, records and reports a drop.  @rule is NULL unless one did it. */
void vhfi_record_drop(VhfiRecord *record, enum vhfi_device_counter why,
                      VhfiDirection direction, const VhfiPacket *packet,
                      const VhfiRule *rule);
/* A rule has done something to a packet other than drop it. */
void vhfi_record_hit(VhfiRecord *record, VhfiDirection direction,
                     const VhfiPacket *packet, const VhfiRule *rule);
void vhfi_record_link(VhfiRecord *record, bool up);
/* One entry a line, for g_free(). */
char *vhfi_record_format(const VhfiRecord *record);

#define vhfi_drop(record, why, direction, packet) \
    vhfi_record_drop(record, VHFI_DEVICE_COUNTER_##why, direction, packet, NULL)

#endif
