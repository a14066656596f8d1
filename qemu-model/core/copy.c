/* SPDX-License-Identifier: GPL-2.0-only */
/* Checking and executing a VHFI_DESC_COPY. */
#include <endian.h>
#include <glib.h>
#include "core/copy.h"
#include "core/extents.h"

static const char *check_copy(const struct vhfi_desc *desc)
{
    uint32_t mtu = le16toh(desc->copy.mtu);

    if (desc->type != VHFI_DESC_COPY) {
        return "unknown type";
    }
    if (desc->flags) {
        return "unknown flag";
    }
    if (!vhfi_mtu_is_valid(mtu)) {
        return "bad MTU";
    }
    if (le32toh(desc->length) > VHFI_MAX_JOINED * mtu) {
        return "too long";
    }
    return vhfi_extents_check(desc);
}

static bool copy_payloads(const VhfiHost *host, const struct vhfi_desc *desc)
{
    uint32_t mtu = le16toh(desc->copy.mtu);
    uint64_t entry = le64toh(desc->copy.entry);
    uint16_t offset = le16toh(desc->copy.first_offset);
    VHFI_UNINITIALIZED uint8_t payload[VHFI_MAX_MTU];
    VHFI_UNINITIALIZED VhfiExtents memory;

    vhfi_extents_init(&memory, desc);
    for (uint32_t done = 0; done < memory.length; done += mtu) {
        uint32_t length = MIN(mtu, memory.length - done);

        if (!vhfi_dma_read(host, entry + offset, payload, length) ||
            !vhfi_extents_write(&memory, host, done, payload, length)) {
            return false;
        }
        entry += sizeof(struct vhfi_recv_entry);
        offset = le16toh(desc->copy.offset);
    }
    return true;
}

const char *vhfi_copy_execute(const VhfiHost *host, uint64_t addr)
{
    VHFI_UNINITIALIZED struct vhfi_desc desc;
    const uint8_t done = true;
    const char *error;

    if (!vhfi_desc_fetch(host, addr, &desc)) {
        return "cannot read the descriptor";
    }
    error = check_copy(&desc);
    if (error) {
        return error;
    }
    if (!copy_payloads(host, &desc) ||
        !vhfi_dma_store(host, addr + offsetof(struct vhfi_desc, copy.done),
                        &done, sizeof(done))) {
        return "cannot reach its memory";
    }
    return NULL;
}
