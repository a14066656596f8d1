/* SPDX-License-Identifier: GPL-2.0-only */
/* Gathering from and scattering to extents. */
#include <endian.h>
#include <glib.h>
#include <string.h>
#include "core/extents.h"

#define TAIL_BYTES 8

/* Bytes that are contiguous on the bus. */
typedef struct Piece {
    uint64_t addr;
    uint32_t length;
} Piece;

static bool is_paged(const struct vhfi_extent *extent)
{
    return le16toh(extent->flags) & VHFI_EXTENT_PAGED;
}

bool vhfi_desc_fetch(const VhfiHost *host, uint64_t addr,
                     struct vhfi_desc *desc)
{
    const size_t head = offsetof(struct vhfi_desc, extents);

    if (!vhfi_dma_read(host, addr, desc, head)) {
        return false;
    }
    /* vhfi_extents_check() will refuse a descriptor with too many extents. */
    if (!desc->num_extents || desc->num_extents > VHFI_MAX_EXTENTS) {
        return true;
    }
    return vhfi_dma_read(host, addr + head, desc->extents,
                         desc->num_extents * sizeof(desc->extents[0]));
}

const char *vhfi_extents_check(const struct vhfi_desc *desc)
{
    uint64_t sum = 0;

    if (desc->num_extents > VHFI_MAX_EXTENTS) {
        return "too many extents";
    }
    for (unsigned i = 0; i < desc->num_extents; i++) {
        const struct vhfi_extent *extent = &desc->extents[i];

        if (le16toh(extent->flags) & ~VHFI_EXTENT_PAGED) {
            return "unknown extent flag";
        }
        if (is_paged(extent) && le16toh(extent->offset) >= VHFI_PAGE_SIZE) {
            return "an extent begins beyond its first page";
        }
        sum += le32toh(extent->length);
    }
    if (sum != le32toh(desc->length)) {
        return "the length is not the sum of the extents";
    }
    return sum > VHFI_MAX_DESC_BYTES ? "too long" : NULL;
}

static void select_extent(VhfiExtents *extents, unsigned index, uint32_t start)
{
    extents->current = index;
    extents->current_start = start;
    extents->first_page = 0;
    extents->num_pages = 0;
}

void vhfi_extents_init(VhfiExtents *extents, const struct vhfi_desc *desc)
{
    memcpy(extents->list, desc->extents,
           desc->num_extents * sizeof(desc->extents[0]));
    extents->length = le32toh(desc->length);
    select_extent(extents, 0, 0);
}

static const struct vhfi_extent *seek(VhfiExtents *extents, uint32_t offset)
{
    if (offset < extents->current_start) {
        select_extent(extents, 0, 0);
    }
    for (;;) {
        const struct vhfi_extent *extent = &extents->list[extents->current];
        uint32_t end = extents->current_start + le32toh(extent->length);

        if (offset < end) {
            return extent;
        }
        select_extent(extents, extents->current + 1, end);
    }
}

/* Reads no further than the extent's last page: the list may end there. */
static bool load_pages(VhfiExtents *extents, const VhfiHost *host,
                       const struct vhfi_extent *extent, uint32_t page)
{
    uint32_t last_byte = le16toh(extent->offset) + le32toh(extent->length) - 1;
    uint32_t count = MIN(last_byte / VHFI_PAGE_SIZE + 1 - page,
                         VHFI_PAGE_BATCH);
    bool ok = vhfi_dma_read(host, le64toh(extent->addr) + page * sizeof(__le64),
                            extents->pages, count * sizeof(__le64));

    extents->first_page = page;
    extents->num_pages = ok ? count : 0;
    return ok;
}

/* Finds the first piece of @length bytes at @offset. */
static bool locate(VhfiExtents *extents, const VhfiHost *host, uint32_t offset,
                   uint32_t length, Piece *piece)
{
    const struct vhfi_extent *extent = seek(extents, offset);
    uint32_t place = offset - extents->current_start;
    uint32_t page;

    piece->length = MIN(length, le32toh(extent->length) - place);
    if (!is_paged(extent)) {
        piece->addr = le64toh(extent->addr) + place;
        return true;
    }
    place += le16toh(extent->offset);
    page = place / VHFI_PAGE_SIZE;
    place %= VHFI_PAGE_SIZE;
    if (page - extents->first_page >= extents->num_pages &&
        !load_pages(extents, host, extent, page)) {
        return false;
    }
    piece->addr = le64toh(extents->pages[page - extents->first_page]) + place;
    piece->length = MIN(piece->length, VHFI_PAGE_SIZE - place);
    return true;
}

bool vhfi_extents_read(VhfiExtents *extents, const VhfiHost *host,
                       uint32_t offset, uint8_t *data, uint32_t length)
{
    Piece piece;

    for (uint32_t done = 0; done < length; done += piece.length) {
        if (!locate(extents, host, offset + done, length - done, &piece) ||
            !vhfi_dma_read(host, piece.addr, data + done, piece.length)) {
            return false;
        }
    }
    return true;
}

typedef bool DmaWriter(const VhfiHost *host, uint64_t addr, const void *data,
                       size_t length);

static inline bool scatter(VhfiExtents *extents, const VhfiHost *host,
                           DmaWriter *writer, uint32_t offset,
                           const uint8_t *data, uint32_t length)
{
    Piece piece;

    for (uint32_t done = 0; done < length; done += piece.length) {
        if (!locate(extents, host, offset + done, length - done, &piece) ||
            !writer(host, piece.addr, data + done, piece.length)) {
            return false;
        }
    }
    return true;
}

bool vhfi_extents_write(VhfiExtents *extents, const VhfiHost *host,
                        uint32_t offset, const uint8_t *data, uint32_t length)
{
    bool ends = offset + length == extents->length;
    uint32_t body = length - (ends ? MIN(length, TAIL_BYTES) : 0);

    return scatter(extents, host, vhfi_dma_write, offset, data, body) &&
           scatter(extents, host, vhfi_dma_store, offset + body, data + body,
                   length - body);
}
