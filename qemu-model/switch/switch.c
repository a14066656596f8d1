/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The switch's work loop: servicing the cables and the crossbar, and sleeping.
 */
#include "link/cable.h"
#include "switch/forward.h"
#include "switch/switch.h"
#include "switch/trap.h"

struct VhfiSwitch {
    VhfiCrossbar crossbar;
    VhfiCable *cables[VHFI_SWITCH_MAX_PORTS + 1];
    uint32_t link_changes_seen[VHFI_SWITCH_MAX_PORTS + 1];
};

#define FOR_EACH_PORT(sw, port) \
    for (unsigned port = 1; port <= (sw)->crossbar.state.num_ports; port++)

const VhfiSwitchState *vhfi_switch_state(const VhfiSwitch *sw)
{
    return &sw->crossbar.state;
}

/* Returns whether the link has changed. */
static bool service_cable(VhfiSwitch *sw, unsigned port, int64_t now)
{
    VhfiCable *cable = sw->cables[port];
    uint32_t changes;

    vhfi_cable_set_plugged(cable, !sw->crossbar.state.ports[port].disabled);
    vhfi_cable_service(cable, now);
    changes = vhfi_cable_link_changes(cable);
    if (changes == sw->link_changes_seen[port]) {
        return false;
    }
    sw->link_changes_seen[port] = changes;
    vhfi_crossbar_set_link(&sw->crossbar, port, changes & 1);
    if (sw->crossbar.capture) {
        vhfi_capture_repair(sw->crossbar.capture);
    }
    return true;
}

static bool step(VhfiSwitch *sw, int64_t now)
{
    bool moved = false;

    FOR_EACH_PORT(sw, port) {
        moved |= service_cable(sw, port, now);
    }
    moved |= vhfi_crossbar_step(&sw->crossbar, now);
    /*
     * Flush the capture first, so that no reply is recorded before its request.
     */
    if (sw->crossbar.capture) {
        vhfi_capture_flush(sw->crossbar.capture);
    }
    FOR_EACH_PORT(sw, port) {
        vhfi_cable_publish(sw->cables[port]);
    }
    return moved;
}

static void want_wake_ups(VhfiSwitch *sw, bool wanted)
{
    FOR_EACH_PORT(sw, port) {
        VhfiRing *tx = &sw->crossbar.outputs[port].output.ring;

        vhfi_ring_set_sleeping(&sw->crossbar.inputs[port].ring, wanted);
        vhfi_ring_set_sleeping(tx, wanted && !vhfi_ring_peek(tx));
    }
}

static void prepare_wait(VhfiSwitch *sw, int64_t now, VhfiWait *wait)
{
    vhfi_wait_init(wait);
    vhfi_wait_until(wait, vhfi_trap_due(&sw->crossbar.state));
    FOR_EACH_PORT(sw, port) {
        int64_t stalls_at = sw->crossbar.outputs[port].output.stalls_at;

        vhfi_cable_prepare_wait(sw->cables[port], wait);
        if (stalls_at > now) {
            vhfi_wait_until(wait, stalls_at);
        }
    }
}

bool vhfi_switch_work(VhfiSwitch *sw, int64_t now, VhfiWait *wait)
{
    if (step(sw, now)) {
        return true;
    }
    /* A peer may have moved just before it could see the request. */
    want_wake_ups(sw, true);
    if (step(sw, now)) {
        want_wake_ups(sw, false);
        return true;
    }
    prepare_wait(sw, now, wait);
    return false;
}

void vhfi_switch_finish_wait(VhfiSwitch *sw, const VhfiWait *wait)
{
    want_wake_ups(sw, false);
    FOR_EACH_PORT(sw, port) {
        vhfi_cable_finish_wait(sw->cables[port], wait);
    }
}

static bool open_all(VhfiSwitch *sw, const VhfiSwitchConfig *config,
                     GError **error)
{
    VhfiCrossbar *crossbar = &sw->crossbar;

    FOR_EACH_PORT(sw, port) {
        g_autofree char *path = g_strdup_printf("%s/port%u.sock",
                                                config->directory, port);

        sw->cables[port] = vhfi_cable_new(path, true,
                                          &crossbar->outputs[port].output.ring,
                                          &crossbar->inputs[port].ring, error);
        if (!sw->cables[port]) {
            return false;
        }
    }
    if (config->capture) {
        crossbar->capture = vhfi_capture_open(config->capture, config->snaplen,
                                              error);
        return crossbar->capture;
    }
    return true;
}

VhfiSwitch *vhfi_switch_new(const VhfiSwitchConfig *config, GError **error)
{
    VhfiSwitch *sw = g_new0(VhfiSwitch, 1);

    g_assert(config->num_ports <= VHFI_SWITCH_MAX_PORTS);
    vhfi_crossbar_init(&sw->crossbar, config->num_ports);
    if (!open_all(sw, config, error)) {
        g_clear_pointer(&sw, vhfi_switch_free);
    }
    return sw;
}

void vhfi_switch_free(VhfiSwitch *sw)
{
    FOR_EACH_PORT(sw, port) {
        g_clear_pointer(&sw->cables[port], vhfi_cable_free);
    }
    g_clear_pointer(&sw->crossbar.capture, vhfi_capture_close);
    g_free(sw);
}
