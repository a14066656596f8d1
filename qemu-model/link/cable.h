/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One end of a cable: the transport under a port.  It offers a ring each way
 * while the link is up.  No call blocks.
 */
#ifndef VHFI_LINK_CABLE_H
#define VHFI_LINK_CABLE_H

#include <glib.h>
#include "link/ring.h"
#include "link/wait.h"

typedef struct VhfiCable VhfiCable;

/* The cable attaches @tx and @rx when the link comes up, and detaches them. */
VhfiCable *vhfi_cable_new(const char *path, bool listen, VhfiRing *tx,
                          VhfiRing *rx, GError **error);
void vhfi_cable_free(VhfiCable *cable);

/* Connects, greets or notices a hang-up.  Cheap when nothing is due. */
void vhfi_cable_service(VhfiCable *cable, int64_t now);
/* Lets the peer see how far both rings have moved. */
void vhfi_cable_publish(VhfiCable *cable);

void vhfi_cable_prepare_wait(VhfiCable *cable, VhfiWait *wait);
void vhfi_cable_finish_wait(VhfiCable *cable, const VhfiWait *wait);

/* Odd while the link is up. */
uint32_t vhfi_cable_link_changes(const VhfiCable *cable);
bool vhfi_cable_is_plugged(const VhfiCable *cable);
void vhfi_cable_set_plugged(VhfiCable *cable, bool plugged);
/* The link needs this end plugged and enabled.  Returns whether it changed. */
bool vhfi_cable_set_enabled(VhfiCable *cable, bool enabled);

#endif
