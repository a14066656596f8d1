/* SPDX-License-Identifier: GPL-2.0-only */
/* Fault rules and injection. */
#include "link/fault_queue.h"
#include "link/fault.h"
#include "rig.h"

/* A SEND_ONLY to LID 2; its PSN and ICRC follow. */
#define HEX_HEAD "0002 0002 0006 0001  0400ffff 00000012"

static void use_rules(Node *node, const char *rules)
{
    GError *error = NULL;

    vhfi_port_clear_faults(a->port);
    vhfi_port_clear_faults(b->port);
    vhfi_port_add_faults(node->port, rules, &error);
    g_assert_no_error(error);
}

static void assert_list(Node *node, const char *wanted)
{
    g_autofree char *list = vhfi_port_list_faults(node->port);

    g_assert_cmpstr(list, ==, wanted);
}

/* What arrives of packets 1 to 5, whether the sender or receiver has @rules. */
static void assert_effect(const char *rules, const char *psns)
{
    use_rules(a, rules);
    send_packets(1, 5);
    assert_arrivals(b, psns);
    use_rules(b, rules);
    send_packets(1, 5);
    assert_arrivals(b, psns);
}

TEST(faults, canonical_form)
{
    use_rules(a, " Drop , NTH = 3,opcode=tid_read_resp, dir=RX ; delay;"
              "hold,dir=both,psn=016,qpn=0X1f,opcode=0x15;"
              "corrupt,rate=1 %,count=2,opcode=17;\r\n"
              "reorder,\tseed=7,\r\nrate=0.25;");
    assert_list(a, "drop,dir=rx,opcode=TID_READ_RESP,nth=3 hits=0\n"
                "delay,ms=10 hits=0\n"
                "hold,opcode=0x15,qpn=0x1f,psn=0x10 hits=0\n"
                "corrupt,opcode=ACKNOWLEDGE,count=2,rate=0.01,seed=1 hits=0\n"
                "reorder,rate=0.25,seed=7 hits=0\n");
}

TEST(faults, a_default_makes_no_other_rule)
{
    VhfiRule plain, spelled_out;

    g_assert_true(vhfi_rule_parse(&plain, "delay,rate=1", NULL));
    g_assert_true(vhfi_rule_parse(&spelled_out,
                                  "delay,rate=1,dir=both,seed=1,ms=10", NULL));
    g_assert_cmpmem(plain.value, sizeof(plain.value), spelled_out.value,
                    sizeof(spelled_out.value));
}

TEST(faults, bad_rules_change_nothing)
{
    static const char *const cases[][2] = {
        { "", "unknown action ''; choose from drop, duplicate" },
        { "drop;lose", "unknown action 'lose'; choose from drop, duplicate" },
        { "drop,nht=1", "unknown key 'nht'; choose from dir, opcode" },
        { "\033[2Jdrop\xff", "unknown action '?[2Jdrop?'" },
        { "drop,", "unknown key ''" },
        { "drop,dir=up", "'up'; choose from tx, rx, both" },
        { "drop,opcode=READ", "'READ'; choose from SEND_FIRST" },
        { "drop,opcode=256", "'256'; give a number from 0 to 255" },
        { "drop,nth=0", "'0'; give a number from 1" },
        { "drop,nth", "bad nth ''" },
        { "drop,count=-1", "'-1'" },
        { "drop,qpn=0x1000000", "'0x1000000'" },
        { "drop,psn=12x", "'12x'" },
        { "drop,nth=1 0", "bad nth '1 0'" },
        { "drop,count=1\t0", "bad count '1 0'" },
        { "delay,ms=1\n0", "bad ms '1 0'" },
        { "drop,qpn=0x1 2", "bad qpn '0x1 2'" },
        { "drop,psn=0x 12", "bad psn '0x 12'" },
        { "drop,opcode=1 7", "bad opcode '1 7'" },
        { "drop,rate=1,seed=4 2", "bad seed '4 2'" },
        { "drop,rate=0.0 1", "bad rate '0.0 1'" },
        { "drop,rate=1 0%", "bad rate '1 0%'" },
        { "dr op", "unknown action 'dr op'" },
        { "drop nth=1", "unknown action 'drop nth=1'" },
        { "drop,n th=1", "unknown key 'n th'" },
        { "drop,dir=t x", "unknown dir 't x'" },
        { "drop,opcode=SEND_ ONLY", "unknown opcode 'SEND_ ONLY'" },
        { "drop,rate=2", "bad rate '2'" },
        { "drop,rate=nan", "bad rate 'nan'" },
        { "drop,rate=%", "bad rate '%'" },
        { "drop,nth=1,nth=2", "'nth' is given twice" },
        { "drop,ms=1", "'ms' goes only with delay" },
        { "drop,seed=1", "'seed' goes only with rate" },
    };
    GError *error = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_assert_false(vhfi_port_add_faults(a->port, cases[i][0], &error));
        assert_refused(&error, cases[i][1]);
    }
    assert_list(a, "");
    g_assert_null(vhfi_port_new(&(VhfiPortConfig) { .faults = "x" }, &error));
    assert_refused(&error, "unknown action 'x'");
}

TEST(faults, limit_on_rules)
{
    GError *error = NULL;

    for (unsigned i = 0; i < VHFI_MAX_RULES; i++) {
        g_assert_true(vhfi_port_add_faults(a->port, "drop,rate=0", NULL));
    }
    g_assert_false(vhfi_port_add_faults(a->port, "drop", &error));
    assert_refused(&error, "at most 64");
}

TEST(faults, matches)
{
    assert_effect("drop", "");
    assert_effect("drop,nth=3", "1 2 4 5");
    assert_effect("drop,nth=2,count=3", "1 5");
    assert_effect("drop,count=2", "3 4 5");
    assert_effect("drop,psn=4", "1 2 3 5");
    assert_effect("drop,qpn=0x13", "1 2 3 4 5");
    assert_effect("drop,qpn=0x12,opcode=SEND_MIDDLE,nth=2", "1 2 4 5");
    assert_effect("drop,rate=0", "1 2 3 4 5");
    assert_effect("drop,rate=100%,count=4", "5");
}

TEST(faults, direction)
{
    use_rules(a, "drop,dir=rx");
    vhfi_port_add_faults(b->port, "drop,dir=tx", NULL);
    send_packets(1, 1);
    assert_arrivals(b, "1");
    post(a, plain_send(a, a->lid, 2, 0));
    post(b, plain_send(b, b->lid, 3, 0));
    run_until_idle();
    assert_counter(a, drop_fault, 1);
    assert_counter(b, drop_fault, 1);
}

TEST(faults, first_hit_acts_and_all_count)
{
    assert_effect("drop,nth=2;duplicate,nth=2,count=2", "1 3 3 4 5");
    assert_list(b, "drop,nth=2 hits=1\nduplicate,nth=2,count=2 hits=1\n");
}

TEST(faults, corrupt)
{
    assert_effect("corrupt,nth=2", "1 3 4 5");
    assert_counter(b, drop_icrc, 2);
}

TEST(faults, reorder)
{
    assert_effect("reorder,nth=2", "1 3 2 4 5");
    assert_effect("reorder,nth=2,count=2", "1 4 3 2 5");
    use_rules(a, "reorder");
    send_packets(1, 1);
    assert_arrivals(b, "");
    advance(VHFI_REORDER_WAIT_MS * MS);
    assert_arrivals(b, "1");
}

TEST(faults, delay)
{
    use_rules(b, "delay,psn=1,ms=30;delay,nth=2,count=2");
    send_packets(1, 4);
    advance(10 * MS - 1);
    assert_arrivals(b, "4");
    advance(1);
    assert_arrivals(b, "2 3");
    advance(20 * MS);
    assert_arrivals(b, "1");
}

TEST(faults, hold)
{
    use_rules(a, "hold,opcode=SEND_MIDDLE");
    send_packets(1, 4);
    advance(G_TIME_SPAN_HOUR);
    assert_arrivals(b, "1 4");
    vhfi_port_release_held(a->port);
    send_packets(5, 3);
    assert_arrivals(b, "2 3 5 7");
    vhfi_port_clear_faults(a->port);
    assert_arrivals(b, "6");
}

TEST(faults, limit_on_held_packets)
{
    use_rules(a, "hold");
    send_packets(0, VHFI_FAULT_QUEUE_PACKETS);
    send_packets(0, 3);
    assert_counter(a, drop_fault, 3);
    vhfi_port_release_held(a->port);
    for (unsigned psn = 0; psn < VHFI_FAULT_QUEUE_PACKETS; psn++) {
        g_assert_cmpuint(entry_psn(expect(b, VHFI_RECV_EAGER)), ==, psn);
    }
    /* These are still held when the port is freed. */
    send_packets(0, 3);
}

static char *survivors(const char *rule, bool with_replies)
{
    use_rules(a, rule);
    if (with_replies) {
        post(b, plain_send(b, a->lid, 0, 20 * MTU));
        g_free(drain(a));
    }
    send_packets(0, 1000);
    return drain(b);
}

TEST(faults, seed_fixes_the_choices)
{
    g_autofree char *first = survivors("drop,rate=0.1,seed=7", false);
    uint64_t dropped = counter(a, drop_fault);
    g_autofree char *again = survivors("drop,rate=0.1,seed=7", true);
    g_autofree char *other = survivors("drop,rate=0.1,seed=8", false);

    g_assert_cmpuint(dropped, >, 70);
    g_assert_cmpuint(dropped, <, 130);
    g_assert_cmpstr(first, ==, again);
    g_assert_cmpstr(first, !=, other);
}

TEST(faults, injection_passes_tx_rules)
{
    use_rules(a, "drop");
    g_assert_true(vhfi_port_inject(a->port, HEX_HEAD "00000007 00000000;\n"
                                   HEX_HEAD "00000008;"
                                   HEX_HEAD "00000009 00000000;", NULL));
    assert_arrivals(b, "7 9");
    assert_counter(b, drop_malformed, 1);
    g_assert_true(vhfi_port_inject(b->port, HEX_HEAD "0000000A 00000000",
                                   NULL));
    assert_arrivals(b, "10");
}

TEST(faults, bad_injection_sends_nothing)
{
    g_autofree char *huge = g_strnfill(2 * VHFI_MAX_PACKET + 2, '0');
    const char *const cases[][2] = {
        { " ", "no packet" },
        { HEX_HEAD ";zz", "packet 2: 'z' is not a hex digit" },
        { HEX_HEAD "0", "odd number" },
        { HEX_HEAD " 1 2", "byte 17 needs two" },
        { "0002", "2 bytes" },
        { huge, "4197 bytes" },
    };
    GError *error = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_assert_false(vhfi_port_inject(a->port, cases[i][0], &error));
        assert_refused(&error, cases[i][1]);
    }
    assert_counter(a, tx_packets, 0);
}

TEST(faults, a_blackhole_takes_all_that_follows_its_first_hit)
{
    assert_effect("blackhole,psn=3", "1 2");
    assert_list(b, "blackhole,psn=0x3 hits=3\n");
    g_assert_true(vhfi_port_inject(a->port, "0002 0002 0006 0001 0400ffff "
                                   "00007777 00000009 00000000", NULL));
    assert_arrivals(b, "9");
}

TEST(faults, one_rule_can_be_removed)
{
    GError *error = NULL;

    use_rules(a, "drop,psn=1;drop,psn=2,rate=1;drop,psn=3");
    g_assert_true(vhfi_port_remove_fault(a->port, "DROP,rate=1,psn=2", NULL));
    g_assert_false(vhfi_port_remove_fault(a->port, "drop,psn=2", &error));
    assert_refused(&error, "no such fault rule");
    send_packets(1, 5);
    assert_arrivals(b, "2 4 5");
}

TEST(faults, sent_packets_are_counted_by_opcode)
{
    g_autofree char *list = NULL;

    use_rules(a, "drop,psn=1");
    send_packets(1, 3);
    list = vhfi_port_list_opcodes(a->port);
    g_assert_cmpstr(list, ==, "SEND_FIRST 1\nSEND_MIDDLE 1\nSEND_LAST 1\n");
}
