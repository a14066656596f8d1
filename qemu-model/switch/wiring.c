/* SPDX-License-Identifier: GPL-2.0-only */
/* Building a fabric from its wiring, a line at a time. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include "link/error.h"
#include "switch/portinfo.h"
#include "switch/wiring.h"

#define GUID_VENDOR_SHIFT   40
/* The process also waits for its control socket and for a signal. */
#define MAX_SOCKETS         (VHFI_WAIT_FDS - 2)

typedef struct Builder {
    VhfiFabric *fabric;
    const char *directory;
    unsigned sockets;
    /* Set if a line failed for another reason than what it says. */
    GError *error;
} Builder;

char *vhfi_wiring_of_one_switch(unsigned num_ports)
{
    const uint64_t guid = VHFI_SWITCH_GUID;
    GString *text = g_string_new(NULL);

    g_string_printf(text, "node %" PRIx64 " %u %u %" PRIx64 " %x %" PRIx64
                    " vhfi-switch\naddress %" PRIx64 " 0 %" PRIx64 " %u\n",
                    guid, NODE_TYPE_SWITCH, num_ports,
                    guid >> GUID_VENDOR_SHIFT, VHFI_PCI_DEVICE, guid, guid,
                    guid, VHFI_SWITCH_LID);
    for (unsigned port = 1; port <= num_ports; port++) {
        g_string_append_printf(text, "socket %" PRIx64 " %u %u port%u.sock\n",
                               guid, port, port, port);
    }
    return g_string_free(text, false);
}

static bool is_lid(unsigned lid)
{
    return lid && lid < VHFI_LID_MULTICAST_BASE;
}

static VhfiNode *with_free_port(const Builder *builder, VhfiPortId port)
{
    VhfiNode *node = vhfi_fabric_find(builder->fabric, port);

    return node && !node->ends[port.number].cable &&
           !node->ends[port.number].peer ? node : NULL;
}

static bool add_node(Builder *builder, const char *line)
{
    VhfiIdentity id = { 0 };
    unsigned type;
    int rest = 0;

    if (sscanf(line, "node %" SCNx64 " %u %u %" SCNx32 " %" SCNx16 " %" SCNx64
               " %n", &id.guid, &type, &id.num_ports, &id.vendor, &id.device,
               &id.system_guid, &rest) != 6 || !id.guid ||
        type < NODE_TYPE_ADAPTER || type > NODE_TYPE_ROUTER ||
        id.num_ports < 1 || id.num_ports > VHFI_MAX_PORTS) {
        return false;
    }
    id.type = type;
    memcpy(id.description, line + rest,
           MIN(strlen(line + rest), sizeof(id.description)));
    return vhfi_fabric_add(builder->fabric, &id);
}

static bool add_address(Builder *builder, const char *line)
{
    VhfiPortId port;
    VhfiNode *node;
    uint64_t guid;
    unsigned lid;

    if (sscanf(line, "address %" SCNx64 " %u %" SCNx64 " %u", &port.guid,
               &port.number, &guid, &lid) != 4 || !guid || !is_lid(lid)) {
        return false;
    }
    node = vhfi_fabric_find(builder->fabric,
                            (VhfiPortId) { port.guid, MAX(port.number, 1) });
    if (!node || vhfi_state_is_switch(&node->crossbar.state) != !port.number) {
        return false;
    }
    vhfi_port_info_set_address(&node->crossbar.state, port.number, guid, lid);
    return true;
}

static bool add_cable(Builder *builder, const char *line)
{
    VhfiNode *a_node, *b_node;
    VhfiPortId a, b;

    if (sscanf(line, "cable %" SCNx64 " %u %" SCNx64 " %u", &a.guid, &a.number,
               &b.guid, &b.number) != 4) {
        return false;
    }
    a_node = with_free_port(builder, a);
    b_node = with_free_port(builder, b);
    if (!a_node || !b_node || (a_node == b_node && a.number == b.number)) {
        return false;
    }
    vhfi_node_connect(a_node, a.number, b_node, b.number);
    return true;
}

static bool add_socket(Builder *builder, const char *line)
{
    g_autofree char *path = NULL;
    VhfiPortId port;
    VhfiNode *node;
    unsigned lid;
    int rest = 0;

    if (sscanf(line, "socket %" SCNx64 " %u %u %n", &port.guid, &port.number,
               &lid, &rest) != 3 || !is_lid(lid) || !line[rest]) {
        return false;
    }
    node = with_free_port(builder, port);
    path = g_build_filename(builder->directory, line + rest, NULL);
    return node && ++builder->sockets <= MAX_SOCKETS &&
           vhfi_node_listen(node, port.number, path, lid, &builder->error);
}

bool vhfi_wiring_build(VhfiFabric *fabric, const char *text,
                       const char *directory, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    Builder builder = { .fabric = fabric, .directory = directory };

    for (unsigned i = 0; lines[i]; i++) {
        const char *line = g_strstrip(lines[i]);

        if (!*line || add_node(&builder, line) || add_address(&builder, line) ||
            add_cable(&builder, line) || add_socket(&builder, line)) {
            continue;
        }
        if (builder.error) {
            g_propagate_error(error, builder.error);
        } else {
            vhfi_set_error(error, "line %u of the wiring is malformed, or does "
                           "not fit the lines before it", i + 1);
        }
        return false;
    }
    return true;
}
