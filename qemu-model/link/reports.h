/* SPDX-License-Identifier: GPL-2.0-only */
/* The drops that wait to be reported to the driver. */
#ifndef VHFI_LINK_REPORTS_H
#define VHFI_LINK_REPORTS_H

#include "link/counters.h"
#include "link/packet.h"

#define VHFI_MAX_REPORTS 1024

typedef struct VhfiReport {
    VhfiHeader header;
    uint32_t length;
    enum vhfi_device_counter why;
    /* Drops just before this one that found the queue full. */
    uint32_t unreported;
} VhfiReport;

/* Zeroed, it is empty and off. */
typedef struct VhfiReports {
    /* Any thread may set this. */
    _Atomic bool wanted;
    unsigned first;
    unsigned length;
    uint32_t unreported;
    VhfiReport queue[VHFI_MAX_REPORTS];
} VhfiReports;

void vhfi_reports_add(VhfiReports *reports, enum vhfi_device_counter why,
                      const VhfiPacket *packet);
/* The oldest, or NULL.  It lasts until the next is added. */
const VhfiReport *vhfi_reports_take(VhfiReports *reports);
void vhfi_reports_discard(VhfiReports *reports);

#endif
