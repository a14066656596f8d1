/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Ending a client's connection.  A socket that is closed with messages unread
 * resets the connection, and QEMU 11.1 aborts on that.
 */
#ifndef VHFI_VFIO_USER_HANGUP_H
#define VHFI_VFIO_USER_HANGUP_H

/* Discards what @client has sent, and closes it. */
void vhfi_hangup(int client);

/*
 * Forks a child that hangs up on @client once the returned descriptor is
 * closed, even by the death of this process.  Returns -1 with errno on failure.
 */
int vhfi_hangup_prepare(int client);

#endif
