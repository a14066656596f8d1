/* SPDX-License-Identifier: GPL-2.0-only */
/* The text of a fault rule.  docs/faults.md has the language. */
#ifndef VHFI_LINK_RULE_H
#define VHFI_LINK_RULE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum VhfiAction {
    VHFI_ACTION_DROP,
    VHFI_ACTION_DUPLICATE,
    VHFI_ACTION_REORDER,
    VHFI_ACTION_DELAY,
    VHFI_ACTION_CORRUPT,
    VHFI_ACTION_HOLD,
    VHFI_ACTION_BLACKHOLE,
} VhfiAction;

typedef enum VhfiDirection {
    VHFI_TX,
    VHFI_RX,
    VHFI_NUM_DIRECTIONS,
    VHFI_BOTH = VHFI_NUM_DIRECTIONS
} VhfiDirection;

/* In the order of the canonical form. */
typedef enum VhfiKey {
    VHFI_KEY_DIR,
    VHFI_KEY_OPCODE,
    VHFI_KEY_QPN,
    VHFI_KEY_PSN,
    VHFI_KEY_NTH,
    VHFI_KEY_COUNT,
    VHFI_KEY_RATE,
    VHFI_KEY_SEED,
    VHFI_KEY_MS,
    VHFI_NUM_KEYS
} VhfiKey;

/* A rate is held as parts of this. */
#define VHFI_RATE_ONE 1000000000

typedef struct VhfiRule {
    VhfiAction action;
    bool has[VHFI_NUM_KEYS];
    uint32_t value[VHFI_NUM_KEYS];
} VhfiRule;

bool vhfi_rule_parse(VhfiRule *rule, const char *text, GError **error);
bool vhfi_rule_equal(const VhfiRule *a, const VhfiRule *b);
/* Appends the canonical form, which parses to the same rule. */
void vhfi_rule_format(const VhfiRule *rule, GString *out);
/* Appends an opcode as rules write it: by name, if it has one. */
void vhfi_opcode_format(uint32_t opcode, GString *out);

#endif
