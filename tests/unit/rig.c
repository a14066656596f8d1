/* SPDX-License-Identifier: GPL-2.0-only */
/* The rig's nodes, clock and driver. */
#include <sys/mman.h>
#include <unistd.h>
#include "rig.h"

static Node nodes[] = { { .lid = 1 }, { .lid = 2 } };
Node *const a = &nodes[0];
Node *const b = &nodes[1];

static int64_t now;
static char *directory;
static GPtrArray *paths;

bool is_ram(uint64_t addr, size_t length)
{
    return addr <= MEMORY_SIZE && length <= MEMORY_SIZE - addr;
}

static bool host_read(void *opaque, uint64_t addr, void *data, size_t length)
{
    Node *node = opaque;

    return is_ram(addr, length) && memcpy(data, node->memory + addr, length);
}

static bool is_status(uint64_t addr)
{
    return addr - STATUS_ADDR < sizeof(struct vhfi_status);
}

static bool write_ram(Node *node, uint64_t addr, const void *data,
                      size_t length)
{
    if (addr >= DATA_ADDR) {
        node->last_write_addr = addr;
        node->last_write_length = length;
        if (node->watch_data) {
            node->watch_data(addr, data, length);
        }
    }
    return is_ram(addr, length) && memcpy(node->memory + addr, data, length);
}

static bool host_write(void *opaque, uint64_t addr, const void *data,
                       size_t length)
{
    Node *node = opaque;

    node->status_copies += is_status(addr);
    return write_ram(node, addr, data, length);
}

static bool host_store(void *opaque, uint64_t addr, const void *data,
                       size_t size)
{
    Node *node = opaque;

    g_assert_true(size == 1 || size == 2 || size == 4 || size == 8);
    g_assert_cmpuint(addr % size, ==, 0);
    node->status_stores += is_status(addr);
    if (addr >= DATA_ADDR) {
        node->data_stores = node->data_stores * 10 + size;
    }
    return write_ram(node, addr, data, size);
}

static void host_interrupt(void *opaque)
{
    ((Node *)opaque)->interrupts++;
}

static void host_guest_error(void *opaque, const char *message)
{
    Node *node = opaque;

    node->guest_errors++;
    g_strlcpy(node->last_error, message, sizeof(node->last_error));
}

void node_open(Node *node, const VhfiPortConfig *config)
{
    const VhfiHost host = {
        .opaque = node,
        .read = host_read,
        .write = host_write,
        .store = host_store,
        .interrupt = host_interrupt,
        .guest_error = host_guest_error,
    };

    *node = (Node) { .lid = node->lid };
    /* The sanitizer's allocator would take time over every page. */
    node->memory = mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    g_assert_true(node->memory != MAP_FAILED);
    node->port = vhfi_port_new(config, NULL);
    g_assert_nonnull(node->port);
    node->adapter = vhfi_adapter_new(&host, node->port, node->lid,
                                     0x1122334455667700 + node->lid, NULL);
    node_start(node);
}

void node_close(Node *node)
{
    g_clear_pointer(&node->adapter, vhfi_adapter_free);
    g_clear_pointer(&node->port, vhfi_port_free);
    if (node->memory) {
        munmap(g_steal_pointer(&node->memory), MEMORY_SIZE);
    }
}

void node_start(Node *node)
{
    reg_write(node, VHFI_REG_STATUS_ADDR, 8, STATUS_ADDR);
    reg_write(node, VHFI_REG_SEND_ADDR, 8, SEND_ADDR);
    reg_write(node, VHFI_REG_RECV_ADDR, 8, RECV_ADDR);
    reg_write(node, VHFI_REG_SEND_ENTRIES, 4, SEND_ENTRIES);
    reg_write(node, VHFI_REG_RECV_ENTRIES, 4, RECV_ENTRIES);
    command(node, VHFI_CMD_START);
    g_assert_cmpuint(reg_read(node, VHFI_REG_ERROR, 4), ==, VHFI_ERROR_NONE);
    node->posted = node->consumed = node->send_consumed = 0;
}

char *rig_path(const char *name)
{
    char *path = g_build_filename(directory, name, NULL);

    g_ptr_array_add(paths, path);
    return path;
}

static void open_pair(VhfiPortConfig config)
{
    config.cable = rig_path("cable");
    node_open(b, &config);
    config.listen = true;
    node_open(a, &config);
    wait_for_link(a, true);
    wait_for_link(b, true);
    /* Starting again leaves no link change to announce. */
    node_start(a);
    node_start(b);
}

void rig_up(void)
{
    now = G_TIME_SPAN_SECOND;
    directory = g_dir_make_tmp("vhfi-XXXXXX", NULL);
    paths = g_ptr_array_new_with_free_func(g_free);
    open_pair((VhfiPortConfig) { 0 });
}

void rig_capture(uint32_t snaplen)
{
    node_close(a);
    node_close(b);
    open_pair((VhfiPortConfig) {
        .capture = rig_path("capture"),
        .snaplen = snaplen,
    });
}

void rig_down(void)
{
    node_close(a);
    node_close(b);
    for (unsigned i = 0; i < paths->len; i++) {
        unlink(paths->pdata[i]);
    }
    g_assert_no_errno(rmdir(directory));
    g_ptr_array_unref(paths);
    g_free(directory);
}

static bool step(Node *node)
{
    return node->adapter && vhfi_adapter_step(node->adapter, now);
}

void run_until_idle(void)
{
    bool worked;

    do {
        worked = step(a);
        worked |= step(b);
    } while (worked);
}

void advance(int64_t microseconds)
{
    now += microseconds;
    run_until_idle();
}

void wait_for_link(Node *node, bool up)
{
    for (unsigned i = 0; status(node).link_changes % 2 != up; i++) {
        g_assert_cmpuint(i, <, 100);
        advance(10 * MS);
    }
}

uint64_t reg_read(Node *node, unsigned offset, unsigned size)
{
    uint64_t value;

    g_assert_true(vhfi_adapter_read(node->adapter, offset, size, &value));
    return value;
}

void reg_write(Node *node, unsigned offset, unsigned size, uint64_t value)
{
    g_assert_true(vhfi_adapter_write(node->adapter, offset, size, value));
}

void command(Node *node, uint32_t value)
{
    reg_write(node, VHFI_REG_COMMAND, 4, value);
    g_assert_cmpuint(reg_read(node, VHFI_REG_COMMAND, 4), ==, value);
    step(node);
    g_assert_cmpuint(reg_read(node, VHFI_REG_COMMAND, 4), ==, 0);
}

void acknowledge(Node *node, unsigned offset)
{
    reg_write(node, offset, 4,
              VHFI_FIELD_PUT(VHFI_CONSUMED_RECV, node->consumed) |
              VHFI_FIELD_PUT(VHFI_CONSUMED_SEND, node->send_consumed));
}

struct vhfi_status status(const Node *node)
{
    const _Atomic uint32_t *words = (void *)(node->memory + STATUS_ADDR);

    return (struct vhfi_status) { words[0], words[1], words[2], words[3] };
}

uint32_t flow_psn(Node *node, unsigned flow)
{
    return reg_read(node, VHFI_REG_FLOWS + 4 * flow, 4);
}

VhfiHeader *header_of(struct vhfi_desc *desc)
{
    return (VhfiHeader *)desc->send.header;
}

static struct vhfi_desc describe(enum vhfi_desc_type type, uint32_t length)
{
    return (struct vhfi_desc) {
        .type = type,
        .num_extents = length > 0,
        .length = length,
        .extents[0] = { .addr = DATA_ADDR, .length = length },
    };
}

struct vhfi_desc plain_send(const Node *from, uint16_t dlid, uint32_t psn,
                            uint32_t length)
{
    struct vhfi_desc desc = describe(VHFI_DESC_SEND, length);

    desc.send = (struct vhfi_desc_send) {
        .mtu = MTU,
        .middle_opcode = VHFI_OP_SEND_MIDDLE,
        .last_opcode = VHFI_OP_SEND_LAST,
        .common_len = offsetof(VhfiTidHeader, data),
    };
    header_of(&desc)->tid = (VhfiTidHeader) {
        .lrh.flags = htobe16(VHFI_LRH_NEXT_BTH),
        .lrh.dlid = htobe16(dlid),
        .lrh.slid = htobe16(from->lid),
        .bth.opcode = length > MTU ? VHFI_OP_SEND_FIRST : VHFI_OP_SEND_ONLY,
        .bth.qp = htobe32(QPN),
        .bth.psn = htobe32(psn),
    };
    return desc;
}

struct vhfi_desc tid_send(const Node *from, uint16_t dlid, uint32_t length)
{
    struct vhfi_desc desc = plain_send(from, dlid, FLOW_PSN, length);
    VhfiTidHeader *header = &header_of(&desc)->tid;

    desc.flags = VHFI_DESC_TID_DATA | VHFI_DESC_SEGMENT_END;
    desc.send.common_len = sizeof(*header);
    desc.send.middle_opcode = VHFI_OP_TID_READ_RESP;
    desc.send.last_opcode = VHFI_OP_TID_READ_RESP;
    header->bth.opcode = VHFI_OP_TID_READ_RESP;
    header->bth.qp = htobe32(VHFI_KDETH_QP_BASE |
                             VHFI_FIELD_PUT(VHFI_KDETH_QP_FLOW, FLOW));
    header->data = (struct vhfi_tid_data) {
        .kdeth.tid = VHFI_FIELD_PUT(VHFI_KDETH_VERSION, VHFI_KDETH_VERSION_1) |
                     VHFI_FIELD_PUT(VHFI_KDETH_CTRL, VHFI_TID_CTRL_SLOT) |
                     VHFI_FIELD_PUT(VHFI_KDETH_SLOT, SLOT) |
                     VHFI_KDETH_SUPPRESS | VHFI_KDETH_OFFSET_MODE,
        .kdeth.jkey = VHFI_KDETH_JKEY,
        .verbs_psn = htobe32(VERBS_PSN),
        .verbs_qp = htobe32(QPN),
    };
    return desc;
}

struct vhfi_desc tid_slot(uint16_t peer_lid, uint32_t length)
{
    struct vhfi_desc desc = describe(VHFI_DESC_SLOT, length);

    desc.flags = VHFI_DESC_FLOW_START;
    desc.slot = (struct vhfi_desc_slot) {
        .flow_psn = FLOW_PSN,
        .tag = TAG,
        .slot = SLOT,
        .peer_lid = peer_lid,
        .mtu = MTU,
        .flow = FLOW,
    };
    return desc;
}

void aim_tid_data(VhfiTidHeader *header, const struct vhfi_desc_slot *slot,
                  uint32_t packet)
{
    uint32_t units = packet * slot->mtu / VHFI_KDETH_OFFSET_UNIT;

    header->bth.qp = htobe32(VHFI_KDETH_QP_BASE |
                             VHFI_FIELD_PUT(VHFI_KDETH_QP_FLOW, slot->flow));
    header->bth.psn = htobe32(slot->flow_psn + packet);
    header->data.kdeth.tid &= ~(VHFI_KDETH_SLOT | VHFI_KDETH_OFFSET);
    header->data.kdeth.tid |= VHFI_FIELD_PUT(VHFI_KDETH_SLOT, slot->slot) |
                              VHFI_FIELD_PUT(VHFI_KDETH_OFFSET, units);
}

void fill_random(Node *node, uint64_t addr, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        node->memory[addr + i] = g_random_int_range(1, 256);
    }
}

void post(Node *node, struct vhfi_desc desc)
{
    struct vhfi_desc *ring = (void *)(node->memory + SEND_ADDR);

    ring[node->posted % SEND_ENTRIES] = desc;
    reg_write(node, VHFI_REG_SEND_POSTED, 4, ++node->posted);
}

void send_packets(uint32_t psn, unsigned count)
{
    post(a, plain_send(a, b->lid, psn, count * MTU));
    run_until_idle();
}

const struct vhfi_recv_entry *take(Node *node)
{
    const struct vhfi_recv_entry *ring = (void *)(node->memory + RECV_ADDR);
    static struct vhfi_recv_entry entry;

    if (status(node).recv_posted == node->consumed) {
        return NULL;
    }
    entry = ring[node->consumed++ % RECV_ENTRIES];
    acknowledge(node, VHFI_REG_CONSUMED);
    return &entry;
}

const struct vhfi_recv_entry *expect(Node *node, enum vhfi_recv_type type)
{
    const struct vhfi_recv_entry *entry;

    run_until_idle();
    entry = take(node);
    g_assert_nonnull(entry);
    g_assert_cmpuint(entry->type, ==, type);
    return entry;
}

const VhfiHeader *entry_header(const struct vhfi_recv_entry *entry)
{
    return (const VhfiHeader *)entry->packet;
}

uint32_t entry_psn(const struct vhfi_recv_entry *entry)
{
    return be32toh(entry_header(entry)->tid.bth.psn) & VHFI_PSN_MASK;
}

char *drain(Node *node)
{
    GString *psns = g_string_new(NULL);
    const struct vhfi_recv_entry *entry;

    for (run_until_idle(); (entry = take(node)); run_until_idle()) {
        g_string_append_printf(psns, "%s%u", psns->len ? " " : "",
                               entry_psn(entry));
    }
    return g_string_free(psns, false);
}

void assert_refused(GError **error, const char *text)
{
    g_assert_nonnull(*error);
    if (!strstr((*error)->message, text)) {
        g_error("'%s' is not in '%s'", text, (*error)->message);
    }
    g_assert_null(strchr((*error)->message, '\n'));
    g_clear_error(error);
}
