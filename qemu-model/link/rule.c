/* SPDX-License-Identifier: GPL-2.0-only */
/* Parsing and printing fault rules. */
#include <string.h>
#include <vhfi/psn.h>
#include <vhfi/wire.h>
#include "link/error.h"
#include "link/rule.h"

#define DEFAULT_SEED        1
#define DEFAULT_DELAY_MS    10
#define MAX_DELAY_MS        3600000

/* Lists of words end with an empty one. */
typedef struct Word {
    const char *name;
    uint32_t value;
} Word;

static const Word actions[] = {
    { "drop", VHFI_ACTION_DROP },
    { "duplicate", VHFI_ACTION_DUPLICATE },
    { "reorder", VHFI_ACTION_REORDER },
    { "delay", VHFI_ACTION_DELAY },
    { "corrupt", VHFI_ACTION_CORRUPT },
    { "hold", VHFI_ACTION_HOLD },
    { "blackhole", VHFI_ACTION_BLACKHOLE },
    { 0 }
};

static const Word keys[] = {
    { "dir", VHFI_KEY_DIR },
    { "opcode", VHFI_KEY_OPCODE },
    { "qpn", VHFI_KEY_QPN },
    { "psn", VHFI_KEY_PSN },
    { "nth", VHFI_KEY_NTH },
    { "count", VHFI_KEY_COUNT },
    { "rate", VHFI_KEY_RATE },
    { "seed", VHFI_KEY_SEED },
    { "ms", VHFI_KEY_MS },
    { 0 }
};

static const Word directions[] = {
    { "tx", VHFI_TX },
    { "rx", VHFI_RX },
    { "both", VHFI_BOTH },
    { 0 }
};

#define OPCODE_WORD(name, opcode, extended) { #name, opcode },
static const Word opcodes[] = {
    VHFI_OPCODES(OPCODE_WORD)
    { 0 }
};

static const struct {
    uint32_t min;
    uint32_t max;
} ranges[VHFI_NUM_KEYS] = {
    [VHFI_KEY_OPCODE] = { 0, UINT8_MAX },
    [VHFI_KEY_QPN] = { 0, VHFI_BTH_QPN },
    [VHFI_KEY_PSN] = { 0, VHFI_PSN_MASK },
    [VHFI_KEY_NTH] = { 1, UINT32_MAX },
    [VHFI_KEY_COUNT] = { 1, UINT32_MAX },
    [VHFI_KEY_SEED] = { 0, UINT32_MAX },
    [VHFI_KEY_MS] = { 1, MAX_DELAY_MS },
};

static const char *word_name(const Word *words, uint32_t value)
{
    while (words->name && words->value != value) {
        words++;
    }
    return words->name;
}

static bool parse_word(const Word *words, const char *what, const char *text,
                       uint32_t *value, GError **error)
{
    g_autoptr(GString) choices = g_string_new(NULL);

    for (const Word *word = words; word->name; word++) {
        if (!g_ascii_strcasecmp(word->name, text)) {
            *value = word->value;
            return true;
        }
        g_string_append_printf(choices, "%s%s", word == words ? "" : ", ",
                               word->name);
    }
    vhfi_set_error(error, "unknown %s '%s'; choose from %s", what, text,
                   choices->str);
    return false;
}

static bool parse_number(VhfiKey key, const char *text, uint32_t *value,
                         GError **error)
{
    bool hex = !g_ascii_strncasecmp(text, "0x", 2);
    guint64 number;

    if (!g_ascii_string_to_unsigned(hex ? text + 2 : text, hex ? 16 : 10,
                                    ranges[key].min, ranges[key].max, &number,
                                    NULL)) {
        vhfi_set_error(error, "bad %s '%s'; give a number from %u to %u",
                       word_name(keys, key), text, ranges[key].min,
                       ranges[key].max);
        return false;
    }
    *value = number;
    return true;
}

static bool parse_rate(const char *text, uint32_t *value, GError **error)
{
    char *end;
    double rate = g_ascii_strtod(text, &end);
    const char *unit = end + strspn(end, " ");
    bool percent = !strcmp(unit, "%");

    if (percent) {
        rate /= 100;
    }
    if (end == text || (*unit && !percent) || !(rate >= 0 && rate <= 1)) {
        vhfi_set_error(error, "bad rate '%s'; give 0 to 1, or 0%% to 100%%",
                       text);
        return false;
    }
    *value = rate * VHFI_RATE_ONE + 0.5;
    return true;
}

static bool parse_value(VhfiKey key, const char *text, uint32_t *value,
                        GError **error)
{
    if (key == VHFI_KEY_DIR) {
        return parse_word(directions, "dir", text, value, error);
    }
    if (key == VHFI_KEY_OPCODE && !g_ascii_isdigit(*text)) {
        return parse_word(opcodes, "opcode", text, value, error);
    }
    if (key == VHFI_KEY_RATE) {
        return parse_rate(text, value, error);
    }
    return parse_number(key, text, value, error);
}

/* Only the spaces around a field are dropped, so that "1 0" is not 10. */
static char *next_field(char **rest, const char *separator)
{
    return g_strstrip(strsep(rest, separator));
}

static bool parse_setting(VhfiRule *rule, char *text, GError **error)
{
    const char *name = next_field(&text, "=");
    const char *value = text ? g_strstrip(text) : "";
    uint32_t key;

    if (!parse_word(keys, "key", name, &key, error)) {
        return false;
    }
    if (rule->has[key]) {
        vhfi_set_error(error, "'%s' is given twice", name);
        return false;
    }
    rule->has[key] = true;
    return parse_value(key, value, &rule->value[key], error);
}

static void set_default(VhfiRule *rule, VhfiKey key, uint32_t value)
{
    if (!rule->has[key]) {
        rule->has[key] = true;
        rule->value[key] = value;
    }
}

static bool complete(VhfiRule *rule, GError **error)
{
    if (rule->has[VHFI_KEY_RATE]) {
        set_default(rule, VHFI_KEY_SEED, DEFAULT_SEED);
    } else if (rule->has[VHFI_KEY_SEED]) {
        vhfi_set_error(error, "'seed' goes only with rate");
        return false;
    }
    if (rule->action == VHFI_ACTION_DELAY) {
        set_default(rule, VHFI_KEY_MS, DEFAULT_DELAY_MS);
    } else if (rule->has[VHFI_KEY_MS]) {
        vhfi_set_error(error, "'ms' goes only with delay");
        return false;
    }
    if (rule->value[VHFI_KEY_DIR] == VHFI_BOTH) {
        rule->has[VHFI_KEY_DIR] = false;
        rule->value[VHFI_KEY_DIR] = 0;
    }
    return true;
}

/* Errors quote the rule, so control characters are replaced first. */
static char *printable_copy(const char *text)
{
    char *copy = g_strdup(text);

    for (char *c = copy; *c; c++) {
        if (!g_ascii_isprint(*c)) {
            *c = g_ascii_isspace(*c) ? ' ' : '?';
        }
    }
    return copy;
}

bool vhfi_rule_parse(VhfiRule *rule, const char *text, GError **error)
{
    g_autofree char *copy = printable_copy(text);
    char *rest = copy;
    uint32_t action;

    if (!parse_word(actions, "action", next_field(&rest, ","), &action,
                    error)) {
        return false;
    }
    *rule = (VhfiRule) { .action = action };
    while (rest) {
        if (!parse_setting(rule, strsep(&rest, ","), error)) {
            return false;
        }
    }
    return complete(rule, error);
}

bool vhfi_rule_equal(const VhfiRule *a, const VhfiRule *b)
{
    return a->action == b->action && !memcmp(a->has, b->has, sizeof(a->has)) &&
           !memcmp(a->value, b->value, sizeof(a->value));
}

static void format_value(VhfiKey key, uint32_t value, GString *out)
{
    char rate[G_ASCII_DTOSTR_BUF_SIZE];

    if (key == VHFI_KEY_DIR) {
        g_string_append(out, word_name(directions, value));
    } else if (key == VHFI_KEY_OPCODE && word_name(opcodes, value)) {
        g_string_append(out, word_name(opcodes, value));
    } else if (key == VHFI_KEY_OPCODE || key == VHFI_KEY_QPN ||
               key == VHFI_KEY_PSN) {
        g_string_append_printf(out, "0x%x", value);
    } else if (key == VHFI_KEY_RATE) {
        g_string_append(out, g_ascii_formatd(rate, sizeof(rate), "%.9g",
                                             (double)value / VHFI_RATE_ONE));
    } else {
        g_string_append_printf(out, "%u", value);
    }
}

void vhfi_opcode_format(uint32_t opcode, GString *out)
{
    format_value(VHFI_KEY_OPCODE, opcode, out);
}

void vhfi_rule_format(const VhfiRule *rule, GString *out)
{
    g_string_append(out, word_name(actions, rule->action));
    for (const Word *key = keys; key->name; key++) {
        if (rule->has[key->value]) {
            g_string_append_printf(out, ",%s=", key->name);
            format_value(key->value, rule->value[key->value], out);
        }
    }
}
