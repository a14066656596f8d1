// SPDX-License-Identifier: GPL-2.0-only
/* reboot and poweroff, for guests that have no service manager. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/reboot.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const char *name = program_invocation_short_name;
	bool force = argc == 2 && (!strcmp(argv[1], "-f") || !strcmp(argv[1], "--force"));
	int command = strcmp(name, "poweroff") ? RB_AUTOBOOT : RB_POWER_OFF;
	int root = open("/", O_RDONLY);

	if (argc > 1 && !force)
		errx(2, "usage: %s [-f]", name);
	/* -f skips sync(), which waits for ever if an NFS server has gone. */
	if (!force)
		sync();
	/* The root file system has no journal, so freeze it to leave it consistent. */
	if (root < 0 || ioctl(root, FIFREEZE, 0))
		err(1, "freeze /");
	reboot(command);
	warn("refused");
	ioctl(root, FITHAW, 0);
	return 1;
}
