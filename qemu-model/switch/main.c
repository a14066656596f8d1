/* SPDX-License-Identifier: GPL-2.0-only */
/* vhfi-switch: the command line and the two threads. */
#include "link/error.h"
#include "program/program.h"
#include "program/stop_signal.h"
#include "switch/ethernet.h"
#include "switch/switch.h"
#include "switch/wiring.h"

static int num_ports = VHFI_SWITCH_PORTS;
static char *wiring_path;
static gint64 link_rate;
static int snaplen;
static char *capture;
static char *ethernet_path;

static const GOptionEntry options[] = {
    { "ports", 0, 0, G_OPTION_ARG_INT, &num_ports,
      "Have N ports (default " G_STRINGIFY(VHFI_SWITCH_PORTS) ")", "N" },
    { "wiring", 0, 0, G_OPTION_ARG_FILENAME, &wiring_path,
      "Hold the switches and cables in FILE, and not one switch", "FILE" },
    { "link-rate", 0, 0, G_OPTION_ARG_INT64, &link_rate,
      "Send at most N bits a second on each port", "N" },
    { "ethernet", 0, 0, G_OPTION_ARG_FILENAME, &ethernet_path,
      "Also join the QEMU stream netdevs that connect to SOCKET", "SOCKET" },
    { "capture", 0, 0, G_OPTION_ARG_FILENAME, &capture,
      "Append the switch's own packets to a pcap file", "FILE" },
    { "snaplen", 0, 0, G_OPTION_ARG_INT, &snaplen,
      "Capture N bytes of each packet", "N" },
    { 0 }
};

static void *run_ethernet(void *ethernet)
{
    while (!vhfi_stop_signal_has_come()) {
        vhfi_ethernet_serve(ethernet, vhfi_stop_signal_fd(), -1);
    }
    vhfi_ethernet_free(ethernet);
    return NULL;
}

static void run_switch(VhfiSwitch *sw)
{
    VhfiWait wait;

    while (!vhfi_stop_signal_has_come()) {
        if (!vhfi_switch_work(sw, g_get_monotonic_time(), &wait)) {
            vhfi_wait_for_fd(&wait, vhfi_stop_signal_fd());
            vhfi_wait_sleep(&wait);
            vhfi_switch_finish_wait(sw, &wait);
        }
    }
}

static bool run(VhfiSwitch *sw, GError **error)
{
    GThread *thread = NULL;

    if (ethernet_path) {
        VhfiEthernet *ethernet = vhfi_ethernet_new(ethernet_path, error);

        if (!ethernet) {
            return false;
        }
        thread = g_thread_new("ethernet", run_ethernet, ethernet);
    }
    g_print("ready\n");
    run_switch(sw);
    if (thread) {
        g_thread_join(thread);
    }
    return true;
}

static bool serve(const char *directory, GError **error)
{
    g_autofree char *wiring = NULL;
    VhfiSwitch *sw;
    bool ok;

    if (!wiring_path) {
        wiring = vhfi_wiring_of_one_switch(num_ports);
    } else if (!g_file_get_contents(wiring_path, &wiring, NULL, error)) {
        return false;
    }
    sw = vhfi_switch_new(&(VhfiSwitchConfig) {
        directory, wiring, link_rate, capture, snaplen
    }, error);
    ok = sw && run(sw, error);
    g_clear_pointer(&sw, vhfi_switch_free);
    return ok;
}

static bool check(const char *directory, GError **error)
{
    if (!directory || !*directory) {
        vhfi_set_error(error, "give one directory for the ports' sockets");
        return false;
    }
    if (num_ports < 1 || num_ports > VHFI_SWITCH_PORTS) {
        vhfi_set_error(error, "a switch has 1 to %u ports",
                       VHFI_SWITCH_PORTS);
        return false;
    }
    if (snaplen < 0 || link_rate < 0) {
        vhfi_set_error(error, "--%s cannot be negative",
                       snaplen < 0 ? "snaplen" : "link-rate");
        return false;
    }
    return vhfi_link_rate_check(link_rate, error);
}

int main(int argc, char **argv)
{
    return vhfi_program_main(&(VhfiProgram) {
        .name = "vhfi-switch",
        .summary = "An InfiniBand switch for vhfi devices.  "
                   "Port N listens on DIRECTORY/portN.sock.",
        .operand = "DIRECTORY",
        .options = options,
        .check = check,
        .serve = serve,
    }, argc, argv);
}
