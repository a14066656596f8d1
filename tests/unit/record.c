/* SPDX-License-Identifier: GPL-2.0-only */
/* The record of drops, and their reports to the driver. */
#include "link/record.h"
#include "rig.h"

static void add_rules(Node *node, const char *rules)
{
    g_assert_true(vhfi_port_add_faults(node->port, rules, NULL));
}

/* @pattern is for the lines that follow the link's first coming up. */
static void assert_record(Node *node, const char *pattern)
{
    g_autofree char *text = vhfi_record_format(vhfi_port_record(node->port));
    g_autofree char *whole = g_strdup_printf("^event link_up .*\n%s\\z",
                                             pattern);

    if (!g_regex_match_simple(whole, text, 0, 0)) {
        g_error("the record is\n%s", text);
    }
}

static void want_reports(Node *node, bool wanted)
{
    reg_write(node, VHFI_REG_REPORT_DROPS, 4, wanted);
}

static const struct vhfi_recv_entry *
expect_report(Node *node, enum vhfi_device_counter why, uint32_t psn)
{
    const struct vhfi_recv_entry *entry = expect(node, VHFI_RECV_DROP);

    g_assert_cmpuint(entry->tag, ==, why);
    g_assert_cmpuint(entry_psn(entry), ==, psn);
    return entry;
}

TEST(record, delivered_packets_leave_no_trace)
{
    want_reports(b, true);
    send_packets(1, 3);
    assert_arrivals(b, "1 2 3");
    assert_record(a, "");
    assert_record(b, "");
}

TEST(record, gap_does_not_push_out_its_cause)
{
    add_rules(b, "drop,nth=2");
    post(b, tid_slot(a->lid, 1000 * MTU));
    run_until_idle();
    post(a, tid_send(a, b->lid, 1000 * MTU));
    run_until_idle();
    assert_record(b, "event drop_fault .* count 1 dir rx slid 1 dlid 2 "
                  "qpn 0x12 opcode TID_READ_RESP psn 0x1f5 .* "
                  "rule drop,nth=2\n"
                  "event drop_tid_sequence .* count 998 .* psn 0x1f6 "
                  "last_opcode TID_READ_RESP last_psn 0x5db\n");
}

TEST(record, pause_or_another_rule_starts_an_entry)
{
    add_rules(a, "drop,count=3;drop");
    send_packets(1, 1);
    advance(VHFI_RECORD_JOIN_MS * MS);
    send_packets(2, 1);
    advance(VHFI_RECORD_JOIN_MS * MS + 1);
    send_packets(3, 2);
    assert_record(a, "event drop_fault .* count 2 dir tx .* rule drop,count=3\n"
                  "event drop_fault .* count 1 .* psn 0x3 .*,count=3\n"
                  "event drop_fault .* count 1 .* psn 0x4 .* rule drop\n");
}

TEST(record, hits_and_link_changes)
{
    add_rules(a, "hold,psn=1;corrupt,psn=2");
    send_packets(1, 2);
    vhfi_port_set_plugged(a->port, false, NULL);
    wait_for_link(a, false);
    wait_for_link(b, false);
    send_packets(3, 1);
    assert_record(a, "event fault_hit .* rule hold,psn=0x1\n"
                  "event fault_hit .* rule corrupt,psn=0x2\n"
                  "event link_down time_us \\d+ last_time_us \\d+\n"
                  "event drop_link_down .* dir tx .* psn 0x3 .*\n");
    assert_record(b, "event drop_icrc .* psn 0x2 .*\nevent link_down .*\n");
}

TEST(record, packet_without_a_bth)
{
    want_reports(b, true);
    vhfi_port_inject(a->port, "0002 0002 0002 0001", NULL);
    g_assert_cmpuint(expect(b, VHFI_RECV_DROP)->length, ==, 8);
    assert_record(b, "event drop_malformed .* count 1 dir rx slid 1 dlid 2\n");
}

TEST(record, keeps_the_latest)
{
    const VhfiRecord *record = vhfi_port_record(b->port);

    for (unsigned dlid = 10; dlid < 20 + VHFI_RECORD_ENTRIES; dlid++) {
        post(a, plain_send(a, dlid, 0, 1));
        run_until_idle();
    }
    g_assert_cmpuint(record->length, ==, VHFI_RECORD_ENTRIES);
    g_assert_cmpuint(record->entries[0].dlid, ==, 20);
    g_assert_cmpstr(record->entries[0].event, ==, "drop_dlid");
}

TEST(reports, come_in_order_in_both_directions)
{
    const struct vhfi_recv_entry *entry;

    want_reports(a, true);
    want_reports(b, true);
    add_rules(a, "drop,psn=1");
    add_rules(b, "drop,psn=3");
    send_packets(1, 4);
    entry = expect_report(a, VHFI_DEVICE_COUNTER_drop_fault, 1);
    g_assert_cmpuint(entry->length, ==, VHFI_MAX_HEADER);
    g_assert_cmpuint(entry->unreported, ==, 0);
    expect(b, VHFI_RECV_EAGER);
    expect_report(b, VHFI_DEVICE_COUNTER_drop_fault, 3);
    assert_arrivals(b, "4");
}

TEST(reports, stop_and_zero_end_them)
{
    add_rules(b, "drop");
    send_packets(1, 1);
    assert_arrivals(b, "");

    want_reports(b, true);
    send_packets(1, RECV_ENTRIES);
    command(b, VHFI_CMD_STOP);
    node_start(b);
    send_packets(1, 1);
    assert_arrivals(b, "");

    want_reports(b, true);
    want_reports(b, false);
    send_packets(1, 1);
    assert_arrivals(b, "");
}

TEST(reports, leave_room_for_packets_and_count_the_rest)
{
    const unsigned in_ring = RECV_ENTRIES / 2;
    const unsigned kept = in_ring + VHFI_MAX_REPORTS;

    want_reports(b, true);
    add_rules(b, "drop");
    send_packets(0, kept + 7);
    vhfi_port_clear_faults(b->port);
    send_packets(5000, in_ring);
    g_assert_cmpuint(status(b).recv_posted, ==, RECV_ENTRIES);

    for (unsigned psn = 0; psn < kept; psn++) {
        for (unsigned i = 0; psn == in_ring && i < in_ring; i++) {
            expect(b, VHFI_RECV_EAGER);
        }
        expect_report(b, VHFI_DEVICE_COUNTER_drop_fault, psn);
    }
    post(a, plain_send(a, 9, 77, 1));
    g_assert_cmpuint(expect_report(b, VHFI_DEVICE_COUNTER_drop_dlid,
                                   77)->unreported, ==, 7);
}
