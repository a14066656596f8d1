/* SPDX-License-Identifier: GPL-2.0-only */
/* The text of fault rules and injected packets, and what the rules then do. */
#include "input.h"
#include "link/fault_queue.h"
#include "link/fault.h"
#include "rig.h"

static VhfiFaults faults;
static VhfiCounters counters;
static VhfiRecord record;
static VhfiFaultQueue queues[VHFI_NUM_DIRECTIONS];
/* Packets and duplicates that have entered and not yet come out. */
static uint64_t inside;

static void append_number(GString *text)
{
    static const char *const odd[] = {
        "", "-1", "+1", "0x", "0x0x1", "1e3", "nan", "inf", "0x1p-2", "1e-999",
        "4294967295", "4294967296", "18446744073709551616", "0.5", "100%", "%",
    };

    if (one_in(8)) {
        g_string_append(text, PICK(odd));
    } else {
        g_string_append_printf(text, one_in(4) ? "0x%x" : "%u",
                               (unsigned)near(1 + pick(4)));
    }
}

static void append_setting(GString *text)
{
    static const char *const settings[] = {
        "dir=tx", "dir=rx", "dir=both", "opcode=SEND_ONLY", "rate=0.5",
        "opcode=TID_READ_RESP", "rate=12.5%", "opcode=", "qpn=", "psn=", "nth=",
        "count=", "rate=", "rate=0.", "seed=", "ms=",
    };
    const char *setting = PICK(settings);

    g_string_append_printf(text, ",%s", setting);
    if (g_str_has_suffix(setting, "=") || g_str_has_suffix(setting, ".")) {
        append_number(text);
    }
}

static char *finish_text(GString *text)
{
    if (one_in(8)) {
        g_string_insert_c(text, pick(text->len + 1), any(1));
    }
    damage(text->str, text->len);
    return g_string_free(text, false);
}

static char *pick_rules(void)
{
    static const char *const actions[] = {
        "drop", "duplicate", "reorder", "delay", "corrupt", "hold"
    };
    GString *text = g_string_new(NULL);

    for (unsigned left = 1 + pick(one_in(32) ? 2 * VHFI_MAX_RULES : 2); left;) {
        g_string_append(text, PICK(actions));
        for (unsigned settings = pick(4); settings; settings--) {
            append_setting(text);
        }
        g_string_append(text, --left ? ";" : "");
    }
    return finish_text(text);
}

static void check_refusal(const GError *error)
{
    g_assert_true(g_utf8_validate(error->message, -1, NULL));
    g_assert_cmpstr(error->message, !=, "");
    for (const char *c = error->message; *c; c++) {
        g_assert_false(g_ascii_iscntrl(*c));
    }
}

static void assert_means(const char *text, const VhfiRule *rule)
{
    VhfiRule again;

    g_assert_true(vhfi_rule_parse(&again, text, NULL));
    g_assert_cmpuint(again.action, ==, rule->action);
    g_assert_cmpmem(again.has, sizeof(again.has), rule->has, sizeof(rule->has));
    g_assert_cmpmem(again.value, sizeof(again.value), rule->value,
                    sizeof(rule->value));
}

static void check_canonical_form(const VhfiRule *rule)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t place;

    vhfi_rule_format(rule, text);
    assert_means(text->str, rule);
    g_string_replace(g_string_ascii_up(text), ",", " , ", pick(3));
    g_string_replace(text, "=", " = ", pick(3));
    assert_means(text->str, rule);

    /* A space inside a word or a number is refused. */
    place = 1 + pick(text->len - 1);
    if (!strchr(" ,=", text->str[place - 1]) &&
        !strchr(" ,=", text->str[place])) {
        g_string_insert_c(text, place, ' ');
        g_assert_false(vhfi_rule_parse(&(VhfiRule) { 0 }, text->str, NULL));
    }
}

static void add_rules(void)
{
    g_autofree char *text = pick_rules();
    g_autoptr(GError) error = NULL;
    unsigned before = faults.count;

    if (vhfi_faults_add(&faults, text, &error)) {
        g_assert_cmpuint(faults.count, >, before);
        check_canonical_form(&faults.list[faults.count - 1].rule);
    } else {
        g_assert_cmpuint(faults.count, ==, before);
        check_refusal(error);
    }
}

static void parse_packets(void)
{
    GString *text = g_string_new(NULL);
    unsigned count = 1 + pick(3);
    size_t length = one_in(32) ? VHFI_MAX_PACKET - 1 + pick(3) : 6 + pick(16);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) packets = NULL;
    g_autofree char *hex = NULL;

    for (size_t i = 1; i <= count * length; i++) {
        g_string_append(text, i % length ? "aB" : " 0f;");
    }
    hex = finish_text(text);
    packets = vhfi_packets_parse(hex, &error);
    if (!packets) {
        check_refusal(error);
        return;
    }
    for (unsigned i = 0; i < packets->len; i++) {
        const GByteArray *bytes = packets->pdata[i];

        g_assert_cmpuint(bytes->len, >=, sizeof(struct vhfi_lrh));
        g_assert_cmpuint(bytes->len, <=, VHFI_MAX_PACKET);
    }
}

static bool agrees(const VhfiRule *rule, VhfiKey key, uint32_t value)
{
    return !rule->has[key] || rule->value[key] == value;
}

static void check_hit(const VhfiRule *rule, VhfiDirection direction,
                      const VhfiPacket *packet)
{
    const VhfiFault *fault = (const VhfiFault *)rule;
    VhfiPacketId id = vhfi_packet_id(packet);

    g_assert_true(agrees(rule, VHFI_KEY_DIR, direction) &&
                  agrees(rule, VHFI_KEY_OPCODE, id.opcode) &&
                  agrees(rule, VHFI_KEY_QPN, id.qpn) &&
                  agrees(rule, VHFI_KEY_PSN, id.psn));
    g_assert_false(rule->has[VHFI_KEY_RATE] && !rule->value[VHFI_KEY_RATE]);
    g_assert_cmpuint(fault->matches, >=, rule->value[VHFI_KEY_NTH]);
    if (rule->has[VHFI_KEY_COUNT] || rule->has[VHFI_KEY_NTH]) {
        g_assert_cmpuint(fault->hits, <=, MAX(rule->value[VHFI_KEY_COUNT], 1));
    }
}

static void pass_packet(void)
{
    struct vhfi_desc desc = one_in(2) ? tid_send(a, b->lid, 0)
                                      : plain_send(a, b->lid, pick(5), 0);
    VhfiDirection direction = pick(VHFI_NUM_DIRECTIONS);
    VhfiHeader *header = header_of(&desc);
    const VhfiRule *rule;
    VhfiPacket packet;

    header->tid.data.verbs_qp = htobe32(pick(5));
    damage(header, sizeof(header->tid));
    vhfi_packet_init(&packet, header->bytes,
                     near(sizeof(*header)) % (sizeof(*header) + 1));
    rule = vhfi_faults_match(&faults, direction, &packet);
    if (rule) {
        check_hit(rule, direction, &packet);
        inside += rule->action == VHFI_ACTION_DUPLICATE;
    }
    inside += !vhfi_fault_queue_apply(&queues[direction], rule, &packet,
                                      record.now);
}

static void let_out(int64_t microseconds, bool release)
{
    record.now += microseconds;
    for (unsigned i = 0; i < VHFI_NUM_DIRECTIONS; i++) {
        if (release) {
            vhfi_fault_queue_release_held(&queues[i]);
        }
        vhfi_fault_queue_release_due(&queues[i], record.now);
        g_assert_cmpint(vhfi_fault_queue_next_due(&queues[i]), >, record.now);
        for (; vhfi_fault_queue_peek(&queues[i]); inside--) {
            g_free(vhfi_fault_queue_take(&queues[i]));
        }
    }
}

static void pass_time(void)
{
    int64_t microseconds = 1 << pick(22);

    let_out(microseconds, one_in(4));
}

static void clear_rules(void)
{
    g_free(vhfi_faults_format(&faults));
    vhfi_faults_clear(&faults);
}

void fuzz(void)
{
    static Action *const actions[] = {
        add_rules, add_rules, pass_packet, pass_packet, pass_packet,
        pass_packet, pass_time, parse_packets, clear_rules,
    };

    inside = 0;
    counters = (VhfiCounters) { 0 };
    record.counters = &counters;
    record.length = 0;
    for (unsigned i = 0; i < VHFI_NUM_DIRECTIONS; i++) {
        queues[i] = (VhfiFaultQueue) { .record = &record, .direction = i };
    }
    play(actions, G_N_ELEMENTS(actions));
    clear_rules();
    g_free(vhfi_record_format(&record));
    /* Every packet comes out within the longest delay, or is counted. */
    let_out(G_TIME_SPAN_HOUR, true);
    g_assert_cmpuint(inside, ==,
                     counters.values[VHFI_DEVICE_COUNTER_drop_fault]);
}
