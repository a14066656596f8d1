/* SPDX-License-Identifier: GPL-2.0-only */
/* Data waits for room in a port's ring; MADs wait in a small lossy queue. */
#include "switch/egress.h"

/* Management repeats what it loses, and a group may have absent members. */
void vhfi_egress_record(const VhfiEgress *egress, const char *event,
                        VhfiDirection direction, const VhfiTransit *transit)
{
    VhfiPacket packet;

    vhfi_packet_init(&packet, transit->bytes, transit->length);
    if (!transit->multicast && !vhfi_lrh_is_vl15(&packet.header.lrh)) {
        vhfi_record_drop_at(egress->record, egress->id, event, direction,
                            &packet);
    }
}

void vhfi_egress_reset(VhfiEgress *egress)
{
    egress->port->counters[COUNT_TX_DISCARDS] += egress->num_mads;
    egress->num_mads = 0;
    vhfi_output_restart(&egress->output);
}

static void count_sent(VhfiEgress *egress, uint32_t length, bool multicast)
{
    uint64_t *counters = egress->port->counters;

    counters[COUNT_TX_WORDS] += length / 4;
    counters[COUNT_TX_PACKETS]++;
    counters[multicast ? COUNT_TX_MULTICAST : COUNT_TX_UNICAST]++;
}

static void forget_first_mad(VhfiEgress *egress)
{
    egress->first_mad = (egress->first_mad + 1) % VHFI_MAD_QUEUE;
    egress->num_mads--;
}

static bool transmit(VhfiEgress *egress, const VhfiTransit *packet, int64_t now)
{
    uint64_t *counters = egress->port->counters;
    VhfiOutputState state = vhfi_output_state(&egress->output, now,
                                              egress->lifetime);

    counters[COUNT_TX_WAIT] += egress->output.waited;
    egress->output.waited = 0;
    switch (state) {
    case VHFI_OUTPUT_OPEN:
        vhfi_output_put(&egress->output, packet->bytes, packet->length,
                        packet->bad_icrc);
        count_sent(egress, packet->length, packet->multicast);
        return true;
    case VHFI_OUTPUT_BUSY:
    case VHFI_OUTPUT_FULL:
        return false;
    default:
        counters[COUNT_TX_DISCARDS]++;
        vhfi_egress_record(egress, state == VHFI_OUTPUT_DOWN ? "drop_link_down"
                           : "drop_stalled", VHFI_TX, packet);
        return true;
    }
}

bool vhfi_egress_drain(VhfiEgress *egress, int64_t now)
{
    unsigned before = egress->num_mads;

    while (egress->num_mads) {
        const VhfiTransit packet = {
            .bytes = (const uint8_t *)&egress->mads[egress->first_mad],
            .length = sizeof(VhfiMadPacket),
        };

        if (!transmit(egress, &packet, now)) {
            break;
        }
        forget_first_mad(egress);
    }
    return egress->num_mads != before;
}

bool vhfi_egress_take_mad(VhfiEgress *egress, VhfiMadPacket *packet)
{
    if (!egress->num_mads) {
        return false;
    }
    *packet = egress->mads[egress->first_mad];
    count_sent(egress, sizeof(*packet), false);
    forget_first_mad(egress);
    return true;
}

void vhfi_egress_send_mad(VhfiEgress *egress, const VhfiMadPacket *packet,
                          int64_t now)
{
    unsigned last = (egress->first_mad + egress->num_mads) % VHFI_MAD_QUEUE;

    if (egress->num_mads == VHFI_MAD_QUEUE) {
        egress->port->counters[COUNT_VL15_DROPPED]++;
        return;
    }
    egress->mads[last] = *packet;
    egress->num_mads++;
    vhfi_egress_drain(egress, now);
}

bool vhfi_egress_offer(VhfiEgress *egress, const VhfiTransit *packet,
                       int64_t now)
{
    if (egress->port->state != STATE_ACTIVE) {
        /*
         * A multicast packet that skips an unconnected port is not a discard.
         */
        egress->port->counters[COUNT_TX_DISCARDS] += !packet->multicast;
        vhfi_egress_record(egress, egress->port->state == STATE_DOWN ?
                           "drop_link_down" : "drop_port_state", VHFI_TX,
                           packet);
        return true;
    }
    vhfi_egress_drain(egress, now);
    return !egress->num_mads && transmit(egress, packet, now);
}
