/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Two adapters joined by a real cable, each with fake guest memory and just
 * enough of a driver.  The tests step them, and own their clock.
 */
#ifndef VHFI_TESTS_RIG_H
#define VHFI_TESTS_RIG_H

#include <string.h>
#include <vhfi/psn.h>
#include "core/adapter.h"

/* Guest memory.  DMA beyond it fails. */
#define STATUS_ADDR     0x1000
#define SEND_ADDR       0x10000
#define RECV_ADDR       0x40000
#define PAGE_LIST_ADDR  0x100000
#define DATA_ADDR       0x200000
#define MEMORY_SIZE     0x800000

#define SEND_ENTRIES    64
#define RECV_ENTRIES    32
#define MTU             256
#define MS              G_TIME_SPAN_MILLISECOND

/* What tid_send() and tid_slot() agree on. */
#define FLOW            3
#define SLOT            5
#define TAG             0xfeed
#define FLOW_PSN        (7 << VHFI_FLOW_SEQ_BITS | 10)
#define VERBS_PSN       500
#define QPN             0x12

typedef struct Node {
    VhfiPort *port;
    VhfiAdapter *adapter;
    uint8_t *memory;
    uint16_t lid;
    uint32_t posted;
    uint32_t consumed;
    uint32_t send_consumed;
    _Atomic unsigned interrupts;
    unsigned guest_errors;
    char last_error[200];
    uint64_t last_write_addr;
    size_t last_write_length;
    /* How often each kind of DMA has touched the status block. */
    unsigned status_copies;
    unsigned status_stores;
    /* The sizes of the stores at or above DATA_ADDR, as digits in order. */
    uint64_t data_stores;
    /* If set, it sees each write at or above DATA_ADDR before that lands. */
    void (*watch_data)(uint64_t addr, const uint8_t *data, size_t length);
} Node;

/* A listens and has LID 1; B has LID 2.  Both are started, with the link up. */
extern Node *const a;
extern Node *const b;

typedef void TestFunction(void);

/* Defines a test, which runs in a fresh rig. */
#define TEST(group, name) \
    static void group##_##name(void); \
    static void __attribute__((constructor)) add_##group##_##name(void) \
    { \
        rig_add_test("/" #group "/" #name, group##_##name); \
    } \
    static void group##_##name(void)

void rig_add_test(const char *path, TestFunction *function);
void rig_up(void);
void rig_down(void);
/* A name in the test's own directory.  The rig frees it. */
char *rig_path(const char *name);
/* Replaces both nodes with ones that capture to rig_path("capture"). */
void rig_capture(uint32_t snaplen);

void node_open(Node *node, const VhfiPortConfig *config);
void node_close(Node *node);
void node_start(Node *node);

/* Steps both nodes until neither has work. */
void run_until_idle(void);
void advance(int64_t microseconds);
void wait_for_link(Node *node, bool up);

/* Whether DMA to these bytes succeeds. */
bool is_ram(uint64_t addr, size_t length);

uint64_t reg_read(Node *node, unsigned offset, unsigned size);
void reg_write(Node *node, unsigned offset, unsigned size, uint64_t value);
/* Gives a command, and checks that one step does it. */
void command(Node *node, uint32_t value);
/* Writes the node's counts to VHFI_REG_CONSUMED or VHFI_REG_ARM. */
void acknowledge(Node *node, unsigned offset);
struct vhfi_status status(const Node *node);
uint32_t flow_psn(Node *node, unsigned flow);

#define counter(node, name) \
    reg_read(node, VHFI_REG_COUNTERS + 8 * VHFI_DEVICE_COUNTER_##name, 8)
#define assert_counter(node, name, value) \
    g_assert_cmpuint(counter(node, name), ==, value)

/* Descriptors with one extent at DATA_ADDR, for the tests to adjust. */
struct vhfi_desc plain_send(const Node *from, uint16_t dlid, uint32_t psn,
                            uint32_t length);
struct vhfi_desc tid_send(const Node *from, uint16_t dlid, uint32_t length);
struct vhfi_desc tid_slot(uint16_t peer_lid, uint32_t length);
/* Makes the header of a tid_send() that of a slot's packet, counted from 0. */
void aim_tid_data(VhfiTidHeader *header, const struct vhfi_desc_slot *slot,
                  uint32_t packet);
VhfiHeader *header_of(struct vhfi_desc *desc);
void fill_random(Node *node, uint64_t addr, size_t length);

/* Rings the doorbell, and does not step. */
void post(Node *node, struct vhfi_desc desc);
/* Sends packets from A to B with PSNs from @psn, and settles. */
void send_packets(uint32_t psn, unsigned count);

/* A copy of the next receive entry, or NULL.  It lasts until the next call. */
const struct vhfi_recv_entry *take(Node *node);
/* Settles first, and there must be one. */
const struct vhfi_recv_entry *expect(Node *node, enum vhfi_recv_type type);
const VhfiHeader *entry_header(const struct vhfi_recv_entry *entry);
uint32_t entry_psn(const struct vhfi_recv_entry *entry);
/* Takes all that arrives, and gives the PSNs, as "1 2 3", for g_free(). */
char *drain(Node *node);

#define assert_arrivals(node, psns) \
    do { \
        g_autofree char *arrivals = drain(node); \
        g_assert_cmpstr(arrivals, ==, psns); \
    } while (0)

/* Checks that an error's message has @text in it, and clears the error. */
void assert_refused(GError **error, const char *text);

#endif
