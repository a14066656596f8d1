/* SPDX-License-Identifier: GPL-2.0-only */
/* An Ethernet switch for QEMU's stream netdev, on one Unix socket. */
#ifndef VHFI_SWITCH_ETHERNET_H
#define VHFI_SWITCH_ETHERNET_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define VHFI_ETHERNET_STATIONS  64
#define VHFI_ETHERNET_MAX_FRAME 65536
/* The bytes that may wait for one station.  Further frames are lost. */
#define VHFI_ETHERNET_BACKLOG   (2 << 20)

typedef struct VhfiEthernet VhfiEthernet;

VhfiEthernet *vhfi_ethernet_new(const char *path, GError **error);
void vhfi_ethernet_free(VhfiEthernet *ethernet);
/* Serves what is ready, after waiting as poll() does, or for @stop_fd. */
void vhfi_ethernet_serve(VhfiEthernet *ethernet, int stop_fd, int timeout_ms);

#endif
