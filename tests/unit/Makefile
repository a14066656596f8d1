# SPDX-License-Identifier: GPL-2.0-only
#
# Host tests of qemu-model's core, link and switch, under ASan and UBSan.
#
#   make O=DIR check [ONLY=/tid]

ifeq ($(O),)
$(error give a build directory: make O=DIR check)
endif

top := $(abspath ../..)
out := $(abspath $(O))
sources := $(wildcard $(top)/qemu-model/core/*.c $(top)/qemu-model/link/*.c \
	$(top)/qemu-model/switch/*.c $(top)/tests/unit/*.c)
sources := $(filter-out %/switch/main.c,$(sources))
objects := $(sources:$(top)/%.c=$(out)/%.o)

CFLAGS ?= -O1 -g
SANITIZE ?= -fsanitize=address,undefined -fno-sanitize-recover=all
flags := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -fno-strict-aliasing \
	-pthread -I$(top)/include -I$(top)/qemu-model \
	$(shell pkg-config --cflags glib-2.0) $(SANITIZE) $(CFLAGS)
libraries := $(shell pkg-config --libs glib-2.0)

.PHONY: check
check: $(out)/unit
	@./run.sh $< $(ONLY)

$(out)/unit: $(objects)
	@$(CC) $(flags) -o $@ $^ $(libraries)

$(out)/%.o: $(top)/%.c Makefile
	@mkdir -p $(@D)
	@$(CC) $(flags) -MMD -MP -c -o $@ $<

-include $(objects:.o=.d)
