/* SPDX-License-Identifier: GPL-2.0-only */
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
/* A packet is added to an entry only if the entry was updated this recently. */
#define VHFI_RECORD_JOIN_MS     1000

typedef struct VhfiRecordedPacket {
    int64_t time;
    VhfiPacketId id;
} VhfiRecordedPacket;

/* A port of a fabric.  An adapter's own record leaves it zero. */
typedef struct VhfiPortId {
    uint64_t guid;
    unsigned number;
} VhfiPortId;

typedef struct VhfiRecordEntry {
    const char *event;
    VhfiPortId port;
    /* Zero for a link event, which has no direction or LIDs. */
    uint64_t count;
    VhfiDirection direction;
    uint16_t slid;
    uint16_t dlid;
    bool has_rule;
    VhfiRule rule;
    VhfiRecordedPacket first;
    VhfiRecordedPacket last;
} VhfiRecordEntry;

/* Zeroed, with @counters set, it is empty.  Its owner keeps @now current. */
typedef struct VhfiRecord {
    VhfiCounters *counters;
    int64_t now;
    VhfiReports reports;
    unsigned length;
    /* Sorted by the time of their last update. */
    VhfiRecordEntry entries[VHFI_RECORD_ENTRIES];
} VhfiRecord;

/* Counts, records and reports a drop.  @rule is NULL unless one did it. */
void vhfi_record_drop(VhfiRecord *record, enum vhfi_device_counter why,
                      VhfiDirection direction, const VhfiPacket *packet,
                      const VhfiRule *rule);
/* A rule has done something to a packet other than drop it. */
void vhfi_record_hit(VhfiRecord *record, VhfiDirection direction,
                     const VhfiPacket *packet, const VhfiRule *rule);
/* Records a drop at a port of a fabric, which keeps its own counters. */
void vhfi_record_drop_at(VhfiRecord *record, VhfiPortId port, const char *event,
                         VhfiDirection direction, const VhfiPacket *packet);
void vhfi_record_link(VhfiRecord *record, bool up);
void vhfi_record_clear(VhfiRecord *record);
/* One entry a line, for g_free(). */
char *vhfi_record_format(const VhfiRecord *record);

#define vhfi_drop(record, why, direction, packet) \
    vhfi_record_drop(record, VHFI_DEVICE_COUNTER_##why, direction, packet, NULL)

#endif
