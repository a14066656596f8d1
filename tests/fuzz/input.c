/* SPDX-License-Identifier: GPL-2.0-only */
/* Turning bytes into choices. */
#include "input.h"

static const uint8_t *next;
static size_t left;

void use_input(const uint8_t *data, size_t size)
{
    next = data;
    left = size;
}

uint64_t any(unsigned bytes)
{
    uint64_t value = 0;

    for (unsigned i = 0; i < bytes && left; i++, left--) {
        value |= (uint64_t)*next++ << 8 * i;
    }
    return value;
}

uint32_t pick(uint32_t count)
{
    return any((g_bit_storage(count - 1) + 7) / 8) % count;
}

bool one_in(unsigned count)
{
    return pick(count) == count - 1;
}

uint64_t near(uint64_t usual)
{
    if (!one_in(16)) {
        return usual;
    }
    switch (pick(6)) {
    case 0:
        return usual + 1 + pick(8);
    case 1:
        return usual - 1 - pick(8);
    case 2:
        return usual ^ 1ULL << pick(64);
    case 3:
        return pick(2);
    case 4:
        return UINT64_MAX - pick(256);
    default:
        return any(sizeof(usual));
    }
}

void damage(void *bytes, size_t length)
{
    if (!length || !one_in(4)) {
        return;
    }
    do {
        uint8_t *byte = (uint8_t *)bytes + pick(length);

        *byte = one_in(2) ? any(1) : *byte ^ 1U << pick(8);
    } while (one_in(3));
}

void play(Action *const *actions, unsigned count)
{
    while (left) {
        actions[pick(count)]();
    }
}
