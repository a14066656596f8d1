/* SPDX-License-Identifier: GPL-2.0-only */
/* One function for each attribute of subnet management. */
#include <string.h>
#include <vhfi/device.h>
#include "switch/portinfo.h"
#include "switch/sma.h"

#define DESCRIPTION         "vhfi-switch"
#define GUID_VENDOR_SHIFT   40

/* A block of the multicast table has 16 ports of each of 32 groups. */
#define BLOCK_GROUPS        32
#define BLOCK_PORTS         16
#define MODIFIER_POSITION   0xf0000000U
#define MODIFIER_BLOCK      0x000001ffU

static MadStatus node_description(const MadRequest *request)
{
    strncpy((char *)request->data, DESCRIPTION, SMP_DATA_SIZE);
    return request->set ? STATUS_UNSUPPORTED : STATUS_OK;
}

static MadStatus node_info(const VhfiSwitchState *state,
                           const MadRequest *request)
{
    uint8_t *data = memset(request->data, 0, SMP_DATA_SIZE);

    vhfi_mad_put(data, NODE_BASE_VERSION, MAD_VERSION);
    vhfi_mad_put(data, NODE_CLASS_VERSION, MAD_VERSION);
    vhfi_mad_put(data, NODE_TYPE, NODE_TYPE_SWITCH);
    vhfi_mad_put(data, NODE_NUM_PORTS, state->num_ports);
    vhfi_mad_put(data, NODE_SYSTEM_GUID, VHFI_SWITCH_GUID);
    vhfi_mad_put(data, NODE_GUID, VHFI_SWITCH_GUID);
    vhfi_mad_put(data, NODE_PORT_GUID, VHFI_SWITCH_GUID);
    vhfi_mad_put(data, NODE_PARTITION_CAP,
                 sizeof(state->pkeys) / sizeof(uint16_t));
    vhfi_mad_put(data, NODE_DEVICE_ID, VHFI_PCI_DEVICE);
    vhfi_mad_put(data, NODE_LOCAL_PORT, request->arrival_port);
    vhfi_mad_put(data, NODE_VENDOR_ID, VHFI_SWITCH_GUID >> GUID_VENDOR_SHIFT);
    return request->set ? STATUS_UNSUPPORTED : STATUS_OK;
}

static MadStatus guid_info(const MadRequest *request)
{
    memset(request->data, 0, SMP_DATA_SIZE);
    if (request->modifier) {
        return STATUS_BAD_VALUE;
    }
    /* The only GUID is the first, which no Set can change. */
    vhfi_mad_put(request->data, MAD_FIELD(0, 64), VHFI_SWITCH_GUID);
    return STATUS_OK;
}

static MadStatus set_switch_info(VhfiSwitchState *state, const uint8_t *data)
{
    static const MadField settings[] = {
        SWITCH_DEFAULT_PORTS, SWITCH_LIFETIME, 0
    };
    uint16_t top = vhfi_mad_get(data, SWITCH_LINEAR_TOP);

    if (top >= sizeof(state->linear)) {
        return STATUS_BAD_VALUE;
    }
    state->linear_top = top;
    vhfi_mad_copy(state->info, data, settings);
    if (vhfi_mad_get(data, SWITCH_PORT_STATE_CHANGE)) {
        vhfi_mad_put(state->info, SWITCH_PORT_STATE_CHANGE, 0);
    }
    return STATUS_OK;
}

static MadStatus switch_info(VhfiSwitchState *state, const MadRequest *request)
{
    MadStatus status = request->set ? set_switch_info(state, request->data)
                                    : STATUS_OK;

    memcpy(request->data, state->info, SMP_DATA_SIZE);
    vhfi_mad_put(request->data, SWITCH_LINEAR_TOP, state->linear_top);
    return status;
}

static MadStatus plain_block(uint8_t *block, const MadRequest *request)
{
    if (request->set) {
        memcpy(block, request->data, SMP_DATA_SIZE);
    } else {
        memcpy(request->data, block, SMP_DATA_SIZE);
    }
    return STATUS_OK;
}

/* No port enforces partitions, so only port 0 has a table, of one block. */
static MadStatus pkey_table(VhfiSwitchState *state, const MadRequest *request)
{
    return request->modifier ? STATUS_BAD_VALUE
                             : plain_block(state->pkeys, request);
}

static MadStatus linear_table(VhfiSwitchState *state, const MadRequest *request)
{
    if (request->modifier >= sizeof(state->linear) / SMP_DATA_SIZE) {
        return STATUS_BAD_VALUE;
    }
    return plain_block(&state->linear[request->modifier * SMP_DATA_SIZE],
                       request);
}

static MadStatus multicast_table(VhfiSwitchState *state,
                                 const MadRequest *request)
{
    unsigned first_group = (request->modifier & MODIFIER_BLOCK) * BLOCK_GROUPS;
    unsigned first_port = VHFI_FIELD_GET(MODIFIER_POSITION, request->modifier) *
                          BLOCK_PORTS;

    if (first_group >= VHFI_SWITCH_GROUPS || first_port > state->num_ports) {
        return STATUS_BAD_VALUE;
    }
    for (unsigned i = 0; i < BLOCK_GROUPS; i++) {
        MadField entry = MAD_FIELD(i * BLOCK_PORTS, BLOCK_PORTS);
        VhfiPortSet *group = &state->groups[first_group + i];

        if (request->set) {
            *group &= ~(vhfi_mad_largest(entry) << first_port);
            *group |= vhfi_mad_get(request->data, entry) << first_port;
            state->floods = false;
        }
        vhfi_mad_put(request->data, entry, *group >> first_port);
    }
    return STATUS_OK;
}

MadStatus vhfi_sma_serve(VhfiSwitchState *state, const MadRequest *request)
{
    switch (request->attribute) {
    case ATTR_NODE_DESCRIPTION:
        return node_description(request);
    case ATTR_NODE_INFO:
        return node_info(state, request);
    case ATTR_SWITCH_INFO:
        return switch_info(state, request);
    case ATTR_GUID_INFO:
        return guid_info(request);
    case ATTR_PORT_INFO:
        return vhfi_port_info_serve(state, request);
    case ATTR_PKEY_TABLE:
        return pkey_table(state, request);
    case ATTR_LINEAR_TABLE:
        return linear_table(state, request);
    case ATTR_MULTICAST_TABLE:
        return multicast_table(state, request);
    default:
        return STATUS_UNSUPPORTED;
    }
}
