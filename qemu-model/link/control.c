/* SPDX-License-Identifier: GPL-2.0-only */
/* Taking a request, and answering with "ok" or "error" and more lines. */
#include <errno.h>
#include <unistd.h>
#include "link/control.h"
#include "link/socket.h"

/* A client that says nothing holds the others up for this long. */
#define PATIENCE_US     (5 * G_TIME_SPAN_SECOND)

struct VhfiControl {
    VhfiControlHandler *handler;
    void *opaque;
    struct sockaddr_un address;
    int listener;
    int client;
    int64_t service_at;
    int64_t client_deadline;
    /* The connection is still pending, so poll() would return at once. */
    bool accept_failed;
};

VhfiControl *vhfi_control_new(const char *path, VhfiControlHandler *handler,
                              void *opaque, GError **error)
{
    g_autofree VhfiControl *control = g_new0(VhfiControl, 1);

    control->handler = handler;
    control->opaque = opaque;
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

static void answer(VhfiControl *control, size_t length)
{
    g_autofree char *request = g_malloc0(length + 1);
    g_autoptr(GString) reply = g_string_new("ok\n");
    g_autoptr(GError) error = NULL;

    recv(control->client, request, length, 0);
    if (!control->handler(control->opaque, g_strstrip(request), reply,
                          &error)) {
        g_string_printf(reply, "error\n%s\n", error->message);
    }
    /* If this fails, the hang-up tells the client. */
    send(control->client, reply->str, reply->len, MSG_NOSIGNAL);
}

bool vhfi_control_service(VhfiControl *control, int64_t now)
{
    ssize_t length;

    if (now < control->service_at) {
        return false;
    }
    control->service_at = now + VHFI_BUSY_CHECK_US;
    if (control->client < 0) {
        control->client = accept4(control->listener, NULL, NULL,
                                  VHFI_SOCKET_FLAGS);
        control->accept_failed = control->client < 0 && errno != EAGAIN;
        control->client_deadline = now + PATIENCE_US;
    }
    if (control->client < 0) {
        return false;
    }
    length = recv(control->client, NULL, 0, MSG_PEEK | MSG_TRUNC);
    if (length < 0 && errno == EAGAIN && now < control->client_deadline) {
        return false;
    }
    if (length > 0) {
        answer(control, length);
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
