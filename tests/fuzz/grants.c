/* SPDX-License-Identifier: GPL-2.0-only */
/* Following the descriptors and commands that grant memory and take it back. */
#include "core/state.h"
#include "grants.h"

typedef struct Ring {
    uint64_t addr;
    uint32_t entries;
} Ring;

static struct {
    bool in_step;
    bool started;
    uint64_t status_addr;
    Ring send;
    Ring receive;
    /* The receive entries that the driver may have seen. */
    uint32_t published;
    /* The descriptors whose effect is known. */
    uint64_t completed;
    /* The guest may overwrite a descriptor that the device has fetched. */
    struct vhfi_desc fetched;
    uint64_t revoked_below[VHFI_FLOWS];
    bool bound[VHFI_SLOTS];
} grants;

static struct vhfi_desc slots[VHFI_SLOTS];

static struct {
    bool running;
    uint64_t addr;
    struct vhfi_desc desc;
} copy;

void grants_reset(void)
{
    memset(&grants, 0, sizeof(grants));
}

static bool is_within(uint64_t addr, size_t length, uint64_t base,
                      uint64_t size)
{
    return addr - base <= size && length <= size - (addr - base);
}

static uint64_t entry_addr(const Ring *ring, uint64_t count, size_t size)
{
    return ring->addr + count % ring->entries * size;
}

static void read_descriptor(uint64_t addr, struct vhfi_desc *desc)
{
    memset(desc, 0, sizeof(*desc));
    if (addr < MEMORY_SIZE) {
        memcpy(desc, a->memory + addr, MIN(sizeof(*desc), MEMORY_SIZE - addr));
    }
}

/* The device reads each descriptor, so at most one completes between calls. */
static void follow_send_ring(void)
{
    const struct vhfi_desc *desc = &grants.fetched;

    if (grants.completed >= a->adapter->send.completed) {
        return;
    }
    if (desc->type == VHFI_DESC_SLOT && !vhfi_extents_check(desc) &&
        !vhfi_tid_check_slot(desc) &&
        grants.completed >= grants.revoked_below[desc->slot.flow]) {
        slots[desc->slot.slot] = *desc;
        grants.bound[desc->slot.slot] = true;
    }
    g_assert_cmpuint(++grants.completed, ==, a->adapter->send.completed);
}

static void revoke_flow(unsigned flow, uint32_t posted)
{
    int32_t waiting = posted - grants.completed;

    grants.revoked_below[flow] = grants.completed + MAX(waiting, 0);
    for (unsigned i = 0; i < VHFI_SLOTS; i++) {
        grants.bound[i] &= slots[i].slot.flow != flow;
    }
}

void grants_begin_step(void)
{
    const VhfiRegisters *regs = &a->adapter->regs;
    uint64_t command = regs->command;
    unsigned op = VHFI_FIELD_GET(VHFI_COMMAND_OP, command);
    unsigned flow = VHFI_FIELD_GET(VHFI_COMMAND_FLOW, command);

    if (regs->bus_master_lost) {
        grants_reset();
    }
    if (op == VHFI_CMD_REVOKE && flow < VHFI_FLOWS) {
        revoke_flow(flow, command >> 32);
    } else if (command && op != VHFI_CMD_SYNC) {
        grants_reset();
        grants.started = op == VHFI_CMD_START;
        grants.status_addr = regs->status_addr;
        grants.send = (Ring) { regs->send_addr, regs->send_entries };
        grants.receive = (Ring) { regs->recv_addr, regs->recv_entries };
    }
    grants.in_step = true;
}

void grants_end_step(void)
{
    follow_send_ring();
    grants.in_step = false;
    grants.published = a->adapter->receive.posted;
    if (reg_read(a, VHFI_REG_ERROR, 4)) {
        grants_reset();
    }
}

static uint64_t page_list_size(const struct vhfi_extent *extent)
{
    uint64_t end = (uint64_t)extent->offset + extent->length;

    return (end + VHFI_PAGE_SIZE - 1) / VHFI_PAGE_SIZE * sizeof(__le64);
}

static bool is_in_pages(const struct vhfi_extent *extent, uint64_t addr,
                        size_t length)
{
    uint64_t size = page_list_size(extent);
    uint64_t left = extent->length;
    uint64_t skip = extent->offset;

    for (uint64_t at = extent->addr; at - extent->addr < size; at += 8) {
        uint64_t used = MIN(left, VHFI_PAGE_SIZE - skip);
        uint64_t page;

        /* There is no telling what a list held that has since changed. */
        if (is_within(at, 1, SEND_ADDR - 7, SEND_RING_SIZE + 7)) {
            return true;
        }
        if (is_ram(at, sizeof(page))) {
            memcpy(&page, a->memory + at, sizeof(page));
            if (is_within(addr, length, page + skip, used)) {
                return true;
            }
        }
        left -= used;
        skip = 0;
    }
    return false;
}

static bool is_data(const struct vhfi_desc *desc, uint64_t addr, size_t length)
{
    for (unsigned i = 0; i < MIN(desc->num_extents, VHFI_MAX_EXTENTS); i++) {
        const struct vhfi_extent *extent = &desc->extents[i];

        if (extent->flags & VHFI_EXTENT_PAGED ?
            is_in_pages(extent, addr, length) :
            is_within(addr, length, extent->addr, extent->length)) {
            return true;
        }
    }
    return false;
}

static bool is_page_list(const struct vhfi_desc *desc, uint64_t addr,
                         size_t length)
{
    for (unsigned i = 0; i < MIN(desc->num_extents, VHFI_MAX_EXTENTS); i++) {
        const struct vhfi_extent *extent = &desc->extents[i];

        if ((extent->flags & VHFI_EXTENT_PAGED) &&
            is_within(addr, length, extent->addr, page_list_size(extent))) {
            return true;
        }
    }
    return false;
}

static bool is_in_a_slot(typeof(is_data) is_part, uint64_t addr, size_t length)
{
    for (unsigned i = 0; i < VHFI_SLOTS; i++) {
        if (grants.bound[i] && is_part(&slots[i], addr, length)) {
            return true;
        }
    }
    return false;
}

static bool is_next_descriptor(uint64_t addr, size_t length)
{
    const size_t size = sizeof(struct vhfi_desc);
    uint32_t waiting = a->adapter->regs.send_posted - grants.completed;

    return waiting && waiting <= grants.send.entries &&
           is_within(addr, length,
                     entry_addr(&grants.send, grants.completed, size), size);
}

bool is_next_receive_entry(uint64_t addr, size_t length)
{
    const size_t size = sizeof(struct vhfi_recv_entry);
    uint32_t posted = a->adapter->receive.posted;
    uint16_t in_use = posted - a->adapter->regs.consumed;

    return in_use < grants.receive.entries &&
           is_within(addr, length, entry_addr(&grants.receive, posted, size),
                     size);
}

/* The entry is unpublished, and the next follows it without a wrap. */
static bool is_joined_field(uint64_t addr, size_t length)
{
    uint32_t posted = a->adapter->receive.posted;
    uint32_t most = MIN(posted - grants.published,
                        posted % grants.receive.entries);

    for (uint32_t back = 1; back <= most && back < VHFI_MAX_JOINED; back++) {
        if (addr == entry_addr(&grants.receive, posted - back,
                               sizeof(struct vhfi_recv_entry)) +
                    offsetof(struct vhfi_recv_entry, joined)) {
            return length == sizeof(__le32) && a->adapter->register_host.read;
        }
    }
    return false;
}

static bool may_use_dma(void)
{
    follow_send_ring();
    return grants.in_step && grants.started &&
           !reg_read(a, VHFI_REG_ERROR, 4);
}

bool may_read(uint64_t addr, size_t length)
{
    if (!may_use_dma()) {
        return false;
    }
    if (a->adapter->send.sending) {
        if (is_page_list(&grants.fetched, addr, length) ||
            is_data(&grants.fetched, addr, length)) {
            return true;
        }
    } else if (is_next_descriptor(addr, length)) {
        read_descriptor(entry_addr(&grants.send, grants.completed,
                                   sizeof(grants.fetched)), &grants.fetched);
        return true;
    }
    return is_in_a_slot(is_page_list, addr, length);
}

bool may_write(uint64_t addr, size_t length)
{
    return may_use_dma() &&
           (is_within(addr, length, grants.status_addr,
                      sizeof(struct vhfi_status)) ||
            is_next_receive_entry(addr, length) ||
            is_joined_field(addr, length) ||
            is_in_a_slot(is_data, addr, length));
}

void grants_begin_copy(uint64_t addr)
{
    copy.running = true;
    copy.addr = addr;
    read_descriptor(addr, &copy.desc);
}

void grants_end_copy(void)
{
    copy.running = false;
}

static bool is_payload(uint64_t addr, size_t length)
{
    const struct vhfi_desc_copy *from = &copy.desc.copy;
    uint32_t left = copy.desc.length;

    for (unsigned i = 0; i < VHFI_MAX_JOINED && left; i++) {
        uint64_t entry = from->entry + i * sizeof(struct vhfi_recv_entry);
        uint32_t size = MIN(left, from->mtu);

        if (is_within(addr, length,
                      entry + (i ? from->offset : from->first_offset), size)) {
            return true;
        }
        left -= size;
    }
    return false;
}

bool copy_may_read(uint64_t addr, size_t length)
{
    return copy.running &&
           (is_within(addr, length, copy.addr, sizeof(copy.desc)) ||
            is_page_list(&copy.desc, addr, length) || is_payload(addr, length));
}

bool copy_may_write(uint64_t addr, size_t length)
{
    return copy.running && copy.desc.type == VHFI_DESC_COPY &&
           (is_within(addr, length,
                      copy.addr + offsetof(struct vhfi_desc, copy.done), 1) ||
            is_data(&copy.desc, addr, length));
}
