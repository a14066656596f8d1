/* SPDX-License-Identifier: GPL-2.0-only */
/* PortInfo.  A Set with a bad value changes nothing. */
#include <string.h>
#include "switch/portinfo.h"
#include "switch/trap.h"

#define WIDTH_4X            0x2
#define WIDTHS_TO_4X        0x3
#define SPEED_QDR           0x4
#define SPEEDS_TO_QDR       0x7
#define EXT_SPEED_EDR       0x2
#define EXT_SPEEDS_TO_EDR   0x3
#define EXT_SPEEDS_OFF      0x1e
#define MTU_4096            5
#define ONE_VL              1
#define DEFAULT_GID_PREFIX  0xfe80000000000000

#define CAN_TRAP            (1 << 3)
#define HAS_SYSTEM_GUID     (1 << 11)
#define HAS_EXT_SPEEDS      (1 << 14)

/* In the modifier: the sender knows of extended speeds. */
#define SM_HAS_EXT_SPEEDS   0x80000000U

static const MadField management_settings[] = {
    PORT_M_KEY, PORT_GID_PREFIX, PORT_LID, PORT_SM_LID, PORT_M_KEY_LEASE,
    PORT_M_KEY_PROTECT, PORT_SM_SL, PORT_SUBNET_TIMEOUT, 0
};

static const MadField link_settings[] = {
    PORT_VL_HIGH_LIMIT, PORT_STALL_LIMITS, PORT_ERROR_THRESHOLDS, 0
};

/* Settings that a zero leaves unchanged, each with the field that limits it. */
static const struct {
    MadField field;
    MadField limit;
    /* All ones asks for all that is supported. */
    bool is_mask;
} choices[] = {
    { PORT_WIDTH_ENABLED, PORT_WIDTH_SUPPORTED, true },
    { PORT_SPEED_ENABLED, PORT_SPEED_SUPPORTED, true },
    { PORT_EXT_SPEED_ENABLED, PORT_EXT_SPEED_SUPPORTED, true },
    { PORT_NEIGHBOR_MTU, PORT_MTU_CAP, false },
    { PORT_OPERATIONAL_VLS, PORT_VL_CAP, false },
};

static void init_port(VhfiPortState *port)
{
    port->state = STATE_DOWN;
    vhfi_mad_put(port->info, PORT_WIDTH_SUPPORTED, WIDTHS_TO_4X);
    vhfi_mad_put(port->info, PORT_WIDTH_ACTIVE, WIDTH_4X);
    vhfi_mad_put(port->info, PORT_SPEED_SUPPORTED, SPEEDS_TO_QDR);
    vhfi_mad_put(port->info, PORT_SPEED_ACTIVE, SPEED_QDR);
    vhfi_mad_put(port->info, PORT_EXT_SPEED_SUPPORTED, EXT_SPEEDS_TO_EDR);
    vhfi_mad_put(port->info, PORT_EXT_SPEED_ACTIVE, EXT_SPEED_EDR);
    vhfi_mad_put(port->info, PORT_MTU_CAP, MTU_4096);
    vhfi_mad_put(port->info, PORT_VL_CAP, ONE_VL);
    vhfi_mad_put(port->info, PORT_DOWN_DEFAULT, PHYSICAL_POLLING);
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        vhfi_mad_put(port->info, choices[i].field,
                     vhfi_mad_get(port->info, choices[i].limit));
    }
}

void vhfi_port_info_init(VhfiNodeState *state)
{
    for (unsigned port = 0; port <= state->id.num_ports; port++) {
        init_port(&state->ports[port]);
    }
    state->ports[VHFI_MANAGEMENT_PORT].state = STATE_ACTIVE;
}

void vhfi_port_info_set_address(VhfiNodeState *state, unsigned number,
                                uint64_t guid, uint16_t lid)
{
    VhfiPortState *port = &state->ports[number];

    port->guid = guid;
    vhfi_mad_put(port->pkeys, MAD_FIELD(0, 16), PKEY_DEFAULT);
    vhfi_mad_put(port->info, PORT_GID_PREFIX, DEFAULT_GID_PREFIX);
    vhfi_mad_put(port->info, PORT_LID, lid);
    vhfi_mad_put(port->info, PORT_CAPABILITIES,
                 HAS_SYSTEM_GUID | HAS_EXT_SPEEDS |
                 (vhfi_state_is_switch(state) ? CAN_TRAP : 0));
    vhfi_mad_put(port->info, PORT_GUID_CAP, 1);
    vhfi_mad_put(port->info, PORT_RESPONSE_TIME, RESPONSE_TIME);
}

void vhfi_port_info_set_link(VhfiNodeState *state, unsigned port, bool up)
{
    VhfiPortState *changed = &state->ports[port];

    if (changed->state != STATE_DOWN) {
        changed->counters[COUNT_LINK_DOWNED]++;
    }
    changed->state = up ? STATE_ACTIVE : STATE_DOWN;
    vhfi_trap_raise(state);
}

static bool set_management(VhfiPortState *port, const uint8_t *data)
{
    uint16_t lid = vhfi_mad_get(data, PORT_LID);

    vhfi_mad_copy(port->info, data, management_settings);
    return lid && lid < VHFI_LID_MULTICAST_BASE &&
           vhfi_mad_get(data, PORT_SM_LID) < VHFI_LID_MULTICAST_BASE;
}

static bool set_choices(VhfiPortState *port, const uint8_t *data)
{
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        MadField field = choices[i].field;
        uint64_t limit = vhfi_mad_get(port->info, choices[i].limit);
        uint64_t value = vhfi_mad_get(data, field);

        if (choices[i].is_mask && value == vhfi_mad_largest(field)) {
            value = limit;
        }
        if (value > limit &&
            !(field == PORT_EXT_SPEED_ENABLED && value == EXT_SPEEDS_OFF)) {
            return false;
        }
        if (value) {
            vhfi_mad_put(port->info, field, value);
        }
    }
    return true;
}

/* Link training is instantaneous. */
static void retrain(VhfiPortState *port)
{
    port->state = MIN(port->state, STATE_INIT);
}

static bool set_state(VhfiPortState *port, unsigned wanted)
{
    switch (wanted) {
    case 0:
        return true;
    case STATE_DOWN:
        retrain(port);
        return true;
    case STATE_ARMED:
    case STATE_ACTIVE:
        if (port->state < wanted - 1) {
            return false;
        }
        /* A link that has just returned is ACTIVE, whatever the SM last saw. */
        port->state = MAX(port->state, wanted);
        return true;
    default:
        return false;
    }
}

static bool set_physical_state(VhfiPortState *port, unsigned wanted)
{
    if (wanted == PHYSICAL_POLLING || wanted == PHYSICAL_DISABLED) {
        port->disabled = wanted == PHYSICAL_DISABLED;
        retrain(port);
        return true;
    }
    return !wanted;
}

static bool set_link(VhfiPortState *port, const uint8_t *data)
{
    vhfi_mad_copy(port->info, data, link_settings);
    return set_choices(port, data) &&
           set_state(port, vhfi_mad_get(data, PORT_STATE)) &&
           set_physical_state(port, vhfi_mad_get(data, PORT_PHYSICAL_STATE));
}

/* An adapter's port has both a LID and a link.  A switch's has one of them. */
static MadStatus set_port(VhfiNodeState *state, unsigned number,
                          const uint8_t *data)
{
    VhfiPortState *port = &state->ports[number];
    VhfiPortState changed = *port;

    if ((port->guid && !set_management(&changed, data)) ||
        (number != VHFI_MANAGEMENT_PORT && !set_link(&changed, data))) {
        return STATUS_BAD_VALUE;
    }
    if (changed.state < port->state) {
        changed.retrained = true;
        vhfi_trap_raise(state);
    }
    *port = changed;
    return STATUS_OK;
}

static unsigned physical_state(const VhfiPortState *port)
{
    if (port->disabled) {
        return PHYSICAL_DISABLED;
    }
    return port->state == STATE_DOWN ? PHYSICAL_POLLING : PHYSICAL_LINK_UP;
}

MadStatus vhfi_port_info_serve(VhfiNodeState *state,
                               const MadRequest *request)
{
    uint32_t number = request->modifier & ~SM_HAS_EXT_SPEEDS;
    MadStatus status = STATUS_OK;
    uint8_t *data = request->data;
    VhfiPortState *port;

    if (number > state->id.num_ports) {
        return STATUS_BAD_VALUE;
    }
    if (!number) {
        number = vhfi_state_end_port(state, request->arrival_port);
    }
    port = &state->ports[number];
    if (request->set) {
        status = set_port(state, number, data);
    }
    memcpy(data, port->info, sizeof(port->info));
    vhfi_mad_put(data, PORT_LOCAL_PORT, request->arrival_port);
    vhfi_mad_put(data, PORT_STATE, port->disabled ? STATE_DOWN : port->state);
    vhfi_mad_put(data, PORT_PHYSICAL_STATE, physical_state(port));
    return status;
}
