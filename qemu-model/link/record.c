/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeping the record.  One lost packet causes hundreds of further drops, so
 * similar events share an entry.  Otherwise they would push out their cause.
 */
#include <inttypes.h>
#include <string.h>
#include "link/record.h"

#define JOIN_US (VHFI_RECORD_JOIN_MS * G_TIME_SPAN_MILLISECOND)

static const VhfiPortId own_port;

static bool is_same_event(const VhfiRecordEntry *a, const VhfiRecordEntry *b)
{
    return a->first.id.qpn == b->first.id.qpn && a->slid == b->slid &&
           a->dlid == b->dlid && a->direction == b->direction &&
           a->port.guid == b->port.guid && a->port.number == b->port.number &&
           !strcmp(a->event, b->event) && vhfi_rule_equal(&a->rule, &b->rule);
}

static void remove_entry(VhfiRecord *record, unsigned index)
{
    record->length--;
    memmove(&record->entries[index], &record->entries[index + 1],
            (record->length - index) * sizeof(record->entries[0]));
}

static void append(VhfiRecord *record, const VhfiRecordEntry *entry)
{
    if (record->length == VHFI_RECORD_ENTRIES) {
        remove_entry(record, 0);
    }
    record->entries[record->length++] = *entry;
}

static void add_packet(VhfiRecord *record, VhfiPortId port, const char *event,
                       VhfiDirection direction, const VhfiPacket *packet,
                       const VhfiRule *rule)
{
    const VhfiRecordedPacket seen = { record->now, vhfi_packet_id(packet) };
    VhfiRecordEntry entry = {
        .event = event,
        .port = port,
        .count = 1,
        .direction = direction,
        .slid = be16toh(packet->header.lrh.slid),
        .dlid = be16toh(packet->header.lrh.dlid),
        .has_rule = rule,
        .rule = rule ? *rule : (VhfiRule) { 0 },
        .first = seen,
        .last = seen,
    };

    for (unsigned i = record->length; i-- > 0;) {
        const VhfiRecordEntry *earlier = &record->entries[i];

        if (record->now - earlier->last.time > JOIN_US) {
            break;
        }
        if (is_same_event(earlier, &entry)) {
            entry.count += earlier->count;
            entry.first = earlier->first;
            remove_entry(record, i);
            break;
        }
    }
    append(record, &entry);
}

void vhfi_record_drop(VhfiRecord *record, enum vhfi_device_counter why,
                      VhfiDirection direction, const VhfiPacket *packet,
                      const VhfiRule *rule)
{
    vhfi_counter_add(&record->counters->values[why], 1);
    add_packet(record, own_port, vhfi_counter_name(why), direction, packet,
               rule);
    vhfi_reports_add(&record->reports, why, packet);
}

void vhfi_record_hit(VhfiRecord *record, VhfiDirection direction,
                     const VhfiPacket *packet, const VhfiRule *rule)
{
    add_packet(record, own_port, "fault_hit", direction, packet, rule);
}

void vhfi_record_drop_at(VhfiRecord *record, VhfiPortId port, const char *event,
                         VhfiDirection direction, const VhfiPacket *packet)
{
    add_packet(record, port, event, direction, packet, NULL);
}

void vhfi_record_link(VhfiRecord *record, bool up)
{
    append(record, &(VhfiRecordEntry) {
        .event = up ? "link_up" : "link_down",
        .first.time = record->now,
        .last.time = record->now,
    });
}

void vhfi_record_clear(VhfiRecord *record)
{
    record->length = 0;
}

static void format_packet(const char *prefix, const VhfiRecordedPacket *seen,
                          GString *text)
{
    g_string_append_printf(text, " %sopcode ", prefix);
    vhfi_opcode_format(seen->id.opcode, text);
    g_string_append_printf(text, " %spsn 0x%x", prefix, seen->id.psn);
}

static void format_packets(const VhfiRecordEntry *entry, GString *text)
{
    g_string_append_printf(text, " count %" PRIu64 " dir %s slid %u dlid %u",
                           entry->count,
                           entry->direction == VHFI_TX ? "tx" : "rx",
                           entry->slid, entry->dlid);
    if (entry->port.guid) {
        g_string_append_printf(text, " guid 0x%" PRIx64 " port %u",
                               entry->port.guid, entry->port.number);
    }
    if (entry->first.id.qpn != VHFI_NO_FIELD) {
        g_string_append_printf(text, " qpn 0x%x", entry->first.id.qpn);
        format_packet("", &entry->first, text);
        format_packet("last_", &entry->last, text);
    }
    if (entry->has_rule) {
        g_string_append(text, " rule ");
        vhfi_rule_format(&entry->rule, text);
    }
}

char *vhfi_record_format(const VhfiRecord *record)
{
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < record->length; i++) {
        const VhfiRecordEntry *entry = &record->entries[i];

        g_string_append_printf(text,
                               "event %s time_us %" PRId64
                               " last_time_us %" PRId64, entry->event,
                               entry->first.time, entry->last.time);
        if (entry->count) {
            format_packets(entry, text);
        }
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, false);
}
