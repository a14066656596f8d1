// SPDX-License-Identifier: GPL-2.0
/* Reads and writes kernel files and the log, which is far quicker than starting cat. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/klog.h>
#include <unistd.h>

#include "verbs_shell.h"

/* Stands for a newline within a reply */
#define RECORD_SEPARATOR	'\036'

#define SYSLOG_ACTION_READ		2
#define SYSLOG_ACTION_SIZE_UNREAD	9

static char text[1 << 16];

static void print_text(size_t size)
{
	for (char *at = text; (at = memchr(at, '\n', text + size - at));)
		*at = RECORD_SEPARATOR;
	fwrite(text, 1, size, stdout);
}

/* Does not block, so that trace_pipe ends when it is empty. */
static int print_file(int directory, const char *path)
{
	int fd = openat(directory, path, O_RDONLY | O_NONBLOCK);
	ssize_t size;
	int error;

	if (fd < 0)
		return errno;
	putchar(' ');
	while ((size = read(fd, text, sizeof(text))) > 0)
		print_text(size);
	error = size < 0 && errno != EAGAIN ? errno : 0;
	close(fd);
	return error;
}

/* get PATH: TEXT */
int do_get(void)
{
	return print_file(AT_FDCWD, word());
}

/* put PATH WORD */
int do_put(void)
{
	int fd = open(word(), O_WRONLY);
	const char *value = word();
	int error;

	if (fd < 0)
		return errno;
	error = write(fd, value, strlen(value)) < 0 ? errno : 0;
	close(fd);
	return error;
}

/* directory PATH: [NAME TEXT]... */
int do_directory(void)
{
	DIR *directory = opendir(word());
	const struct dirent *entry;
	int error = 0;

	if (!directory)
		return errno;
	while (!error && (entry = readdir(directory))) {
		if (entry->d_type != DT_REG)
			continue;
		printf(" %s", entry->d_name);
		error = print_file(dirfd(directory), entry->d_name);
	}
	closedir(directory);
	return error;
}

/* log: the kernel's messages since the last call by any verbs shell.  dmesg keeps them. */
int do_log(void)
{
	int size;

	putchar(' ');
	while ((size = klogctl(SYSLOG_ACTION_SIZE_UNREAD, NULL, 0)) > 0) {
		size = klogctl(SYSLOG_ACTION_READ, text, sizeof(text));
		if (size < 0)
			break;
		print_text(size);
	}
	return size < 0 ? errno : 0;
}
