/* SPDX-License-Identifier: GPL-2.0-only */
/* The capture file, read back by a parser of the tests' own. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>
#include "rig.h"

#define FILE_HEADER     24
#define PCAP_RECORD     16
#define ERF_RECORD      16
#define VCRC            2
#define PSN_OFFSET      offsetof(VhfiTidHeader, bth.psn)
/* Of a packet from send_packets() */
#define WIRE_LENGTH     (20 + MTU + VHFI_ICRC_SIZE + VCRC)
#define RECORD_LENGTH   (PCAP_RECORD + ERF_RECORD + WIRE_LENGTH)

static uint32_t word_at(const char *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof(word));
    return word;
}

/* Checks that the file is whole, and gives "PSN/kept/length" of each record. */
static char *read_records(void)
{
    GString *records = g_string_new(NULL);
    g_autofree char *file = NULL;
    size_t size, at = FILE_HEADER;

    g_assert_true(g_file_get_contents(rig_path("capture"), &file, &size, NULL));
    g_assert_cmphex(word_at(file), ==, 0xa1b2c3d4);
    g_assert_cmpuint(word_at(file + 20), ==, 197);
    while (at < size) {
        const char *erf = file + at + PCAP_RECORD;
        uint32_t kept = word_at(file + at + 8);

        g_assert_cmpuint(at + PCAP_RECORD + kept, <=, size);
        g_assert_cmphex(be32toh(word_at(erf + 8)), ==, 0x15040000 | kept);
        g_string_append_printf(records, "%u/%u/%u ",
                               be32toh(word_at(erf + ERF_RECORD + PSN_OFFSET)),
                               kept - ERF_RECORD, be32toh(word_at(erf + 12)));
        at += PCAP_RECORD + kept;
    }
    return g_string_free(records, false);
}

static void assert_records(const char *wanted)
{
    g_autofree char *records = read_records();

    g_assert_cmpstr(records, ==, wanted);
}

TEST(capture, each_packet_once_as_sent)
{
    rig_capture(0);
    assert_records("");
    vhfi_port_add_faults(a->port, "drop,psn=1;duplicate,psn=2", NULL);
    send_packets(1, 2);
    post(b, plain_send(b, VHFI_LID_MULTICAST_BASE, 3, 1));
    run_until_idle();
    vhfi_port_inject(a->port, "0002 0002 0006 0001 0400ffff 00000012 00000004"
                     "00000000", NULL);
    assert_records("1/282/282 2/282/282 3/30/30 4/26/26 ");
}

TEST(capture, snap_length)
{
    rig_capture(28);
    send_packets(1, 1);
    post(a, plain_send(a, b->lid, 2, 0));
    run_until_idle();
    assert_records("1/28/282 2/26/26 ");
}

TEST(capture, full_disk_stops_only_the_capture)
{
    struct rlimit before, small;

    rig_capture(0);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    small = (struct rlimit) { 2 * RECORD_LENGTH, before.rlim_max };
    setrlimit(RLIMIT_FSIZE, &small);
    send_packets(1, 1);
    g_assert_cmpstr(vhfi_port_capture_error(a->port), ==, "");
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "*capture*stopped*");
    send_packets(2, 1);
    setrlimit(RLIMIT_FSIZE, &before);
    g_test_assert_expected_messages();
    send_packets(3, 1);
    assert_arrivals(b, "1 2 3");
    assert_records("1/282/282 ");
    g_assert_nonnull(strstr(vhfi_port_capture_error(a->port), "too large"));
}

TEST(capture, survivor_trims_a_torn_record)
{
    const long page = 4096;
    const unsigned whole = (page - FILE_HEADER) / RECORD_LENGTH;
    g_autoptr(GString) wanted = g_string_new(NULL);

    rig_capture(0);
    send_packets(0, whole + 1);
    /* What SIGKILL leaves of a write that crosses a page. */
    g_assert_no_errno(truncate(rig_path("capture"), page));
    node_close(a);
    wait_for_link(b, false);
    for (unsigned psn = 0; psn < whole; psn++) {
        g_string_append_printf(wanted, "%u/282/282 ", psn);
    }
    assert_records(wanted->str);
}

TEST(capture, refuses_other_files)
{
    VhfiPortConfig config = { .capture = rig_path("notes") };
    GError *error = NULL;

    g_file_set_contents(config.capture, "something precious", -1, NULL);
    g_assert_null(vhfi_port_new(&config, &error));
    assert_refused(&error, "neither empty nor");
    config.capture = rig_path("missing/capture");
    g_assert_null(vhfi_port_new(&config, &error));
    assert_refused(&error, "cannot open");
}
