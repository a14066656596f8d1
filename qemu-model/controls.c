/* SPDX-License-Identifier: GPL-2.0-only */
/* The QOM properties that control a running port. */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "link/properties.h"
#include "vhfi.h"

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

static void get_property(Object *obj, Visitor *v, const char *name,
                         void *opaque, Error **errp)
{
    const VhfiProperty *property = opaque;
    VhfiPort *port = lock_port(obj, errp);

    if (!port) {
        return;
    }
    if (property->get_text) {
        g_autofree char *text = property->get_text(port);

        visit_type_str(v, name, &text, errp);
    } else {
        bool value = property->get_bool(port);

        visit_type_bool(v, name, &value, errp);
    }
    vhfi_unlock(VHFI(obj));
}

static void set_property(Object *obj, Visitor *v, const char *name,
                         void *opaque, Error **errp)
{
    const VhfiProperty *property = opaque;
    g_autofree char *text = NULL;
    GError *error = NULL;
    VhfiPort *port;
    bool value = false;

    if (property->set_text ? !visit_type_str(v, name, &text, errp)
                           : !visit_type_bool(v, name, &value, errp)) {
        return;
    }
    port = lock_port(obj, errp);
    if (!port) {
        return;
    }
    if (property->set_text) {
        property->set_text(port, text, &error);
    } else {
        property->set_bool(port, value, &error);
    }
    vhfi_unlock(VHFI(obj));
    vhfi_propagate_error(errp, error);
}

void vhfi_add_controls(ObjectClass *class)
{
    for (const VhfiProperty *it = vhfi_port_properties; it->name; it++) {
        object_class_property_add(class, it->name,
                                  it->set_bool ? "bool" : "string",
                                  it->get_text || it->get_bool ? get_property
                                                               : NULL,
                                  it->set_text || it->set_bool ? set_property
                                                               : NULL,
                                  NULL, (void *)it);
    }
}
