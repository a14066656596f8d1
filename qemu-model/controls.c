/* SPDX-License-Identifier: GPL-2.0-only */
/* The QOM properties that control a running port. */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "vhfi.h"

typedef bool TextControl(VhfiPort *port, const char *text, GError **error);

void vhfi_propagate_error(Error **errp, GError *error)
{
    if (error) {
        error_setg(errp, "%s", error->message);
        g_error_free(error);
    }
}

static VhfiPort *lock_port(Object *obj, Error **errp)
{
    if (!vhfi_lock(VHFI(obj))) {
        error_setg(errp, "this property needs a running device");
        return NULL;
    }
    return VHFI(obj)->port;
}

static void set_text(Object *obj, TextControl *control, const char *text,
                     Error **errp)
{
    VhfiPort *port = lock_port(obj, errp);
    GError *error = NULL;

    if (port) {
        control(port, text, &error);
        vhfi_unlock(VHFI(obj));
        vhfi_propagate_error(errp, error);
    }
}

static char *get_text(Object *obj, char *(*describe)(VhfiPort *port),
                      Error **errp)
{
    VhfiPort *port = lock_port(obj, errp);
    char *text = NULL;

    if (port) {
        text = describe(port);
        vhfi_unlock(VHFI(obj));
    }
    return text;
}

static void trigger(Object *obj, void (*action)(VhfiPort *port), bool value,
                    Error **errp)
{
    VhfiPort *port = value ? lock_port(obj, errp) : NULL;

    if (port) {
        action(port);
        vhfi_unlock(VHFI(obj));
    }
}

static void set_fault_add(Object *obj, const char *rules, Error **errp)
{
    set_text(obj, vhfi_port_add_faults, rules, errp);
}

static void set_fault_remove(Object *obj, const char *rule, Error **errp)
{
    set_text(obj, vhfi_port_remove_fault, rule, errp);
}

static void set_inject(Object *obj, const char *hex, Error **errp)
{
    set_text(obj, vhfi_port_inject, hex, errp);
}

static void set_fault_clear(Object *obj, bool value, Error **errp)
{
    trigger(obj, vhfi_port_clear_faults, value, errp);
}

static void set_fault_release(Object *obj, bool value, Error **errp)
{
    trigger(obj, vhfi_port_release_held, value, errp);
}

static char *describe_faults(VhfiPort *port)
{
    return vhfi_port_list_faults(port);
}

static char *get_fault_list(Object *obj, Error **errp)
{
    return get_text(obj, describe_faults, errp);
}

static char *describe_counters(VhfiPort *port)
{
    return vhfi_counters_format(vhfi_port_counters(port));
}

static char *get_counters(Object *obj, Error **errp)
{
    return get_text(obj, describe_counters, errp);
}

static char *describe_record(VhfiPort *port)
{
    return vhfi_record_format(vhfi_port_record(port));
}

static char *get_record(Object *obj, Error **errp)
{
    return get_text(obj, describe_record, errp);
}

static void clear_record(VhfiPort *port)
{
    vhfi_record_clear(vhfi_port_record(port));
}

static void set_record_clear(Object *obj, bool value, Error **errp)
{
    trigger(obj, clear_record, value, errp);
}

static char *describe_opcodes(VhfiPort *port)
{
    return vhfi_port_list_opcodes(port);
}

static char *get_opcode_stats(Object *obj, Error **errp)
{
    return get_text(obj, describe_opcodes, errp);
}

static char *describe_capture_error(VhfiPort *port)
{
    return g_strdup(vhfi_port_capture_error(port));
}

static char *get_capture_error(Object *obj, Error **errp)
{
    return get_text(obj, describe_capture_error, errp);
}

static bool get_plugged(Object *obj, Error **errp)
{
    VhfiPort *port = lock_port(obj, errp);
    bool plugged = false;

    if (port) {
        plugged = vhfi_port_is_plugged(port);
        vhfi_unlock(VHFI(obj));
    }
    return plugged;
}

static void set_plugged(Object *obj, bool plugged, Error **errp)
{
    VhfiPort *port = lock_port(obj, errp);
    GError *error = NULL;

    if (port) {
        vhfi_port_set_plugged(port, plugged, &error);
        vhfi_unlock(VHFI(obj));
        vhfi_propagate_error(errp, error);
    }
}

void vhfi_add_controls(ObjectClass *class)
{
    object_class_property_add_str(class, "fault-add", NULL, set_fault_add);
    object_class_property_add_str(class, "fault-remove", NULL,
                                  set_fault_remove);
    object_class_property_add_str(class, "fault-list", get_fault_list, NULL);
    object_class_property_add_bool(class, "fault-clear", NULL, set_fault_clear);
    object_class_property_add_bool(class, "fault-release", NULL,
                                   set_fault_release);
    object_class_property_add_bool(class, "plugged", get_plugged, set_plugged);
    object_class_property_add_str(class, "inject", NULL, set_inject);
    object_class_property_add_str(class, "counters", get_counters, NULL);
    object_class_property_add_str(class, "record", get_record, NULL);
    object_class_property_add_bool(class, "record-clear", NULL,
                                   set_record_clear);
    object_class_property_add_str(class, "opcode-stats", get_opcode_stats,
                                  NULL);
    object_class_property_add_str(class, "capture-error", get_capture_error,
                                  NULL);
}
