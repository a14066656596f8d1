// SPDX-License-Identifier: GPL-2.0-only
/*
 * A program for test_root.py, which changes its filling of SIZE bytes.
 *
 *   (nothing)    describe the filling
 *   wait         the same, once the input ends
 *   read FILE    describe the file, as read() gives it
 *   map FILE     the same, through a mapping
 *   write FILE   fill the file with 'w' through a shared mapping
 *   hold FILE    the same, and describe it again once the input ends
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef SIZE
#define SIZE	4096
#endif

char filling[SIZE] = "filling";

/* Prints each run of equal bytes as its value and length. */
static void describe(const char *data, size_t size)
{
	for (size_t start = 0, end = 0; start < size; start = end) {
		while (end < size && data[end] == data[start])
			end++;
		printf("%d*%zu ", data[start], end - start);
	}
	putchar('\n');
}

static void use_file(const char *how, const char *path)
{
	int holds = !strcmp(how, "hold"), writes = holds || !strcmp(how, "write");
	int fd = open(path, writes ? O_RDWR : O_RDONLY);
	static char copy[8 << 20];
	size_t size = 0;
	ssize_t got;
	char *map;

	if (fd < 0)
		err(1, "%s", path);
	if (!strcmp(how, "read")) {
		while ((got = read(fd, copy + size, sizeof(copy) - size)) > 0)
			size += got;
		describe(copy, size);
		return;
	}
	size = lseek(fd, 0, SEEK_END);
	map = mmap(NULL, size, PROT_READ | (writes ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
	if (map == MAP_FAILED)
		err(1, "mmap");
	close(fd);
	if (writes)
		memset(map, 'w', size);
	describe(map, size);
	if (holds) {
		fflush(stdout);
		getchar();
		describe(map, size);
	}
}

int main(int argc, char **argv)
{
	if (argc == 3) {
		use_file(argv[1], argv[2]);
		return 0;
	}
	if (argc == 2) {
		puts("waiting");
		fflush(stdout);
		getchar();
	}
	describe(filling, SIZE);
	return 0;
}
