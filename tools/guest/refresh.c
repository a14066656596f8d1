// SPDX-License-Identifier: GPL-2.0-only
/*
 * As boot.sh mounts it, 9p forgets a file and its pages once nothing uses it.
 * Two things keep a file in use after the host has changed it: the overlay's
 * cache of names, and a process that has the file mapped.
 */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "refresh.h"
#include "root.h"

#define COPIES	"/run/vhfi-copies"

struct mapped {
	struct mapped *next;
	unsigned long inode;
	char *name;
	char directory[];
};

/* A remount drops the unused names of that one file system. */
void refresh_root(void)
{
	if (mount(NULL, ROOT, NULL, MS_REMOUNT | MS_NOATIME, NULL))
		warn("cannot refresh the host's files");
}

static bool is_below(const char *path, const char *directory)
{
	return !strncmp(path, directory, strlen(directory)) && path[strlen(directory)] == '/';
}

static bool is_from_host(const char *path)
{
	return is_below(path, "/share") || (is_below(path, ROOT) && !is_below(path, ROOT "/dev") &&
		!is_below(path, ROOT "/sys") && !is_below(path, ROOT "/run"));
}

/* The node's own copy of a file has another inode, and the host cannot change it. */
static bool is_in_scratch_layer(const char *path)
{
	char upper[sizeof(ROOT_SCRATCH) + PATH_MAX];

	if (!is_below(path, ROOT))
		return false;
	snprintf(upper, sizeof(upper), ROOT_SCRATCH "%s", path + strlen(ROOT));
	return !access(upper, F_OK);
}

static void add_mappings(struct mapped **list, pid_t pid)
{
	char line[PATH_MAX + 128];
	unsigned long last = 0;
	FILE *maps;

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);
	maps = fopen(line, "re");
	if (!maps)
		return;
	while (fgets(line, sizeof(line), maps)) {
		char *path = strchr(line, '/');
		struct mapped *file;
		unsigned long inode;

		if (!path || !is_from_host(path) ||
		    sscanf(line, "%*s %*s %*s %*s %lu", &inode) != 1 || inode == last)
			continue;
		file = malloc(sizeof(*file) + strlen(path));
		if (!file)
			break;
		*file = (struct mapped){ .next = *list, .inode = inode };
		*(char *)mempcpy(file->directory, path, strcspn(path, "\n")) = 0;
		file->name = strrchr(file->directory, '/');
		*file->name++ = 0;
		*list = file;
		last = inode;
	}
	fclose(maps);
}

static struct mapped *find_mapped(void)
{
	struct mapped *list = NULL;
	DIR *proc = opendir("/proc");
	struct dirent *entry;

	if (!proc)
		return NULL;
	while ((entry = readdir(proc))) {
		pid_t pid = atoi(entry->d_name);

		/* The agent and the kernel's threads are in no command's session. */
		if (pid && pid != getpid() && getsid(pid) > 1)
			add_mappings(&list, pid);
	}
	closedir(proc);
	return list;
}

/* The copies are in a mount namespace of this command's own, and so end with it. */
static int make_room_for_copies(void)
{
	static bool made;

	if (!made) {
		mkdir(COPIES, 0700);
		made = !unshare(CLONE_NEWNS) && !mount("tmpfs", COPIES, "tmpfs", 0, NULL);
	}
	return made ? 0 : -1;
}

/* read() passes the page cache by, so it gets the new contents even from the old inode. */
static int copy_contents(int to, const char *path)
{
	int from = open(path, O_RDONLY);
	static char data[256 << 10];
	ssize_t got;

	if (from < 0)
		return -1;
	do {
		got = read(from, data, sizeof(data));
	} while (got > 0 && write(to, data, got) == got);
	close(from);
	return got ? -1 : 0;
}

static void cover_with_copy(const struct mapped *file)
{
	char path[PATH_MAX], copy[] = COPIES "/XXXXXX";
	int fd;

	snprintf(path, sizeof(path), "%s/%s", file->directory, file->name);
	if (is_in_scratch_layer(path))
		return;
	fd = make_room_for_copies() ?: mkstemp(copy);
	if (fd < 0 || copy_contents(fd, path) || fchmod(fd, access(path, X_OK) ? 0644 : 0755) ||
	    close(fd) || mount(copy, path, NULL, MS_BIND, NULL) ||
	    mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL))
		warn("%s is in use, and cannot be shown as the host has it now", path);
}

/* Inode numbers come from readdir(), since stat() would give the old inode the new size. */
static void check_directory(struct mapped *first)
{
	DIR *directory = opendir(first->directory);
	struct mapped *here = NULL, **link = &first->next;
	struct dirent *entry;

	/* Take the directory's other files off the list. */
	while (*link) {
		struct mapped *file = *link;

		if (strcmp(file->directory, first->directory)) {
			link = &file->next;
			continue;
		}
		*link = file->next;
		file->next = here;
		here = file;
	}
	if (!directory)
		return;
	while ((entry = readdir(directory))) {
		struct mapped *file = first;

		while (file && (file->inode == entry->d_ino || strcmp(file->name, entry->d_name)))
			file = file == first ? here : file->next;
		if (file)
			cover_with_copy(file);
	}
	closedir(directory);
}

/*
 * While a file is mapped its name leads to the old inode, even if the host has
 * put another file there. Using the name would fill that inode's missing pages
 * from the new file, and spoil both. So the caller, which is about to exec,
 * gets a read-only copy of the new file at that name.
 */
void refresh_mapped(void)
{
	for (struct mapped *file = find_mapped(); file; file = file->next)
		check_directory(file);
}
