// SPDX-License-Identifier: GPL-2.0-only
/*
 * The initrd's only program: reach the root disk and hand over to vhfi-boot.
 * If it exits the kernel panics, which fails the boot.
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void load_modules(void)
{
	glob_t found;

	/* A kernel may have them all built in. */
	if (glob("/modules/*.ko", 0, NULL, &found))
		return;
	for (char **path = found.gl_pathv; *path; path++) {
		int fd = open(*path, O_RDONLY);

		if (fd < 0 || syscall(SYS_finit_module, fd, "", 0))
			err(1, "%s", *path);
		close(fd);
	}
	globfree(&found);
}

static void mount_at(const char *target, const char *source, const char *type)
{
	mkdir(target, 0755);
	if (mount(source, target, type, MS_NOATIME, NULL))
		err(1, "mount %s", target);
}

int main(void)
{
	int overlay = open("/overlay.tar", O_RDONLY);

	if (overlay < 0 || dup2(overlay, STDIN_FILENO) < 0)
		err(1, "overlay.tar");
	close(overlay);

	load_modules();
	mount_at("/dev", "devtmpfs", "devtmpfs");
	mount_at("/root", "/dev/vda", "ext4");
	if (chdir("/root") || mount(".", "/", NULL, MS_MOVE, NULL) || chroot("."))
		err(1, "switch to the root disk");

	mount_at("/dev", "devtmpfs", "devtmpfs");
	mount_at("/dev/pts", "devpts", "devpts");
	mount_at("/dev/shm", "tmpfs", "tmpfs");
	mount_at("/run", "tmpfs", "tmpfs");
	mount_at("/proc", "proc", "proc");
	mount_at("/sys", "sysfs", "sysfs");
	mount_at("/sys/kernel/debug", "debugfs", "debugfs");
	mount_at("/sys/kernel/tracing", "tracefs", "tracefs");
	mount_at("/usr/lib/modules", "/dev/vdb", "ext4");

	execl("/bin/sh", "sh", "-c", "/bin/tar -xm && exec /usr/sbin/vhfi-boot </dev/null", NULL);
	err(1, "/bin/sh");
}
