/* SPDX-License-Identifier: GPL-2.0-only */
/* One client at a time sends one message, and gets one back. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include "link/socket.h"
#include "switch/control.h"

/* A thread too busy to sleep looks at the socket this often. */
#define BUSY_CHECK_US   (10 * G_TIME_SPAN_MILLISECOND)
/* A client that says nothing holds the others up for this long. */
#define PATIENCE_US     (5 * G_TIME_SPAN_SECOND)
#define MAX_REQUEST     64

struct VhfiControl {
    VhfiFabric *fabric;
    struct sockaddr_un address;
    int listener;
    int client;
    int64_t service_at;
    int64_t client_deadline;
    /* The connection is still pending, so poll() would return at once. */
    bool accept_failed;
};

VhfiControl *vhfi_control_new(const char *path, VhfiFabric *fabric,
                              GError **error)
{
    g_autofree VhfiControl *control = g_new0(VhfiControl, 1);

    control->fabric = fabric;
    control->client = -1;
    if (!vhfi_socket_address(&control->address, path, error)) {
        return NULL;
    }
    control->listener = vhfi_socket_listen(&control->address, SOCK_SEQPACKET,
                                           error);
    return control->listener < 0 ? NULL : g_steal_pointer(&control);
}

static void hang_up(VhfiControl *control)
{
    if (control->client >= 0) {
        close(control->client);
        control->client = -1;
    }
}

void vhfi_control_free(VhfiControl *control)
{
    hang_up(control);
    unlink(control->address.sun_path);
    close(control->listener);
    g_free(control);
}

static void list_pulled(const VhfiFabric *fabric, GString *reply)
{
    VHFI_FOR_EACH_NODE(fabric, node) {
        VHFI_FOR_EACH_PORT(node, port) {
            if (node->ends[port].pulled) {
                g_string_append_printf(reply, "%" PRIx64 " %u\n",
                                       node->crossbar.state.id.guid, port);
            }
        }
    }
}

static bool move_cable(VhfiFabric *fabric, const char *request)
{
    char verb[sizeof("pull")];
    VhfiPortId port;
    VhfiNode *node;

    if (sscanf(request, "%4s %" SCNx64 " %u", verb, &port.guid,
               &port.number) != 3 ||
        (strcmp(verb, "pull") && strcmp(verb, "plug"))) {
        return false;
    }
    node = vhfi_fabric_find(fabric, port);
    if (!node || !node->ends[port.number].peer) {
        return false;
    }
    vhfi_node_set_pulled(node, port.number, !strcmp(verb, "pull"));
    return true;
}

static void answer(VhfiControl *control, const char *request)
{
    g_autoptr(GString) reply = g_string_new("ok\n");
    VhfiFabric *fabric = control->fabric;

    if (!strcmp(request, "record")) {
        g_autofree char *text = vhfi_record_format(&fabric->record);

        g_string_append(reply, text);
    } else if (!strcmp(request, "record-clear")) {
        vhfi_record_clear(&fabric->record);
    } else if (!strcmp(request, "pulled")) {
        list_pulled(fabric, reply);
    } else if (!move_cable(fabric, request)) {
        g_string_assign(reply, "error\nno such request, or no such cable\n");
    }
    /* If this fails, the hang-up tells the client. */
    send(control->client, reply->str, reply->len, MSG_NOSIGNAL);
}

bool vhfi_control_service(VhfiControl *control, int64_t now)
{
    char request[MAX_REQUEST + 1] = { 0 };
    ssize_t length;

    if (now < control->service_at) {
        return false;
    }
    control->service_at = now + BUSY_CHECK_US;
    if (control->client < 0) {
        control->client = accept4(control->listener, NULL, NULL,
                                  VHFI_SOCKET_FLAGS);
        control->accept_failed = control->client < 0 && errno != EAGAIN;
        control->client_deadline = now + PATIENCE_US;
    }
    if (control->client < 0) {
        return false;
    }
    length = recv(control->client, request, MAX_REQUEST, 0);
    if (length < 0 && errno == EAGAIN && now < control->client_deadline) {
        return false;
    }
    if (length > 0) {
        answer(control, g_strstrip(request));
    }
    hang_up(control);
    return length > 0;
}

void vhfi_control_prepare_wait(const VhfiControl *control, VhfiWait *wait)
{
    if (control->client >= 0) {
        vhfi_wait_for_fd(wait, control->client);
        vhfi_wait_until(wait, MAX(control->client_deadline,
                                  control->service_at));
    } else if (control->accept_failed) {
        vhfi_wait_until(wait, control->service_at);
    } else {
        vhfi_wait_for_fd(wait, control->listener);
    }
}

void vhfi_control_finish_wait(VhfiControl *control, const VhfiWait *wait)
{
    if (vhfi_wait_saw(wait, control->client) ||
        vhfi_wait_saw(wait, control->listener)) {
        control->service_at = 0;
    }
}
