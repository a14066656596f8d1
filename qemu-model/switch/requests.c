/* SPDX-License-Identifier: GPL-2.0-only */
/* Pulling cables, and reading the record. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include "link/error.h"
#include "switch/fabric.h"
#include "switch/requests.h"

static void list_pulled(const VhfiFabric *fabric, GString *reply)
{
    VHFI_FOR_EACH_NODE(fabric, node) {
        VHFI_FOR_EACH_PORT(node, port) {
            if (node->ends[port].pulled) {
                g_string_append_printf(reply, "%" PRIx64 " %u\n",
                                       node->crossbar.state.id.guid, port);
            }
        }
    }
}

static bool move_cable(VhfiFabric *fabric, const char *request)
{
    char verb[sizeof("pull")];
    VhfiPortId port;
    VhfiNode *node;

    if (sscanf(request, "%4s %" SCNx64 " %u", verb, &port.guid,
               &port.number) != 3 ||
        (strcmp(verb, "pull") && strcmp(verb, "plug"))) {
        return false;
    }
    node = vhfi_fabric_find(fabric, port);
    if (!node || !node->ends[port.number].peer) {
        return false;
    }
    vhfi_node_set_pulled(node, port.number, !strcmp(verb, "pull"));
    return true;
}

bool vhfi_fabric_answer(void *opaque, const char *request, GString *reply,
                        GError **error)
{
    VhfiFabric *fabric = opaque;

    if (!strcmp(request, "record")) {
        g_autofree char *text = vhfi_record_format(&fabric->record);

        g_string_append(reply, text);
    } else if (!strcmp(request, "record-clear")) {
        vhfi_record_clear(&fabric->record);
    } else if (!strcmp(request, "pulled")) {
        list_pulled(fabric, reply);
    } else if (!move_cable(fabric, request)) {
        vhfi_set_error(error, "no such request, or no such cable");
        return false;
    }
    return true;
}
