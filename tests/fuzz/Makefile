# SPDX-License-Identifier: GPL-2.0-only
#
# The fuzzers, for run.sh: make O=DIR

ifeq ($(O),)
$(error give a build directory: make O=DIR)
endif

top := $(abspath ../..)
out := $(abspath $(O))
model := $(patsubst $(top)/%.c,$(out)/%.o,$(filter-out %/main.c, \
	$(wildcard $(addprefix $(top)/qemu-model/,core/*.c link/*.c switch/*.c))))
tests := $(out)/tests/fuzz

flags := -std=gnu11 -D_GNU_SOURCE -O1 -g -Wall -Wextra -Werror -fno-strict-aliasing \
	-fsanitize=address,undefined -fno-sanitize-recover=all \
	-I$(top)/include -I$(top)/qemu-model -I$(top)/tests/unit \
	$(shell pkg-config --cflags glib-2.0)
libraries := $(shell pkg-config --libs glib-2.0)

# Only the model's edges count. Addresses would make each run differ, and they
# get into what is traced of comparisons and of the stack.
$(model): flags += -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth

programs := $(addprefix $(out)/,device cable switch rules)

.PHONY: all
all: $(programs)

$(out)/device: $(tests)/grants.o $(out)/tests/unit/rig.o
$(out)/cable: $(tests)/peer.o $(out)/tests/unit/rig.o
$(out)/switch: $(tests)/mads.o
$(out)/rules: $(out)/tests/unit/rig.o

$(programs): $(out)/%: $(tests)/%.o $(tests)/entry.o $(tests)/input.o $(out)/model.a
	@clang $(flags) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(out)/model.a $(libraries)

$(out)/model.a: $(model)
	@$(RM) $@
	@$(AR) qcs $@ $^

$(out)/%.o: $(top)/%.c Makefile
	@mkdir -p $(@D)
	@clang $(flags) -MMD -MP -c -o $@ $<

-include $(wildcard $(out)/*/*/*.d)
