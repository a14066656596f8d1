# SPDX-License-Identifier: GPL-2.0
#
# make RDMA_CORE=DIR O=DIR builds the provider into O. RDMA_CORE is the unpacked source of the
# installed libibverbs, whose headers for providers are in no package.

ifeq ($(and $(RDMA_CORE),$(O)),)
$(error set RDMA_CORE to rdma-core's source, and O to the directory for the products)
endif

source := $(abspath $(RDMA_CORE))
abi := $(shell sed -n 's/^set(IBVERBS_PABI_VERSION "\(.*\)")/\1/p' $(source)/CMakeLists.txt)
private := $(O)/private

CFLAGS ?= -O2 -g
# As in rdma-core, an operation need not use all that it is passed.
override CFLAGS += -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Wno-unused-parameter -fPIC \
	-fvisibility=hidden -flto -I../include -isystem $(private)

$(O)/libvhfi-rdmav$(abi).so: $(wildcard *.[ch]) $(wildcard ../include/vhfi/*.h) $(private)/config.h
	$(CC) $(CFLAGS) -shared -Wl,-z,defs,-z,now -o $@ $(filter %.c,$^) -libverbs

# This is the layout that rdma-core's own build gives its providers.
$(private)/config.h:
	mkdir -p $(private)/kernel-abi
	ln -sfT $(source)/libibverbs $(private)/infiniband
	ln -sf -t $(private) $(source)/ccan $(source)/util $(source)/kernel-headers/rdma
	python3 $(source)/buildlib/make_abi_structs.py $(private)/rdma/ib_user_verbs.h \
		$(private)/kernel-abi/ib_user_verbs.h
	sed -n 's/@IBVERBS_PABI_VERSION@/$(abi)/; /^#define [A-Z_]* [0-9]*$$/p' \
		$(source)/buildlib/config.h.in >$@
