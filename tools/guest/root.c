// SPDX-License-Identifier: GPL-2.0-only
/*
 * vhfi-root: once ROOT is mounted, give it the parts that must be the guest's.
 * It works from inside, so that the host's absolute links resolve there. What
 * it changes lands in the scratch layer, and is found again after a reboot.
 *
 * Under any other name it leaves ROOT, and runs the disk's program of that name.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "root.h"

#define DISK		"/proc/1/root"
#define SELF		DISK "/usr/sbin/vhfi-root"
/* The host's own would obey its modprobe.d, or look for its service manager. */
#define REPLACED	"{modprobe,reboot,poweroff}"
#define LINKED		"{" REPLACED ",lsmod,rmmod,vhfi-opensm,vhfi-ipoib,ib_*_bw,ib_*_lat}"

static void make_directory(const char *path, mode_t mode)
{
	if (mkdir(path, mode) && errno != EEXIST)
		err(1, "%s", path);
}

/* The source is relative to the working directory, which stays the disk's root. */
static void bind_at(const char *target, const char *source, unsigned long flags)
{
	/* This removes a link or a file, and fails on a directory. */
	unlink(target);
	make_directory(target, 0755);
	if (mount(source, target, NULL, MS_BIND | flags, NULL))
		err(1, "mount %s", target);
}

static void bind_modules(void)
{
	struct utsname kernel;
	char path[PATH_MAX];

	uname(&kernel);
	snprintf(path, sizeof(path), "/lib/modules/%s", kernel.release);
	make_directory("/lib", 0755);
	make_directory("/lib/modules", 0755);
	bind_at(path, path + 1, 0);
}

/* The host's file may be a link to nowhere, so it is replaced and not written to. */
static void copy_from_disk(const char *path)
{
	int from = open(path + 1, O_RDONLY), to;
	char data[4096];
	ssize_t got;

	unlink(path);
	to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
	if (from < 0 || to < 0)
		err(1, "%s", path);
	while ((got = read(from, data, sizeof(data))))
		if (got < 0 || write(to, data, got) != got)
			err(1, "%s", path);
	close(from);
	close(to);
}

static void link_to_self(const char *path)
{
	unlink(path);
	if (symlink(SELF, path))
		err(1, "%s", path);
}

static void link_programs(void)
{
	char path[PATH_MAX];
	glob_t found;

	make_directory(ROOT_LINKS, 0755);
	if (!glob("usr/{bin,sbin}/" LINKED, GLOB_BRACE, NULL, &found)) {
		for (char **program = found.gl_pathv; *program; program++) {
			snprintf(path, sizeof(path), ROOT_LINKS "/%s", basename(*program));
			link_to_self(path);
		}
		globfree(&found);
	}
	if (!glob("{,/usr}/{bin,sbin}/" REPLACED, GLOB_BRACE, NULL, &found)) {
		for (char **program = found.gl_pathv; *program; program++)
			link_to_self(*program);
		globfree(&found);
	}
}

static void furnish(void)
{
	umask(0);
	if (chdir("/") || chroot(ROOT))
		err(1, ROOT);
	bind_at("/dev", "dev", MS_REC);
	bind_at("/proc", "proc", MS_REC);
	bind_at("/sys", "sys", MS_REC);
	bind_at("/run", "run", 0);
	if (getenv("vhfi_share"))
		bind_at("/share", "share", 0);
	/* An ordinary user cannot read the host's /root, and commands run as root. */
	if (access("/root/.profile", F_OK) && errno == EACCES)
		bind_at("/root", "root", 0);
	make_directory("/root", 0700);
	bind_modules();
	make_directory("/tmp", 01777);
	make_directory("/etc", 0755);
	copy_from_disk("/etc/hostname");
	copy_from_disk("/etc/hosts");
	copy_from_disk("/etc/resolv.conf");
	link_programs();
}

int main(int argc, char **argv)
{
	char *name = program_invocation_short_name;

	if (!strcmp(name, "vhfi-root")) {
		if (argc > 1)
			errx(2, "takes no arguments");
		furnish();
		return 0;
	}
	if (chroot(DISK) || chdir("/root"))
		err(126, DISK);
	setenv("PATH", DISK_PATH, 1);
	setenv("LC_ALL", "C.UTF-8", 1);
	unsetenv("LD_LIBRARY_PATH");
	unsetenv("LD_PRELOAD");
	argv[0] = name;
	execvp(name, argv);
	err(127, "exec");
}
