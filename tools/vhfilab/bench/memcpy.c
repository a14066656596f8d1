// SPDX-License-Identifier: GPL-2.0-only
/* memcpy BYTES SECONDS: copy a buffer a packet at a time, and print the bytes per second. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PIECE 4096
/* Reading the clock after every small buffer would be much of the work. */
#define BYTES_PER_READING (16 << 20)

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static char *touched_buffer(size_t size)
{
	char *buffer = aligned_alloc(PIECE, size);

	if (!buffer)
		err(1, "cannot allocate %zu bytes", size);
	return memset(buffer, 1, size);
}

int main(int argc, char **argv)
{
	/* Through this the compiler can neither drop a copy nor put its own in libc's place. */
	void *(*volatile copy)(void *, const void *, size_t) = memcpy;
	size_t size = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
	size_t copied = 0, offset = 0;
	double seconds, start, elapsed;
	char *from, *to;

	if (!size || size % PIECE)
		errx(2, "usage: memcpy BYTES SECONDS, where BYTES is a multiple of %d", PIECE);
	seconds = strtod(argv[2], NULL);
	from = touched_buffer(size);
	to = touched_buffer(size);

	start = now();
	do {
		do {
			copy(to + offset, from + offset, PIECE);
			copied += PIECE;
			offset += PIECE;
			if (offset == size)
				offset = 0;
		} while (copied % BYTES_PER_READING);
		elapsed = now() - start;
	} while (elapsed < seconds || copied < size);

	printf("%.0f\n", copied / elapsed);
	return 0;
}
