# SPDX-License-Identifier: GPL-2.0
#
# What the system tests run inside the guests, for build.sh: make O=DIR

ifndef O
$(error set O to the directory for the products)
endif

CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -I../../include

all: $(O)/verbs_shell $(O)/cm_send $(O)/walk $(O)/conformance $(O)/threads $(O)/send_ring \
	$(O)/mistakes $(O)/cm_mistakes $(O)/destroy_qps

$(O)/send_ring: ../../include/vhfi/abi.h
$(O)/threads $(O)/destroy_qps: check.h

$(O)/verbs_shell: $(wildcard verbs_shell/*.[ch]) Makefile
	mkdir -p $(O)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) -libverbs

$(O)/conformance: $(wildcard conformance/*.[ch] conformance/rows/*.c) Makefile
	mkdir -p $(O)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) -libverbs

$(O)/mistakes: mistakes.c $(wildcard conformance/*.[ch]) Makefile
	mkdir -p $(O)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) -libverbs

$(O)/%: %.c Makefile
	mkdir -p $(O)
	$(CC) $(CFLAGS) -o $@ $< -lrdmacm -libverbs

$(O)/walk: $(wildcard walk/*.[ch]) Makefile
	mkdir -p $(O)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) -libverbs

.PHONY: all
