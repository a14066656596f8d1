/* SPDX-License-Identifier: GPL-2.0-only */
/* vhfi-vfio-user: the command line and the work loop. */
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <vhfi/link.h>
#include "link/error.h"
#include "program/stop_signal.h"
#include "vfio-user/function.h"
#include "vfio-user/requests.h"

#define EXIT_USAGE 2

static VhfiPortConfig config;
static int lid = 1;
static char *guid_text;
static uint64_t guid;
static gboolean listens;
static gboolean capture_rx;
static int snaplen;
static gint64 link_rate;
static char *control_path;

/* All but the last are the built-in device's properties. */
static const GOptionEntry options[] = {
    { "lid", 0, 0, G_OPTION_ARG_INT, &lid,
      "The port's LID after a reset (default 1)", "N" },
    { "guid", 0, 0, G_OPTION_ARG_STRING, &guid_text,
      "Its GUID (default: from the LID)", "0xN" },
    { "cable", 0, 0, G_OPTION_ARG_FILENAME, &config.cable,
      "The cable's socket (default: loopback only)", "SOCKET" },
    { "listen", 0, 0, G_OPTION_ARG_NONE, &listens,
      "Be the cable's listening end", NULL },
    { "fault", 0, 0, G_OPTION_ARG_FILENAME, &config.faults,
      "Start with these fault rules", "RULE;..." },
    { "capture", 0, 0, G_OPTION_ARG_FILENAME, &config.capture,
      "Append the packets that it sends to a pcap file", "FILE" },
    { "capture-rx", 0, 0, G_OPTION_ARG_NONE, &capture_rx,
      "And those that arrive by the cable", NULL },
    { "snaplen", 0, 0, G_OPTION_ARG_INT, &snaplen,
      "Capture N bytes of each packet", "N" },
    { "link-rate", 0, 0, G_OPTION_ARG_INT64, &link_rate,
      "Send at most N bits a second", "N" },
    { "control", 0, 0, G_OPTION_ARG_FILENAME, &control_path,
      "Offer the other properties on SOCKET", "SOCKET" },
    { 0 }
};

static void run(VhfiFunction *function, VhfiControl *control)
{
    VhfiWait wait;

    g_print("ready\n");
    while (!vhfi_stop_signal_has_come()) {
        if (control) {
            vhfi_control_service(control, g_get_monotonic_time());
        }
        if (vhfi_function_work(function, &wait)) {
            continue;
        }
        if (control) {
            vhfi_control_prepare_wait(control, &wait);
        }
        vhfi_wait_for_fd(&wait, vhfi_stop_signal_fd());
        vhfi_wait_sleep(&wait);
        vhfi_function_finish_wait(function, &wait);
        if (control) {
            vhfi_control_finish_wait(control, &wait);
        }
    }
}

static bool serve(const char *path, GError **error)
{
    VhfiPort *port = vhfi_port_new(&config, error);
    VhfiFunction *function = NULL;
    VhfiControl *control = NULL;

    /* Whoever connects gets the adapter, so the socket is its owner's alone. */
    umask(S_IRWXG | S_IRWXO);
    if (port) {
        function = vhfi_function_new(path, port, lid, guid, error);
    }
    if (function && control_path) {
        control = vhfi_control_new(control_path, vhfi_port_answer, port, error);
    }
    if (!*error) {
        run(function, control);
    }
    g_clear_pointer(&control, vhfi_control_free);
    g_clear_pointer(&function, vhfi_function_free);
    g_clear_pointer(&port, vhfi_port_free);
    return !*error;
}

static const char *find_bad_value(void)
{
    char *end = NULL;

    guid = guid_text ? g_ascii_strtoull(g_strstrip(guid_text), &end, 0) : 0;
    if (end && (*end || end == guid_text || guid == UINT64_MAX)) {
        return "--guid is a number of 64 bits, such as 0x2c90300001";
    }
    guid = guid ? guid : VHFI_GUID_BASE + lid;
    if (lid < 0 || lid >= VHFI_LID_MULTICAST_BASE) {
        return "--lid is a unicast LID, below 49152";
    }
    if (snaplen < 0 || link_rate < 0) {
        return "--snaplen and --link-rate cannot be negative";
    }
    return listens && !config.cable ? "--listen needs a cable" : NULL;
}

static bool parse(int *argc, char ***argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new("SOCKET");
    const char *problem;

    g_option_context_set_summary(context, "Serves a vhfi adapter to the "
        "vfio-user client, such as QEMU, that connects to SOCKET.");
    g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, argc, argv, error)) {
        return false;
    }
    problem = *argc != 2 ? "give one socket for QEMU to connect to"
                         : find_bad_value();
    if (problem) {
        vhfi_set_error(error, "%s", problem);
        return false;
    }
    config.listen = listens;
    config.capture_rx = capture_rx;
    config.snaplen = snaplen;
    config.link_rate = link_rate;
    return true;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    int status = EXIT_SUCCESS;

    setlocale(LC_CTYPE, "");
    signal(SIGPIPE, SIG_IGN);
    if (!parse(&argc, &argv, &error)) {
        status = EXIT_USAGE;
    } else if (!vhfi_stop_signal_catch(&error) || !serve(argv[1], &error)) {
        status = EXIT_FAILURE;
    }
    if (error) {
        g_printerr("vhfi-vfio-user: %s\n", error->message);
    }
    return status;
}
