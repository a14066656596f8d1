// SPDX-License-Identifier: GPL-2.0
/*
 * Fills and checks memory.
 *
 * Test data comes from one pseudo-random stream in which no 64-bit word repeats.
 * A position therefore identifies the bytes, and misplaced data is detected.
 * Most of the work is done in words, because an emulated CPU is slow at bytes.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "verbs_shell.h"

#define WORD	sizeof(uint64_t)

static uint64_t stream_word(uint64_t index)
{
	uint64_t mixed = index * 0x9e3779b97f4a7c15ULL;

	return mixed ^ mixed >> 29;
}

static uint8_t stream_byte(uint64_t position)
{
	return stream_word(position / WORD) >> position % WORD * 8;
}

/* fill ADDRESS SIZE POSITION */
int do_fill(void)
{
	uint8_t *at = address();
	uint8_t *end = at + number();
	uint64_t position = number();

	while (at < end && position % WORD)
		*at++ = stream_byte(position++);
	for (; at + WORD <= end; at += WORD, position += WORD) {
		uint64_t value = stream_word(position / WORD);

		memcpy(at, &value, WORD);
	}
	while (at < end)
		*at++ = stream_byte(position++);
	return 0;
}

/* check ADDRESS SIZE POSITION.  A mismatch gives its offset and EILSEQ. */
int do_check(void)
{
	const uint8_t *start = address(), *at = start;
	const uint8_t *end = at + number();
	uint64_t position = number();

	for (; at < end && position % WORD; at++, position++) {
		if (*at != stream_byte(position))
			goto differs;
	}
	for (; at + WORD <= end; at += WORD, position += WORD) {
		uint64_t value;

		memcpy(&value, at, WORD);
		if (value != stream_word(position / WORD))
			break;
	}
	for (; at < end; at++, position++) {
		if (*at != stream_byte(position))
			goto differs;
	}
	return 0;

differs:
	printf(" memory differs at offset %td", at - start);
	return EILSEQ;
}

/* peek ADDRESS SIZE: HEX */
int do_peek(void)
{
	const uint8_t *at = address();
	const uint8_t *end = at + number();

	putchar(' ');
	while (at < end)
		printf("%02x", *at++);
	return 0;
}

/* poke ADDRESS [BYTE]... */
int do_poke(void)
{
	uint8_t *at = address();

	while (more())
		*at++ = number();
	return 0;
}
