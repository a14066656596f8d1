/* SPDX-License-Identifier: GPL-2.0-only */
/* Building each of a descriptor's packets from its header template. */
#include <string.h>
#include <vhfi/psn.h>
#include "core/packetizer.h"

#define SEND_FLAGS (VHFI_DESC_IRQ | VHFI_DESC_LAST_ACK_REQ | \
                    VHFI_DESC_LAST_SOLICITED | VHFI_DESC_ACK_PERIODIC | \
                    VHFI_DESC_TID_DATA | VHFI_DESC_SEGMENT_END)

static const VhfiHeader *template_of(const VhfiPacketizer *p)
{
    return (const VhfiHeader *)p->send.header;
}

static const char *check_template(const VhfiPacketizer *p)
{
    const struct vhfi_desc_send *send = &p->send;
    size_t needed = p->bth_offset + sizeof(struct vhfi_bth);

    if (p->flags & VHFI_DESC_TID_DATA) {
        needed += sizeof(struct vhfi_tid_data);
    } else if (p->flags & VHFI_DESC_SEGMENT_END) {
        return "a segment's end without TID data";
    }
    if (!p->bth_offset) {
        return "the LRH names neither a BTH nor a GRH";
    }
    if (send->common_len < needed) {
        return "the common header is too short";
    }
    if (send->common_len + send->first_len + send->last_len > VHFI_MAX_HEADER) {
        return "the header parts are too long";
    }
    if ((send->common_len | send->first_len | send->last_len) % 4) {
        return "a header part is not whole words";
    }
    return NULL;
}

const char *vhfi_packetizer_init(VhfiPacketizer *p,
                                 const struct vhfi_desc *desc)
{
    uint32_t length = le32toh(desc->length);
    uint32_t mtu = le16toh(desc->send.mtu);

    p->send = desc->send;
    p->flags = le16toh(desc->flags);
    if (p->flags & ~SEND_FLAGS) {
        return "unknown flag";
    }
    if (length && !vhfi_mtu_is_valid(mtu)) {
        return "bad MTU";
    }
    p->bth_offset = vhfi_header_bth_offset(template_of(p));
    p->num_packets = length ? (length + mtu - 1) / mtu : 1;
    p->next_packet = 0;
    vhfi_extents_init(&p->payload, desc);
    return check_template(p);
}

uint16_t vhfi_packetizer_dlid(const VhfiPacketizer *p)
{
    return be16toh(template_of(p)->lrh.dlid);
}

static bool at_last(const VhfiPacketizer *p)
{
    return p->next_packet == p->num_packets - 1;
}

/* Copies the next packet's header parts, and returns their total length. */
static uint32_t assemble_parts(const VhfiPacketizer *p, VhfiHeader *header)
{
    const struct vhfi_desc_send *send = &p->send;
    uint32_t length = send->common_len;

    *header = *template_of(p);
    if (p->next_packet == 0) {
        length += send->first_len;
    }
    if (at_last(p)) {
        memcpy(header->bytes + length,
               send->header + send->common_len + send->first_len,
               send->last_len);
        length += send->last_len;
    }
    return length;
}

static bool asks_for_ack(const VhfiPacketizer *p)
{
    uint32_t first = p->send.first_ack;

    if (at_last(p) && (p->flags & VHFI_DESC_LAST_ACK_REQ)) {
        return true;
    }
    return (p->flags & VHFI_DESC_ACK_PERIODIC) && p->next_packet >= first &&
           (p->next_packet - first) % VHFI_ACK_INTERVAL == 0;
}

static void step_bth(const VhfiPacketizer *p, struct vhfi_bth *bth,
                     uint32_t pad)
{
    uint32_t psn = vhfi_psn_add(be32toh(bth->psn), p->next_packet);

    if (p->next_packet) {
        bth->opcode = at_last(p) ? p->send.last_opcode : p->send.middle_opcode;
    }
    bth->flags &= ~VHFI_BTH_PAD;
    bth->flags |= VHFI_FIELD_PUT(VHFI_BTH_PAD, pad);
    if (at_last(p) && (p->flags & VHFI_DESC_LAST_SOLICITED)) {
        bth->flags |= VHFI_BTH_SOLICITED;
    }
    bth->psn = htobe32(asks_for_ack(p) ? psn | VHFI_BTH_ACK_REQ : psn);
}

static void step_tid_data(const VhfiPacketizer *p, VhfiHeader *header,
                          uint32_t offset)
{
    struct vhfi_tid_data *data = (struct vhfi_tid_data *)
        &header->bytes[p->send.common_len - sizeof(*data)];
    uint32_t tid = le32toh(data->kdeth.tid);
    uint32_t units = VHFI_FIELD_GET(VHFI_KDETH_OFFSET, tid) +
                     offset / VHFI_KDETH_OFFSET_UNIT;

    tid &= ~VHFI_KDETH_OFFSET;
    tid |= VHFI_FIELD_PUT(VHFI_KDETH_OFFSET, units);
    if (at_last(p) && (p->flags & VHFI_DESC_SEGMENT_END)) {
        tid &= ~VHFI_KDETH_SUPPRESS;
    }
    data->kdeth.tid = htole32(tid);
    data->verbs_psn = htobe32(vhfi_psn_add(be32toh(data->verbs_psn),
                                           p->next_packet));
}

static void set_lengths(const VhfiPacketizer *p, VhfiHeader *header,
                        uint32_t length)
{
    header->lrh.words = htobe16(length / 4);
    if (p->bth_offset == offsetof(VhfiHeader, global.bth)) {
        header->global.grh.length = htobe16(length - p->bth_offset);
    }
}

uint32_t vhfi_packetizer_build(VhfiPacketizer *p, const VhfiHost *host,
                               uint8_t *packet)
{
    uint32_t mtu = le16toh(p->send.mtu);
    uint32_t offset = p->next_packet * mtu;
    uint32_t payload = MIN(mtu, p->payload.length - offset);
    uint32_t pad = -payload % 4;
    VhfiHeader header;
    uint32_t header_len = assemble_parts(p, &header);
    uint32_t length = header_len + payload + pad + VHFI_ICRC_SIZE;

    set_lengths(p, &header, length);
    step_bth(p, (struct vhfi_bth *)&header.bytes[p->bth_offset], pad);
    if (p->flags & VHFI_DESC_TID_DATA) {
        step_tid_data(p, &header, offset);
    }
    memcpy(packet, &header, header_len);
    if (!vhfi_extents_read(&p->payload, host, offset, packet + header_len,
                           payload)) {
        return 0;
    }
    memset(packet + header_len + payload, 0, pad + VHFI_ICRC_SIZE);
    p->next_packet++;
    return length;
}
