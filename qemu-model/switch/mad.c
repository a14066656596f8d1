/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading and writing the fields of a MAD, which is never on the data path. */
#include "switch/mad.h"

static unsigned first_bit(MadField field)
{
    return field >> 8;
}

static unsigned width(MadField field)
{
    return field & 0xff;
}

uint64_t vhfi_mad_get(const uint8_t *bytes, MadField field)
{
    unsigned end = first_bit(field) + width(field);
    uint64_t value = 0;

    for (unsigned bit = first_bit(field); bit < end; bit++) {
        value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
    }
    return value;
}

void vhfi_mad_put(uint8_t *bytes, MadField field, uint64_t value)
{
    unsigned bit = first_bit(field) + width(field);

    for (; bit-- > first_bit(field); value >>= 1) {
        uint8_t mask = 0x80 >> bit % 8;

        bytes[bit / 8] = (bytes[bit / 8] & ~mask) | (value & 1 ? mask : 0);
    }
}

uint64_t vhfi_mad_largest(MadField field)
{
    return UINT64_MAX >> (64 - width(field));
}

void vhfi_mad_copy(uint8_t *to, const uint8_t *from, const MadField *fields)
{
    for (; *fields; fields++) {
        vhfi_mad_put(to, *fields, vhfi_mad_get(from, *fields));
    }
}
