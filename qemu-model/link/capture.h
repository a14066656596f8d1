/* SPDX-License-Identifier: GPL-2.0-only */
/* A pcap file to which several ports, in several processes, append. */
#ifndef VHFI_LINK_CAPTURE_H
#define VHFI_LINK_CAPTURE_H

#include "link/packet.h"

typedef struct VhfiCapture VhfiCapture;

/* Keeps the first @snaplen bytes of each packet, or all if that is 0. */
VhfiCapture *vhfi_capture_open(const char *path, uint32_t snaplen,
                               GError **error);
void vhfi_capture_close(VhfiCapture *capture);

/* Records reach the file at the next flush. */
void vhfi_capture_add(VhfiCapture *capture, const VhfiPacket *packet);
void vhfi_capture_flush(VhfiCapture *capture);
/* Removes the part of a record that a killed writer may have left. */
void vhfi_capture_repair(VhfiCapture *capture);

/* Why capturing has stopped, or NULL. */
const char *vhfi_capture_error(const VhfiCapture *capture);

#endif
