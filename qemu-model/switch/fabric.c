/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeping the nodes, and finding one by its GUID. */
#include "switch/fabric.h"

void vhfi_fabric_init(VhfiFabric *fabric, uint64_t link_rate)
{
    fabric->nodes = g_ptr_array_new_null_terminated(
        0, (GDestroyNotify)vhfi_node_free, true);
    fabric->by_guid = g_hash_table_new(g_int64_hash, g_int64_equal);
    fabric->link_rate = link_rate;
}

void vhfi_fabric_destroy(VhfiFabric *fabric)
{
    g_hash_table_unref(fabric->by_guid);
    g_ptr_array_unref(fabric->nodes);
}

VhfiNode *vhfi_fabric_add(VhfiFabric *fabric, const VhfiIdentity *id)
{
    VhfiNode *node;

    if (g_hash_table_contains(fabric->by_guid, &id->guid)) {
        return NULL;
    }
    node = vhfi_node_new(id, fabric->link_rate, &fabric->record);
    g_ptr_array_add(fabric->nodes, node);
    g_hash_table_insert(fabric->by_guid, &node->crossbar.state.id.guid, node);
    return node;
}

VhfiNode *vhfi_fabric_find(const VhfiFabric *fabric, VhfiPortId port)
{
    VhfiNode *node = g_hash_table_lookup(fabric->by_guid, &port.guid);

    return node && port.number &&
           port.number <= node->crossbar.state.id.num_ports ? node : NULL;
}
