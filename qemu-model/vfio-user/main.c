/* SPDX-License-Identifier: GPL-2.0-only */
/* vhfi-vfio-user: the command line and the work loop. */
#include <signal.h>
#include <sys/stat.h>
#include <vhfi/link.h>
#include "link/error.h"
#include "link/fault.h"
#include "link/output.h"
#include "program/program.h"
#include "program/stop_signal.h"
#include "vfio-user/function.h"
#include "vfio-user/requests.h"

static VhfiPortConfig config;
static int lid = 1;
static char *guid_text;
static uint64_t guid;
static gboolean listens;
static gboolean capture_rx;
static int snaplen;
static gint64 link_rate;
static char *control_path;
static gboolean dry_run;

/* All but the last two are the built-in device's properties. */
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
    { "dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run,
      "Only check the options and the fault rules", NULL },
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

static bool check_rules(GError **error)
{
    g_autofree VhfiFaults *faults = g_new0(VhfiFaults, 1);
    bool ok = !config.faults || !*config.faults ||
              vhfi_faults_add(faults, config.faults, error);

    vhfi_faults_clear(faults);
    return ok;
}

static bool serve(const char *path, GError **error)
{
    VhfiFunction *function = NULL;
    VhfiControl *control = NULL;
    VhfiPort *port;

    if (dry_run) {
        return vhfi_link_rate_check(link_rate, error) && check_rules(error);
    }
    port = vhfi_port_new(&config, error);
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

static bool check(const char *path, GError **error)
{
    const char *problem = path ? find_bad_value()
                               : "give one socket for QEMU to connect to";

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
    signal(SIGPIPE, SIG_IGN);
    return vhfi_program_main(&(VhfiProgram) {
        .name = "vhfi-vfio-user",
        .summary = "Serves a vhfi adapter to the vfio-user client, "
                   "such as QEMU, that connects to SOCKET.",
        .operand = "SOCKET",
        .options = options,
        .check = check,
        .serve = serve,
    }, argc, argv);
}
