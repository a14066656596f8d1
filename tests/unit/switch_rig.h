/* SPDX-License-Identifier: GPL-2.0-only */
/* A switch, with the bare far end of a cable on each port. */
#ifndef VHFI_TESTS_SWITCH_RIG_H
#define VHFI_TESTS_SWITCH_RIG_H

#include "rig.h"
#include "switch/switch.h"
#include "switch/wiring.h"

#define PORTS       3
#define DATA_LENGTH 64

/* As TEST(), with a switch whose links are all up. */
#define SWITCH_TEST(name) \
    static void with_switch_##name(void); \
    TEST(switch, name) \
    { \
        switch_up(); \
        with_switch_##name(); \
        switch_down(); \
    } \
    static void with_switch_##name(void)

void switch_up(void);
/* The same for any wiring that has the sockets port1.sock to port3.sock. */
void fabric_up(const char *wiring, uint64_t link_rate);
VhfiFabric *switch_fabric(void);
void switch_down(void);
const VhfiPortState *switch_port(unsigned port);
/* Moves the clock on, and runs the switch until it would sleep. */
void switch_run(int64_t microseconds);
/* Runs for long enough that the links follow. */
void switch_plug(unsigned port, bool plugged);

#define assert_port_counter(port, name, value) \
    g_assert_cmpuint(switch_port(port)->counters[COUNT_##name], ==, value)

/* The frame is the test's to spoil until the switch next runs. */
struct vhfi_link_frame *put_data(unsigned port, uint16_t dlid);
void send_data(unsigned port, uint16_t dlid, unsigned count);
/* Takes all that arrives, checks that it is whole and in order, and counts. */
unsigned take_data(unsigned port);

/* An SMP from the LID of @port.  The permissive LID makes it a directed one. */
VhfiMadPacket make_smp(unsigned port, uint16_t dlid, unsigned method,
                       unsigned attribute, uint32_t modifier);
void send_mad(unsigned port, const VhfiMadPacket *packet);
bool take_mad(unsigned port, VhfiMadPacket *packet);
/* Asks the switch from port 1, and replaces @data with the answer. */
MadStatus ask_switch(unsigned method, unsigned attribute, uint32_t modifier,
                     uint8_t *data);

#endif
