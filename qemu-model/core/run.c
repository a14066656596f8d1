/* SPDX-License-Identifier: GPL-2.0 */
/* Building each packet of a run from the descriptor's template. */
#include <string.h>
#include <vhfi/psn.h>
#include "core/run.h"

#define SEND_FLAGS (VHFI_DESC_IRQ | VHFI_DESC_LAST_ACK_REQ | \
                    VHFI_DESC_LAST_SOLICITED | VHFI_DESC_ACK_PERIODIC | \
                    VHFI_DESC_TID_DATA | VHFI_DESC_SEGMENT_END)

static const VhfiHeader *template_of(const VhfiRun *run)
{
    return (const VhfiHeader *)run->send.header;
}

static const char *check_template(const VhfiRun *run)
{
    const struct vhfi_desc_send *send = &run->send;
    size_t needed = run->bth_offset + sizeof(struct vhfi_bth);

    if (run->flags & VHFI_DESC_TID_DATA) {
        needed += sizeof(struct vhfi_tid_data);
    } else if (run->flags & VHFI_DESC_SEGMENT_END) {
        return "a segment's end without TID data";
    }
    if (!run->bth_offset) {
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

const char *vhfi_run_init(VhfiRun *run, const struct vhfi_desc *desc)
{
    uint32_t length = le32toh(desc->length);
    uint32_t mtu = le16toh(desc->send.mtu);

    run->send = desc->send;
    run->flags = le16toh(desc->flags);
    if (run->flags & ~SEND_FLAGS) {
        return "unknown flag";
    }
    if (length && !vhfi_mtu_is_valid(mtu)) {
        return "bad MTU";
    }
    run->bth_offset = vhfi_header_bth_offset(template_of(run));
    run->num_packets = length ? (length + mtu - 1) / mtu : 1;
    run->next_packet = 0;
    vhfi_extents_init(&run->payload, desc);
    return check_template(run);
}

uint16_t vhfi_run_dlid(const VhfiRun *run)
{
    return be16toh(template_of(run)->lrh.dlid);
}

static bool at_last(const VhfiRun *run)
{
    return run->next_packet == run->num_packets - 1;
}

/* Returns the length of the parts that the next packet has. */
static uint32_t assemble_parts(const VhfiRun *run, VhfiHeader *header)
{
    const struct vhfi_desc_send *send = &run->send;
    uint32_t length = send->common_len;

    *header = *template_of(run);
    if (run->next_packet == 0) {
        length += send->first_len;
    }
    if (at_last(run)) {
        memcpy(header->bytes + length,
               send->header + send->common_len + send->first_len,
               send->last_len);
        length += send->last_len;
    }
    return length;
}

static bool asks_for_ack(const VhfiRun *run)
{
    uint32_t first = run->send.first_ack;

    if (at_last(run) && (run->flags & VHFI_DESC_LAST_ACK_REQ)) {
        return true;
    }
    return (run->flags & VHFI_DESC_ACK_PERIODIC) && run->next_packet >= first &&
           (run->next_packet - first) % VHFI_ACK_INTERVAL == 0;
}

static void step_bth(const VhfiRun *run, struct vhfi_bth *bth, uint32_t pad)
{
    uint32_t psn = vhfi_psn_add(be32toh(bth->psn), run->next_packet);

    if (run->next_packet) {
        bth->opcode = at_last(run) ? run->send.last_opcode
                                   : run->send.middle_opcode;
    }
    bth->flags &= ~VHFI_BTH_PAD;
    bth->flags |= VHFI_FIELD_PUT(VHFI_BTH_PAD, pad);
    if (at_last(run) && (run->flags & VHFI_DESC_LAST_SOLICITED)) {
        bth->flags |= VHFI_BTH_SOLICITED;
    }
    bth->psn = htobe32(asks_for_ack(run) ? psn | VHFI_BTH_ACK_REQ : psn);
}

static void step_tid_data(const VhfiRun *run, VhfiHeader *header,
                          uint32_t offset)
{
    struct vhfi_tid_data *data = (struct vhfi_tid_data *)
        &header->bytes[run->send.common_len - sizeof(*data)];
    uint32_t tid = le32toh(data->kdeth.tid);
    uint32_t units = VHFI_FIELD_GET(VHFI_KDETH_OFFSET, tid) +
                     offset / VHFI_KDETH_OFFSET_UNIT;

    tid &= ~VHFI_KDETH_OFFSET;
    tid |= VHFI_FIELD_PUT(VHFI_KDETH_OFFSET, units);
    if (at_last(run) && (run->flags & VHFI_DESC_SEGMENT_END)) {
        tid &= ~VHFI_KDETH_SUPPRESS;
    }
    data->kdeth.tid = htole32(tid);
    data->verbs_psn = htobe32(vhfi_psn_add(be32toh(data->verbs_psn),
                                           run->next_packet));
}

static void set_lengths(const VhfiRun *run, VhfiHeader *header, uint32_t length)
{
    header->lrh.words = htobe16(length / 4);
    if (run->bth_offset == offsetof(VhfiHeader, global.bth)) {
        header->global.grh.length = htobe16(length - run->bth_offset);
    }
}

uint32_t vhfi_run_build(VhfiRun *run, const VhfiHost *host, uint8_t *packet)
{
    uint32_t mtu = le16toh(run->send.mtu);
    uint32_t offset = run->next_packet * mtu;
    uint32_t payload = MIN(mtu, run->payload.length - offset);
    uint32_t pad = -payload % 4;
    VhfiHeader header;
    uint32_t header_len = assemble_parts(run, &header);
    uint32_t length = header_len + payload + pad + VHFI_ICRC_SIZE;

    set_lengths(run, &header, length);
    step_bth(run, (struct vhfi_bth *)&header.bytes[run->bth_offset], pad);
    if (run->flags & VHFI_DESC_TID_DATA) {
        step_tid_data(run, &header, offset);
    }
    memcpy(packet, &header, header_len);
    if (!vhfi_extents_read(&run->payload, host, offset, packet + header_len,
                           payload)) {
        return 0;
    }
    memset(packet + header_len + payload, 0, pad + VHFI_ICRC_SIZE);
    run->next_packet++;
    return length;
}
