/* SPDX-License-Identifier: GPL-2.0-only */
/* A bounded queue of drop reports, which counts what it cannot hold. */
#include "link/reports.h"

void vhfi_reports_add(VhfiReports *reports, enum vhfi_device_counter why,
                      const VhfiPacket *packet)
{
    unsigned place = (reports->first + reports->length) % VHFI_MAX_REPORTS;

    if (!reports->wanted) {
        return;
    }
    if (reports->length == VHFI_MAX_REPORTS) {
        reports->unreported += reports->unreported < UINT32_MAX;
        return;
    }
    reports->queue[place] = (VhfiReport) {
        .header = packet->header,
        .length = MIN(packet->length, sizeof(packet->header)),
        .why = why,
        .unreported = reports->unreported,
    };
    reports->length++;
    reports->unreported = 0;
}

const VhfiReport *vhfi_reports_take(VhfiReports *reports)
{
    const VhfiReport *report = &reports->queue[reports->first];

    if (!reports->length) {
        return NULL;
    }
    reports->first = (reports->first + 1) % VHFI_MAX_REPORTS;
    reports->length--;
    return report;
}

void vhfi_reports_discard(VhfiReports *reports)
{
    reports->length = 0;
    reports->unreported = 0;
}
