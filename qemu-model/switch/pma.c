/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * PortCounters and PortCountersExtended share counters.  The former saturates.
 */
#include <string.h>
#include "switch/pma.h"

#define PMA_DATA_SIZE       (MAD_SIZE - MAD_DATA)
#define CAN_SELECT_ALL      (1 << 8)
#define HAS_EXTENDED_WIDTH  (1 << 9)
#define HAS_XMIT_WAIT       (1 << 12)

enum {
    INFO_BASE_VERSION       = MAD_FIELD(0, 8),
    INFO_CLASS_VERSION      = MAD_FIELD(8, 8),
    INFO_CAPABILITIES       = MAD_FIELD(16, 16),
    INFO_RESPONSE_TIME      = MAD_FIELD(59, 5),
    /* Only PortCounters has this.  Its bits count on from 16. */
    COUNTERS_SELECT_2       = MAD_FIELD(144, 8),
};

/* Lists of these end with an empty one. */
typedef struct Column {
    MadField field;
    VhfiSwitchCounter counter;
    unsigned select_bit;
} Column;

static const Column narrow[] = {
    { MAD_FIELD(56, 8), COUNT_LINK_DOWNED, 2 },
    { MAD_FIELD(64, 16), COUNT_RX_ERRORS, 3 },
    { MAD_FIELD(96, 16), COUNT_RELAY_ERRORS, 5 },
    { MAD_FIELD(112, 16), COUNT_TX_DISCARDS, 6 },
    { MAD_FIELD(176, 16), COUNT_VL15_DROPPED, 11 },
    { MAD_FIELD(192, 32), COUNT_TX_WORDS, 12 },
    { MAD_FIELD(224, 32), COUNT_RX_WORDS, 13 },
    { MAD_FIELD(256, 32), COUNT_TX_PACKETS, 14 },
    { MAD_FIELD(288, 32), COUNT_RX_PACKETS, 15 },
    { MAD_FIELD(320, 32), COUNT_TX_WAIT, 16 },
    { 0 }
};

static const Column extended[] = {
    { MAD_FIELD(64, 64), COUNT_TX_WORDS, 0 },
    { MAD_FIELD(128, 64), COUNT_RX_WORDS, 1 },
    { MAD_FIELD(192, 64), COUNT_TX_PACKETS, 2 },
    { MAD_FIELD(256, 64), COUNT_RX_PACKETS, 3 },
    { MAD_FIELD(320, 64), COUNT_TX_UNICAST, 4 },
    { MAD_FIELD(384, 64), COUNT_RX_UNICAST, 5 },
    { MAD_FIELD(448, 64), COUNT_TX_MULTICAST, 6 },
    { MAD_FIELD(512, 64), COUNT_RX_MULTICAST, 7 },
    { 0 }
};

static MadStatus class_port_info(const MadRequest *request)
{
    uint8_t *data = memset(request->data, 0, PMA_DATA_SIZE);

    vhfi_mad_put(data, INFO_BASE_VERSION, MAD_VERSION);
    vhfi_mad_put(data, INFO_CLASS_VERSION, MAD_VERSION);
    vhfi_mad_put(data, INFO_CAPABILITIES,
                 CAN_SELECT_ALL | HAS_EXTENDED_WIDTH | HAS_XMIT_WAIT);
    vhfi_mad_put(data, INFO_RESPONSE_TIME, RESPONSE_TIME);
    return request->set ? STATUS_UNSUPPORTED : STATUS_OK;
}

static uint64_t total(VhfiNodeState *state, unsigned selected,
                      VhfiSwitchCounter counter, bool clear)
{
    uint64_t sum = 0;

    for (unsigned port = 0; port <= state->id.num_ports; port++) {
        uint64_t *value = &state->ports[port].counters[counter];

        if (selected == port || selected == COUNTERS_ALL_PORTS) {
            *value = clear ? 0 : *value;
            sum += *value;
        }
    }
    return sum;
}

static MadStatus port_counters(VhfiNodeState *state, const Column *columns,
                               const MadRequest *request)
{
    uint8_t *data = request->data;
    unsigned port = vhfi_mad_get(data, COUNTERS_PORT_SELECT);
    unsigned select = vhfi_mad_get(data, COUNTERS_SELECT) |
                      vhfi_mad_get(data, COUNTERS_SELECT_2) << 16;

    if (port > state->id.num_ports && port != COUNTERS_ALL_PORTS) {
        return STATUS_BAD_VALUE;
    }
    memset(data, 0, PMA_DATA_SIZE);
    vhfi_mad_put(data, COUNTERS_PORT_SELECT, port);
    vhfi_mad_put(data, COUNTERS_SELECT, select);
    if (!port) {
        port = vhfi_state_end_port(state, request->arrival_port);
    }
    for (const Column *column = columns; column->field; column++) {
        bool clear = request->set && (select & 1U << column->select_bit);
        uint64_t value = total(state, port, column->counter, clear);

        vhfi_mad_put(data, column->field,
                     MIN(value, vhfi_mad_largest(column->field)));
    }
    return STATUS_OK;
}

MadStatus vhfi_pma_serve(VhfiNodeState *state, const MadRequest *request)
{
    switch (request->attribute) {
    case ATTR_CLASS_PORT_INFO:
        return class_port_info(request);
    case ATTR_PORT_COUNTERS:
        return port_counters(state, narrow, request);
    case ATTR_PORT_COUNTERS_EXT:
        return port_counters(state, extended, request);
    default:
        return STATUS_UNSUPPORTED;
    }
}
