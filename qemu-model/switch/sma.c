/* SPDX-License-Identifier: GPL-2.0-only */
/* One function for each attribute of subnet management. */
#include <string.h>
#include "switch/portinfo.h"
#include "switch/sma.h"

/* A block of the multicast table has 16 ports of each of 32 groups. */
#define BLOCK_GROUPS        32
#define BLOCK_PORTS         16
#define MODIFIER_POSITION   0xf0000000U
#define MODIFIER_BLOCK      0x000001ffU

static VhfiPortState *end_port(VhfiNodeState *state, const MadRequest *request)
{
    return &state->ports[vhfi_state_end_port(state, request->arrival_port)];
}

static MadStatus node_description(const VhfiNodeState *state,
                                  const MadRequest *request)
{
    memcpy(request->data, state->id.description, SMP_DATA_SIZE);
    return request->set ? STATUS_UNSUPPORTED : STATUS_OK;
}

static MadStatus node_info(VhfiNodeState *state, const MadRequest *request)
{
    uint8_t *data = memset(request->data, 0, SMP_DATA_SIZE);
    const VhfiPortState *port = end_port(state, request);

    vhfi_mad_put(data, NODE_BASE_VERSION, MAD_VERSION);
    vhfi_mad_put(data, NODE_CLASS_VERSION, MAD_VERSION);
    vhfi_mad_put(data, NODE_TYPE, state->id.type);
    vhfi_mad_put(data, NODE_NUM_PORTS, state->id.num_ports);
    vhfi_mad_put(data, NODE_SYSTEM_GUID, state->id.system_guid);
    vhfi_mad_put(data, NODE_GUID, state->id.guid);
    vhfi_mad_put(data, NODE_PORT_GUID, port->guid);
    vhfi_mad_put(data, NODE_PARTITION_CAP,
                 sizeof(port->pkeys) / sizeof(uint16_t));
    vhfi_mad_put(data, NODE_DEVICE_ID, state->id.device);
    vhfi_mad_put(data, NODE_LOCAL_PORT, request->arrival_port);
    vhfi_mad_put(data, NODE_VENDOR_ID, state->id.vendor);
    return request->set ? STATUS_UNSUPPORTED : STATUS_OK;
}

static MadStatus guid_info(VhfiNodeState *state, const MadRequest *request)
{
    memset(request->data, 0, SMP_DATA_SIZE);
    if (request->modifier) {
        return STATUS_BAD_VALUE;
    }
    /* The only GUID is the first, which no Set can change. */
    vhfi_mad_put(request->data, MAD_FIELD(0, 64),
                 end_port(state, request)->guid);
    return STATUS_OK;
}

/*
 * opensm asks each port that has Mellanox's vendor id, as those of most dumps
 * do, and logs an error for each refusal.  Zeros say that there is no FDR10.
 */
static MadStatus mlnx_port_info(const MadRequest *request)
{
    memset(request->data, 0, SMP_DATA_SIZE);
    return request->set ? STATUS_UNSUPPORTED : STATUS_OK;
}

static MadStatus set_switch_info(VhfiNodeState *state, const uint8_t *data)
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

static MadStatus switch_info(VhfiNodeState *state, const MadRequest *request)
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

/* No switch port enforces partitions, so none but port 0 has a table. */
static MadStatus pkey_table(VhfiNodeState *state, const MadRequest *request)
{
    if (request->modifier) {
        return STATUS_BAD_VALUE;
    }
    return plain_block(end_port(state, request)->pkeys, request);
}

static MadStatus linear_table(VhfiNodeState *state, const MadRequest *request)
{
    if (request->modifier >= sizeof(state->linear) / SMP_DATA_SIZE) {
        return STATUS_BAD_VALUE;
    }
    return plain_block(&state->linear[request->modifier * SMP_DATA_SIZE],
                       request);
}

static MadStatus multicast_table(VhfiNodeState *state,
                                 const MadRequest *request)
{
    unsigned first_group = (request->modifier & MODIFIER_BLOCK) * BLOCK_GROUPS;
    unsigned first_port = VHFI_FIELD_GET(MODIFIER_POSITION, request->modifier) *
                          BLOCK_PORTS;

    if (first_group >= VHFI_SWITCH_GROUPS || first_port > state->id.num_ports) {
        return STATUS_BAD_VALUE;
    }
    for (unsigned i = 0; i < BLOCK_GROUPS * BLOCK_PORTS; i++) {
        VhfiPortSet *group = &state->groups[first_group + i / BLOCK_PORTS];
        /* An entry's first bit is its highest port. */
        unsigned port = first_port + BLOCK_PORTS - 1 - i % BLOCK_PORTS;

        if (request->set && port <= state->id.num_ports) {
            vhfi_ports_put(group, port,
                           vhfi_mad_get(request->data, MAD_FIELD(i, 1)));
        }
        vhfi_mad_put(request->data, MAD_FIELD(i, 1),
                     vhfi_ports_has(group, port));
    }
    state->floods &= !request->set;
    return STATUS_OK;
}

static MadStatus serve_switch(VhfiNodeState *state, const MadRequest *request)
{
    switch (request->attribute) {
    case ATTR_SWITCH_INFO:
        return switch_info(state, request);
    case ATTR_LINEAR_TABLE:
        return linear_table(state, request);
    case ATTR_MULTICAST_TABLE:
        return multicast_table(state, request);
    default:
        return STATUS_UNSUPPORTED;
    }
}

MadStatus vhfi_sma_serve(VhfiNodeState *state, const MadRequest *request)
{
    switch (request->attribute) {
    case ATTR_NODE_DESCRIPTION:
        return node_description(state, request);
    case ATTR_NODE_INFO:
        return node_info(state, request);
    case ATTR_GUID_INFO:
        return guid_info(state, request);
    case ATTR_PORT_INFO:
        return vhfi_port_info_serve(state, request);
    case ATTR_PKEY_TABLE:
        return pkey_table(state, request);
    case ATTR_MLNX_PORT_INFO:
        return mlnx_port_info(request);
    default:
        return vhfi_state_is_switch(state) ? serve_switch(state, request)
                                           : STATUS_UNSUPPORTED;
    }
}
