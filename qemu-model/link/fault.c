/* SPDX-License-Identifier: GPL-2.0-only */
/* Matching packets against fault rules. */
#include <inttypes.h>
#include <string.h>
#include "link/error.h"
#include "link/fault.h"

/* The keys that describe a packet come first. */
#define PACKET_KEYS (VHFI_KEY_PSN + 1)

static void start_fault(VhfiFault *fault, const VhfiRule *rule)
{
    *fault = (VhfiFault) { .rule = *rule };
    if (!rule->has[VHFI_KEY_RATE]) {
        return;
    }
    for (unsigned direction = 0; direction < VHFI_NUM_DIRECTIONS; direction++) {
        guint32 seed[] = { rule->value[VHFI_KEY_SEED], direction };

        fault->random[direction] =
            g_rand_new_with_seed_array(seed, G_N_ELEMENTS(seed));
    }
}

bool vhfi_faults_add(VhfiFaults *faults, const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ";", 0);
    VhfiRule rules[VHFI_MAX_RULES];
    unsigned count = 0;

    for (char **part = parts; *part; part++) {
        if (!*g_strstrip(*part)) {
            continue;
        }
        if (faults->count + count == VHFI_MAX_RULES) {
            vhfi_set_error(error, "a port takes at most %u fault rules",
                           VHFI_MAX_RULES);
            return false;
        }
        if (!vhfi_rule_parse(&rules[count++], *part, error)) {
            return false;
        }
    }
    if (!count) {
        /* This fails, and lists the actions. */
        return vhfi_rule_parse(&rules[0], "", error);
    }
    for (unsigned i = 0; i < count; i++) {
        start_fault(&faults->list[faults->count++], &rules[i]);
    }
    return true;
}

static void remove_fault(VhfiFaults *faults, unsigned index)
{
    VhfiFault *fault = &faults->list[index];

    g_clear_pointer(&fault->random[VHFI_TX], g_rand_free);
    g_clear_pointer(&fault->random[VHFI_RX], g_rand_free);
    memmove(fault, fault + 1, (--faults->count - index) * sizeof(*fault));
}

bool vhfi_faults_remove(VhfiFaults *faults, const char *text, GError **error)
{
    VhfiRule rule;

    if (!vhfi_rule_parse(&rule, text, error)) {
        return false;
    }
    for (unsigned i = faults->count; i-- > 0;) {
        if (vhfi_rule_equal(&faults->list[i].rule, &rule)) {
            remove_fault(faults, i);
            return true;
        }
    }
    vhfi_set_error(error, "the port has no such fault rule");
    return false;
}

void vhfi_faults_clear(VhfiFaults *faults)
{
    while (faults->count) {
        remove_fault(faults, faults->count - 1);
    }
}

char *vhfi_faults_format(const VhfiFaults *faults)
{
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < faults->count; i++) {
        vhfi_rule_format(&faults->list[i].rule, text);
        g_string_append_printf(text, " hits=%" PRIu64 "\n",
                               faults->list[i].hits);
    }
    return g_string_free(text, false);
}

static bool matches(const VhfiRule *rule, const uint32_t *fields)
{
    for (unsigned key = 0; key < PACKET_KEYS; key++) {
        if (rule->has[key] && rule->value[key] != fields[key]) {
            return false;
        }
    }
    return true;
}

/* Whether nth and count allow the latest match to hit. */
static bool is_in_range(const VhfiFault *fault)
{
    const VhfiRule *rule = &fault->rule;
    bool counted = rule->has[VHFI_KEY_COUNT];
    uint64_t count = counted ? rule->value[VHFI_KEY_COUNT] : 1;
    uint64_t nth = rule->value[VHFI_KEY_NTH];

    if (rule->has[VHFI_KEY_NTH]) {
        return fault->matches >= nth && fault->matches < nth + count;
    }
    return !counted || fault->hits < count;
}

static bool is_chosen(VhfiFault *fault, VhfiDirection direction)
{
    GRand *random = fault->random[direction];

    return !random || (uint32_t)g_rand_int_range(random, 0, VHFI_RATE_ONE) <
                      fault->rule.value[VHFI_KEY_RATE];
}

const VhfiRule *vhfi_faults_match(VhfiFaults *faults, VhfiDirection direction,
                                  const VhfiPacket *packet)
{
    const VhfiPacketId id = vhfi_packet_id(packet);
    const uint32_t fields[PACKET_KEYS] = {
        [VHFI_KEY_DIR] = direction,
        [VHFI_KEY_OPCODE] = id.opcode,
        [VHFI_KEY_QPN] = id.qpn,
        [VHFI_KEY_PSN] = id.psn,
    };
    uint16_t dlid = be16toh(packet->header.lrh.dlid);
    const VhfiRule *hit = NULL;

    for (unsigned i = 0; i < faults->count; i++) {
        VhfiFault *fault = &faults->list[i];

        if (fault->rule.action == VHFI_ACTION_BLACKHOLE && fault->hits) {
            if (!hit && fault->victim.direction == direction &&
                fault->victim.dlid == dlid && fault->victim.qpn == id.qpn) {
                fault->hits++;
                hit = &fault->rule;
            }
            continue;
        }
        if (!matches(&fault->rule, fields)) {
            continue;
        }
        fault->matches++;
        /*
         * Every match draws a number, so rules do not affect each other's
         * choices.
         */
        if (is_chosen(fault, direction) && is_in_range(fault) && !hit) {
            fault->hits++;
            fault->victim.direction = direction;
            fault->victim.dlid = dlid;
            fault->victim.qpn = id.qpn;
            hit = &fault->rule;
        }
    }
    return hit;
}
