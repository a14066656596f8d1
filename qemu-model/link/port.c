/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The path of a packet through a port.
 *
 *   reserve, commit -> capture -> tx faults -> cable or loopback ring
 *   receive <- rx faults <- cable or loopback ring
 *
 * A packet is built in its ring and read there.  It is copied only if a fault
 * sets it aside or it goes to both outputs.
 */
#include "link/cable.h"
#include "link/capture.h"
#include "link/fault_queue.h"
#include "link/error.h"
#include "link/fault.h"
#include "link/output.h"
#include "link/port.h"
#include "link/warning.h"

#define LIFETIME_US (VHFI_PACKET_LIFETIME_MS * G_TIME_SPAN_MILLISECOND)
/* A peer that is polling can start on so many packets before a batch ends. */
#define SHOW_PACKETS 16

struct VhfiPort {
    _Atomic uint16_t lid;
    VhfiCounters counters;
    uint64_t sent_opcodes[UINT8_MAX + 1];
    VhfiCable *cable;
    VhfiCapture *capture;
    bool captures_received;
    struct vhfi_link_ring *loopback;
    VhfiFaults faults;
    VhfiFaultQueue fault_queues[VHFI_NUM_DIRECTIONS];

    int64_t now;
    bool moved;
    unsigned unshown;
    uint32_t link_changes_seen;

    VhfiOutput outputs[VHFI_NUM_OUTPUTS];
    uint8_t *reserved;
    unsigned reserved_outputs;
    /* Where a packet is built when no ring will take it. */
    uint8_t scratch[VHFI_MAX_PACKET];

    /* The receive rings of the cable and the loopback, served round-robin. */
    VhfiRing inputs[VHFI_NUM_OUTPUTS];
    unsigned last_input;
    VhfiPacket received;
    VhfiPacket *dequeued;

    VhfiWarnings warnings;
    VhfiRecord record;
};

VhfiCounters *vhfi_port_counters(VhfiPort *port)
{
    return &port->counters;
}

VhfiRecord *vhfi_port_record(VhfiPort *port)
{
    return &port->record;
}

uint16_t vhfi_port_lid(const VhfiPort *port)
{
    return port->lid;
}

void vhfi_port_set_lid(VhfiPort *port, uint16_t lid)
{
    port->lid = lid;
}

uint32_t vhfi_port_link_changes(const VhfiPort *port)
{
    return port->cable ? vhfi_cable_link_changes(port->cable) : 1;
}

unsigned vhfi_port_route(const VhfiPort *port, uint16_t dlid)
{
    if (vhfi_lid_is_multicast(dlid)) {
        return VHFI_TO_CABLE | VHFI_TO_LOOPBACK;
    }
    if (dlid == port->lid && dlid != VHFI_LID_PERMISSIVE) {
        return VHFI_TO_LOOPBACK;
    }
    return VHFI_TO_CABLE;
}

/* Returns whether the packet goes on now. */
static bool pass_faults(VhfiPort *port, VhfiDirection direction,
                        VhfiPacket *packet)
{
    VhfiFaultQueue *queue = &port->fault_queues[direction];

    if (!port->faults.count && !queue->reordered.head) {
        return true;
    }
    return vhfi_fault_queue_apply(queue,
                                  vhfi_faults_match(&port->faults, direction,
                                                    packet),
                                  packet, port->now);
}

static VhfiOutputState look_at(VhfiPort *port, VhfiOutput *output)
{
    VhfiOutputState state = vhfi_output_state(output, port->now, LIFETIME_US);

    if (output->waited && output == &port->outputs[VHFI_OUTPUT_CABLE]) {
        vhfi_count(&port->counters, tx_wait_us, output->waited);
        output->waited = 0;
    }
    return state;
}

/* Returns false if the packet must wait for this output. */
static bool offer(VhfiPort *port, VhfiOutput *output, const VhfiPacket *packet)
{
    switch (look_at(port, output)) {
    case VHFI_OUTPUT_OPEN:
        vhfi_output_put(output, packet->bytes, packet->length,
                        packet->bad_icrc);
        break;
    case VHFI_OUTPUT_BUSY:
    case VHFI_OUTPUT_FULL:
        return false;
    case VHFI_OUTPUT_STALLED:
        vhfi_drop(&port->record, drop_stalled, VHFI_TX, packet);
        break;
    case VHFI_OUTPUT_DOWN:
        vhfi_drop(&port->record, drop_link_down, VHFI_TX, packet);
        break;
    }
    port->moved = true;
    return true;
}

/* Returns whether the packet is done with all of its outputs. */
static bool transmit(VhfiPort *port, VhfiPacket *packet)
{
    for (unsigned id = 0; id < VHFI_NUM_OUTPUTS; id++) {
        if ((packet->outputs & 1U << id) &&
            offer(port, &port->outputs[id], packet)) {
            packet->outputs &= ~(1U << id);
        }
    }
    return !packet->outputs;
}

/* Returns whether none is left waiting. */
static bool transmit_ready(VhfiPort *port)
{
    VhfiFaultQueue *queue = &port->fault_queues[VHFI_TX];

    while (queue->ready.head) {
        if (!transmit(port, vhfi_fault_queue_peek(queue))) {
            return false;
        }
        g_free(vhfi_fault_queue_take(queue));
    }
    return true;
}

uint8_t *vhfi_port_reserve(VhfiPort *port, unsigned outputs)
{
    if (!transmit_ready(port)) {
        return NULL;
    }
    port->reserved = port->scratch;
    port->reserved_outputs = outputs;
    for (unsigned id = 0; id < VHFI_NUM_OUTPUTS; id++) {
        VhfiOutput *output = &port->outputs[id];
        VhfiOutputState state;

        if (!(outputs & 1U << id)) {
            continue;
        }
        state = look_at(port, output);
        if (vhfi_output_must_wait(state)) {
            return NULL;
        }
        if (state == VHFI_OUTPUT_OPEN) {
            port->reserved = vhfi_ring_peek(&output->ring)->packet;
        }
    }
    return port->reserved;
}

static void record_sent(VhfiPort *port, const VhfiPacket *packet)
{
    const struct vhfi_bth *bth = vhfi_packet_bth(packet);

    if (bth) {
        port->sent_opcodes[bth->opcode]++;
    }
    vhfi_count(&port->counters, tx_packets, 1);
    vhfi_count(&port->counters, tx_bytes, packet->length);
    if (port->capture) {
        vhfi_capture_add(port->capture, packet);
    }
}

/* Call this before the peer sees a packet, or its reply could come first. */
static void flush_capture(VhfiPort *port)
{
    if (port->capture) {
        vhfi_capture_flush(port->capture);
    }
}

void vhfi_port_commit(VhfiPort *port, uint32_t length)
{
    VhfiPacket packet;

    vhfi_packet_init(&packet, port->reserved, length);
    packet.outputs = port->reserved_outputs;
    record_sent(port, &packet);
    if (pass_faults(port, VHFI_TX, &packet)) {
        transmit(port, &packet);
    }
    if (++port->unshown == SHOW_PACKETS) {
        port->unshown = 0;
        flush_capture(port);
        vhfi_ring_show(&port->outputs[VHFI_OUTPUT_CABLE].ring);
    }
    port->moved = true;
}

static const struct vhfi_link_frame *take_frame(VhfiPort *port)
{
    for (unsigned tries = 0; tries < VHFI_NUM_OUTPUTS; tries++) {
        VhfiRing *ring = &port->inputs[++port->last_input % VHFI_NUM_OUTPUTS];
        const struct vhfi_link_frame *frame = vhfi_ring_peek(ring);

        if (frame) {
            vhfi_ring_advance(ring);
            port->moved = true;
            return frame;
        }
    }
    return NULL;
}

static bool open_frame(VhfiPort *port, const struct vhfi_link_frame *frame)
{
    /* The peer can change the length, so it must be read exactly once. */
    uint32_t length = __atomic_load_n(&frame->length, __ATOMIC_RELAXED);

    if (length > VHFI_MAX_PACKET) {
        vhfi_warn(&port->warnings, port->now,
                  "the cable's peer sent a frame of %u bytes; the most is %u",
                  length, VHFI_MAX_PACKET);
        vhfi_packet_init(&port->received, frame->packet, VHFI_MAX_HEADER);
        vhfi_drop(&port->record, drop_malformed, VHFI_RX, &port->received);
        return false;
    }
    vhfi_packet_init(&port->received, frame->packet, length);
    port->received.bad_icrc = frame->flags & VHFI_FRAME_BAD_ICRC;
    /* A packet from the loopback was captured when it was sent. */
    if (port->captures_received &&
        port->last_input % VHFI_NUM_OUTPUTS == VHFI_OUTPUT_CABLE) {
        vhfi_capture_add(port->capture, &port->received);
    }
    return true;
}

const VhfiPacket *vhfi_port_receive(VhfiPort *port)
{
    g_clear_pointer(&port->dequeued, g_free);
    port->dequeued = vhfi_fault_queue_take(&port->fault_queues[VHFI_RX]);
    if (port->dequeued) {
        port->moved = true;
        return port->dequeued;
    }
    /* The bound is for a peer that produces as fast as we drop. */
    for (unsigned tries = 0; tries < VHFI_LINK_FRAMES; tries++) {
        const struct vhfi_link_frame *frame = take_frame(port);

        if (!frame) {
            break;
        }
        if (open_frame(port, frame) &&
            pass_faults(port, VHFI_RX, &port->received)) {
            return &port->received;
        }
    }
    return NULL;
}

bool vhfi_port_set_enabled(VhfiPort *port, bool enabled)
{
    return port->cable && vhfi_cable_set_enabled(port->cable, enabled);
}

void vhfi_port_drop_queued(VhfiPort *port)
{
    for (unsigned direction = 0; direction < VHFI_NUM_DIRECTIONS; direction++) {
        VhfiFaultQueue *queue = &port->fault_queues[direction];
        VhfiPacket *packet;

        vhfi_fault_queue_release_all(queue);
        while ((packet = vhfi_fault_queue_take(queue))) {
            vhfi_drop(&port->record, drop_stopped, direction, packet);
            g_free(packet);
        }
    }
}

void vhfi_port_restart_lifetimes(VhfiPort *port)
{
    for (unsigned id = 0; id < VHFI_NUM_OUTPUTS; id++) {
        vhfi_output_restart(&port->outputs[id]);
    }
}

static void note_link_change(VhfiPort *port)
{
    port->link_changes_seen = vhfi_port_link_changes(port);
    vhfi_record_link(&port->record, port->link_changes_seen % 2);
    vhfi_output_restart(&port->outputs[VHFI_OUTPUT_CABLE]);
    port->moved = true;
    if (port->capture) {
        vhfi_capture_repair(port->capture);
    }
}

void vhfi_port_begin(VhfiPort *port, int64_t now)
{
    port->now = now;
    port->record.now = now;
    port->moved = false;
    if (port->cable) {
        vhfi_cable_service(port->cable, now);
    }
    if (port->link_changes_seen != vhfi_port_link_changes(port)) {
        note_link_change(port);
    }
    vhfi_fault_queue_release_due(&port->fault_queues[VHFI_TX], now);
    vhfi_fault_queue_release_due(&port->fault_queues[VHFI_RX], now);
}

bool vhfi_port_flush(VhfiPort *port)
{
    transmit_ready(port);
    port->unshown = 0;
    flush_capture(port);
    if (port->cable) {
        vhfi_cable_publish(port->cable);
    }
    vhfi_ring_publish(&port->outputs[VHFI_OUTPUT_LOOPBACK].ring);
    vhfi_ring_publish(&port->inputs[VHFI_OUTPUT_LOOPBACK]);
    return port->moved;
}

bool vhfi_port_is_busy(const VhfiPort *port)
{
    return port->outputs[VHFI_OUTPUT_CABLE].state == VHFI_OUTPUT_BUSY;
}

void vhfi_port_request_wake_up(VhfiPort *port)
{
    vhfi_ring_set_sleeping(&port->inputs[VHFI_OUTPUT_CABLE], true);
    vhfi_output_want_wake_up(&port->outputs[VHFI_OUTPUT_CABLE], true);
}

void vhfi_port_prepare_wait(VhfiPort *port, VhfiWait *wait)
{
    if (port->cable) {
        vhfi_cable_prepare_wait(port->cable, wait);
    }
    for (unsigned id = 0; id < VHFI_NUM_OUTPUTS; id++) {
        vhfi_wait_until(wait, vhfi_output_due(&port->outputs[id], port->now));
    }
    for (unsigned direction = 0; direction < VHFI_NUM_DIRECTIONS; direction++) {
        const VhfiFaultQueue *queue = &port->fault_queues[direction];

        vhfi_wait_until(wait, vhfi_fault_queue_next_due(queue));
    }
}

void vhfi_port_finish_wait(VhfiPort *port, const VhfiWait *wait)
{
    vhfi_ring_set_sleeping(&port->inputs[VHFI_OUTPUT_CABLE], false);
    vhfi_output_want_wake_up(&port->outputs[VHFI_OUTPUT_CABLE], false);
    if (port->cable) {
        vhfi_cable_finish_wait(port->cable, wait);
    }
}

bool vhfi_port_add_faults(VhfiPort *port, const char *rules, GError **error)
{
    return vhfi_faults_add(&port->faults, rules, error);
}

bool vhfi_port_remove_fault(VhfiPort *port, const char *rule, GError **error)
{
    return vhfi_faults_remove(&port->faults, rule, error);
}

char *vhfi_port_list_opcodes(const VhfiPort *port)
{
    GString *text = g_string_new(NULL);

    for (unsigned opcode = 0; opcode <= UINT8_MAX; opcode++) {
        if (port->sent_opcodes[opcode]) {
            vhfi_opcode_format(opcode, text);
            g_string_append_printf(text, " %" G_GUINT64_FORMAT "\n",
                                   port->sent_opcodes[opcode]);
        }
    }
    return g_string_free(text, false);
}

char *vhfi_port_list_faults(const VhfiPort *port)
{
    return vhfi_faults_format(&port->faults);
}

void vhfi_port_clear_faults(VhfiPort *port)
{
    vhfi_faults_clear(&port->faults);
    vhfi_port_release_held(port);
}

void vhfi_port_release_held(VhfiPort *port)
{
    vhfi_fault_queue_release_held(&port->fault_queues[VHFI_TX]);
    vhfi_fault_queue_release_held(&port->fault_queues[VHFI_RX]);
}

bool vhfi_port_inject(VhfiPort *port, const char *hex, GError **error)
{
    g_autoptr(GPtrArray) packets = vhfi_packets_parse(hex, error);
    VhfiFaultQueue *queue = &port->fault_queues[VHFI_TX];

    if (!packets) {
        return false;
    }
    if (packets->len > vhfi_fault_queue_room(queue)) {
        vhfi_set_error(error, "at most %u packets may wait to leave a port",
                       VHFI_FAULT_QUEUE_PACKETS);
        return false;
    }
    for (unsigned i = 0; i < packets->len; i++) {
        const GByteArray *bytes = packets->pdata[i];
        VhfiPacket packet;

        vhfi_packet_init(&packet, bytes->data, bytes->len);
        packet.outputs = vhfi_port_route(port, be16toh(packet.header.lrh.dlid));
        record_sent(port, &packet);
        vhfi_fault_queue_insert(queue, &packet);
    }
    flush_capture(port);
    return true;
}

bool vhfi_port_is_plugged(const VhfiPort *port)
{
    return port->cable && vhfi_cable_is_plugged(port->cable);
}

bool vhfi_port_set_plugged(VhfiPort *port, bool plugged, GError **error)
{
    if (!port->cable) {
        vhfi_set_error(error, "this port has no cable");
        return false;
    }
    vhfi_cable_set_plugged(port->cable, plugged);
    return true;
}

const char *vhfi_port_capture_error(const VhfiPort *port)
{
    const char *why = port->capture ? vhfi_capture_error(port->capture) : NULL;

    return why ? why : "";
}

static bool configure(VhfiPort *port, const VhfiPortConfig *config,
                      GError **error)
{
    if (!vhfi_link_rate_check(config->link_rate, error)) {
        return false;
    }
    port->outputs[VHFI_OUTPUT_CABLE].rate = config->link_rate;
    if (config->faults && *config->faults &&
        !vhfi_port_add_faults(port, config->faults, error)) {
        return false;
    }
    if (config->capture) {
        port->capture = vhfi_capture_open(config->capture, config->snaplen,
                                          error);
        if (!port->capture) {
            return false;
        }
        port->captures_received = config->capture_rx;
    }
    if (config->cable) {
        port->cable = vhfi_cable_new(config->cable, config->listen,
                                     &port->outputs[VHFI_OUTPUT_CABLE].ring,
                                     &port->inputs[VHFI_OUTPUT_CABLE], error);
        return port->cable;
    }
    return true;
}

VhfiPort *vhfi_port_new(const VhfiPortConfig *config, GError **error)
{
    VhfiPort *port = g_new0(VhfiPort, 1);

    port->loopback = vhfi_ring_new(VHFI_LINK_FRAMES);
    vhfi_ring_attach(port->loopback, VHFI_LINK_FRAMES,
                     &port->outputs[VHFI_OUTPUT_LOOPBACK].ring,
                     &port->inputs[VHFI_OUTPUT_LOOPBACK]);
    port->record.counters = &port->counters;
    for (unsigned direction = 0; direction < VHFI_NUM_DIRECTIONS; direction++) {
        port->fault_queues[direction].record = &port->record;
        port->fault_queues[direction].direction = direction;
    }
    if (!configure(port, config, error)) {
        g_clear_pointer(&port, vhfi_port_free);
    }
    return port;
}

void vhfi_port_free(VhfiPort *port)
{
    g_clear_pointer(&port->cable, vhfi_cable_free);
    g_clear_pointer(&port->capture, vhfi_capture_close);
    vhfi_faults_clear(&port->faults);
    vhfi_fault_queue_destroy(&port->fault_queues[VHFI_TX]);
    vhfi_fault_queue_destroy(&port->fault_queues[VHFI_RX]);
    g_free(port->dequeued);
    g_aligned_free(port->loopback);
    g_free(port);
}
