/* SPDX-License-Identifier: GPL-2.0-only */
/* The name of each control of a port. */
#include "link/properties.h"

static char *list_faults(VhfiPort *port)
{
    return vhfi_port_list_faults(port);
}

static char *list_counters(VhfiPort *port)
{
    return vhfi_counters_format(vhfi_port_counters(port));
}

static char *list_record(VhfiPort *port)
{
    return vhfi_record_format(vhfi_port_record(port));
}

static char *list_opcodes(VhfiPort *port)
{
    return vhfi_port_list_opcodes(port);
}

static char *capture_error(VhfiPort *port)
{
    return g_strdup(vhfi_port_capture_error(port));
}

static bool clear_faults(VhfiPort *port, bool now, G_GNUC_UNUSED GError **error)
{
    if (now) {
        vhfi_port_clear_faults(port);
    }
    return true;
}

static bool release_held(VhfiPort *port, bool now, G_GNUC_UNUSED GError **error)
{
    if (now) {
        vhfi_port_release_held(port);
    }
    return true;
}

static bool clear_record(VhfiPort *port, bool now, G_GNUC_UNUSED GError **error)
{
    if (now) {
        vhfi_record_clear(vhfi_port_record(port));
    }
    return true;
}

const VhfiProperty vhfi_port_properties[] = {
    { "fault-add", .set_text = vhfi_port_add_faults },
    { "fault-remove", .set_text = vhfi_port_remove_fault },
    { "fault-list", .get_text = list_faults },
    { "fault-clear", .set_bool = clear_faults },
    { "fault-release", .set_bool = release_held },
    { "plugged", .get_bool = vhfi_port_is_plugged,
      .set_bool = vhfi_port_set_plugged },
    { "inject", .set_text = vhfi_port_inject },
    { "counters", .get_text = list_counters },
    { "record", .get_text = list_record },
    { "record-clear", .set_bool = clear_record },
    { "opcode-stats", .get_text = list_opcodes },
    { "capture-error", .get_text = capture_error },
    { 0 }
};
