/* SPDX-License-Identifier: GPL-2.0-only */
/* Classifying packets, and reading them from text. */
#include <string.h>
#include <vhfi/psn.h>
#include "link/error.h"
#include "link/packet.h"

unsigned vhfi_header_bth_offset(const VhfiHeader *header)
{
    switch (be16toh(header->lrh.flags) & VHFI_LRH_NEXT) {
    case VHFI_LRH_NEXT_BTH:
        return offsetof(VhfiHeader, tid.bth);
    case VHFI_LRH_NEXT_GRH:
        return offsetof(VhfiHeader, global.bth);
    default:
        return 0;
    }
}

void vhfi_packet_init(VhfiPacket *packet, const uint8_t *bytes, uint32_t length)
{
    if (length >= sizeof(packet->header)) {
        memcpy(&packet->header, bytes, sizeof(packet->header));
    } else {
        memset(&packet->header, 0, sizeof(packet->header));
        memcpy(&packet->header, bytes, length);
    }
    packet->bytes = bytes;
    packet->length = length;
    packet->bad_icrc = false;
    packet->outputs = 0;
}

const struct vhfi_bth *vhfi_packet_bth(const VhfiPacket *packet)
{
    unsigned offset = vhfi_header_bth_offset(&packet->header);

    if (!offset ||
        packet->length < offset + sizeof(struct vhfi_bth) + VHFI_ICRC_SIZE) {
        return NULL;
    }
    return (const struct vhfi_bth *)&packet->header.bytes[offset];
}

bool vhfi_packet_is_whole(const VhfiPacket *packet)
{
    return vhfi_packet_bth(packet) &&
           be16toh(packet->header.lrh.words) * 4U == packet->length;
}

/* Whether it is addressed to a flow. */
static bool vhfi_packet_is_tid(const VhfiPacket *packet)
{
    const VhfiTidHeader *tid = &packet->header.tid;

    return vhfi_packet_bth(packet) == &tid->bth &&
           (tid->bth.opcode & VHFI_OP_TRANSPORT) == VHFI_TRANSPORT_TID &&
           (be32toh(tid->bth.qp) & VHFI_KDETH_QP_PREFIX) == VHFI_KDETH_QP_BASE;
}

bool vhfi_packet_is_tid_data(const VhfiPacket *packet)
{
    return vhfi_packet_is_tid(packet) &&
           (le32toh(packet->header.tid.data.kdeth.tid) & VHFI_KDETH_CTRL);
}

VhfiPacketId vhfi_packet_id(const VhfiPacket *packet)
{
    const struct vhfi_bth *bth = vhfi_packet_bth(packet);
    const struct vhfi_tid_data *tid = &packet->header.tid.data;
    __be32 qp, psn;

    if (!bth) {
        return (VhfiPacketId) { VHFI_NO_FIELD, VHFI_NO_FIELD, VHFI_NO_FIELD };
    }
    qp = vhfi_packet_is_tid(packet) ? tid->verbs_qp : bth->qp;
    psn = vhfi_packet_is_tid_data(packet) ? tid->verbs_psn : bth->psn;
    return (VhfiPacketId) {
        .opcode = bth->opcode,
        .qpn = be32toh(qp) & VHFI_BTH_QPN,
        .psn = be32toh(psn) & VHFI_PSN_MASK,
    };
}

static bool parse_hex(const char *text, GByteArray *bytes, GError **error)
{
    unsigned digits = 0;
    uint8_t byte = 0;

    for (; *text; text++) {
        if (g_ascii_isspace(*text)) {
            /* A space inside a byte would make "1 2" mean 0x12. */
            if (digits % 2) {
                break;
            }
            continue;
        }
        if (!g_ascii_isxdigit(*text)) {
            vhfi_set_error(error, "'%c' is not a hex digit",
                           g_ascii_isprint(*text) ? *text : '?');
            return false;
        }
        byte = byte << 4 | g_ascii_xdigit_value(*text);
        if (++digits % 2 == 0) {
            g_byte_array_append(bytes, &byte, 1);
        }
    }
    if (digits % 2) {
        vhfi_set_error(error, "odd number of hex digits; byte %u needs two",
                       bytes->len + 1);
        return false;
    }
    if (bytes->len < sizeof(struct vhfi_lrh) || bytes->len > VHFI_MAX_PACKET) {
        vhfi_set_error(error, "%u bytes; a packet has %zu to %u", bytes->len,
                       sizeof(struct vhfi_lrh), VHFI_MAX_PACKET);
        return false;
    }
    return true;
}

GPtrArray *vhfi_packets_parse(const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ";", 0);
    g_autoptr(GPtrArray) packets =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);

    for (char **part = parts; *part; part++) {
        GByteArray *bytes;

        if (!*g_strstrip(*part)) {
            continue;
        }
        bytes = g_byte_array_new();
        g_ptr_array_add(packets, bytes);
        if (!parse_hex(*part, bytes, error)) {
            g_prefix_error(error, "packet %u: ", packets->len);
            return NULL;
        }
    }
    if (!packets->len) {
        vhfi_set_error(error, "no packet given");
        return NULL;
    }
    return g_steal_pointer(&packets);
}
