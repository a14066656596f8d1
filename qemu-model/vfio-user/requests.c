/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading and writing properties as text.  A boolean is "true" or "false". */
#include <string.h>
#include "link/error.h"
#include "link/properties.h"
#include "vfio-user/requests.h"

static bool get(VhfiPort *port, const VhfiProperty *property, GString *reply,
                GError **error)
{
    if (property->get_text) {
        g_autofree char *text = property->get_text(port);

        g_string_append(reply, text);
    } else if (property->get_bool) {
        g_string_append(reply, property->get_bool(port) ? "true" : "false");
    } else {
        vhfi_set_error(error, "%s cannot be read", property->name);
        return false;
    }
    return true;
}

static bool set(VhfiPort *port, const VhfiProperty *property, const char *value,
                GError **error)
{
    bool is_true = !g_ascii_strcasecmp(value, "true");

    if (property->set_text) {
        return property->set_text(port, value, error);
    }
    if (!property->set_bool) {
        vhfi_set_error(error, "%s cannot be written", property->name);
        return false;
    }
    if (!is_true && g_ascii_strcasecmp(value, "false")) {
        vhfi_set_error(error, "%s is true or false", property->name);
        return false;
    }
    return property->set_bool(port, is_true, error);
}

bool vhfi_port_answer(void *opaque, const char *request, GString *reply,
                      GError **error)
{
    g_auto(GStrv) words = g_strsplit(request, " ", 3);
    unsigned count = g_strv_length(words);

    for (const VhfiProperty *it = vhfi_port_properties; count >= 2 && it->name;
         it++) {
        if (strcmp(words[1], it->name)) {
            continue;
        }
        if (!strcmp(words[0], "get") && count == 2) {
            return get(opaque, it, reply, error);
        }
        if (!strcmp(words[0], "set")) {
            return set(opaque, it, count == 3 ? g_strchug(words[2]) : "",
                       error);
        }
    }
    vhfi_set_error(error, "a request is 'get NAME' or 'set NAME VALUE', with "
                   "the name of a property");
    return false;
}
