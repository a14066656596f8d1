/* SPDX-License-Identifier: GPL-2.0-only */
/* The nodes that this process holds. */
#ifndef VHFI_SWITCH_FABRIC_H
#define VHFI_SWITCH_FABRIC_H

#include "switch/node.h"

typedef struct VhfiFabric {
    /* Of VhfiNode, in the order of the wiring. */
    GPtrArray *nodes;
    GHashTable *by_guid;
    uint64_t link_rate;
    /* The packets that any of them has dropped. */
    VhfiRecord record;
} VhfiFabric;

#define VHFI_FOR_EACH_NODE(fabric, node) \
    for (VhfiNode **each_ = (VhfiNode **)(fabric)->nodes->pdata, *node; \
         each_ && (node = *each_); each_++)

/* @fabric must be zeroed. */
void vhfi_fabric_init(VhfiFabric *fabric, uint64_t link_rate);
void vhfi_fabric_destroy(VhfiFabric *fabric);
/* Returns NULL if a node has that GUID already. */
VhfiNode *vhfi_fabric_add(VhfiFabric *fabric, const VhfiIdentity *id);
/* Returns NULL unless there is such a node, with such a port for a cable. */
VhfiNode *vhfi_fabric_find(const VhfiFabric *fabric, VhfiPortId port);

#endif
