/* SPDX-License-Identifier: GPL-2.0-only */
/* The work loop: stepping the nodes, serving the operator, and sleeping. */
#include "switch/requests.h"
#include "switch/routes.h"
#include "switch/switch.h"
#include "switch/wiring.h"

struct VhfiSwitch {
    VhfiFabric fabric;
    VhfiControl *control;
    VhfiCapture *capture;
};

VhfiFabric *vhfi_switch_fabric(VhfiSwitch *sw)
{
    return &sw->fabric;
}

static bool step(VhfiSwitch *sw, int64_t now)
{
    bool moved;

    sw->fabric.record.now = now;
    moved = vhfi_control_service(sw->control, now);
    VHFI_FOR_EACH_NODE(&sw->fabric, node) {
        moved |= vhfi_node_step(node, now);
    }
    return moved;
}

static void want_wake_ups(VhfiSwitch *sw, bool wanted)
{
    VHFI_FOR_EACH_NODE(&sw->fabric, node) {
        vhfi_node_want_wake_ups(node, wanted);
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
    vhfi_wait_init(wait);
    vhfi_control_prepare_wait(sw->control, wait);
    VHFI_FOR_EACH_NODE(&sw->fabric, node) {
        vhfi_node_prepare_wait(node, wait);
    }
    return false;
}

void vhfi_switch_finish_wait(VhfiSwitch *sw, const VhfiWait *wait)
{
    vhfi_control_finish_wait(sw->control, wait);
    VHFI_FOR_EACH_NODE(&sw->fabric, node) {
        vhfi_node_finish_wait(node, wait);
    }
}

static bool open_all(VhfiSwitch *sw, const VhfiSwitchConfig *config,
                     GError **error)
{
    g_autofree char *path = g_build_filename(config->directory, "control.sock",
                                             NULL);

    if (!vhfi_wiring_build(&sw->fabric, config->wiring, config->directory,
                           error)) {
        return false;
    }
    vhfi_routes_preset(&sw->fabric);
    if (config->capture) {
        sw->capture = vhfi_capture_open(config->capture, config->snaplen,
                                        error);
        if (!sw->capture) {
            return false;
        }
    }
    VHFI_FOR_EACH_NODE(&sw->fabric, node) {
        node->crossbar.capture = sw->capture;
    }
    sw->control = vhfi_control_new(path, vhfi_fabric_answer, &sw->fabric,
                                   error);
    return sw->control;
}

VhfiSwitch *vhfi_switch_new(const VhfiSwitchConfig *config, GError **error)
{
    VhfiSwitch *sw = g_new0(VhfiSwitch, 1);

    vhfi_fabric_init(&sw->fabric, config->link_rate);
    if (!open_all(sw, config, error)) {
        g_clear_pointer(&sw, vhfi_switch_free);
    }
    return sw;
}

void vhfi_switch_free(VhfiSwitch *sw)
{
    g_clear_pointer(&sw->control, vhfi_control_free);
    vhfi_fabric_destroy(&sw->fabric);
    g_clear_pointer(&sw->capture, vhfi_capture_close);
    g_free(sw);
}
