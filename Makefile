# SPDX-License-Identifier: GPL-2.0-only

PREFIX ?= /usr/local
export PREFIX DESTDIR

# What make test-release runs; see docs/testing.md.
PARTS = ci release debug stock vfio-user linux-6.1 linux-latest long-fuzz soak

.PHONY: all demo module provider vfio-user install uninstall deb bundle test test-slow test-all test-release \
	test-debug fuzz coverage bench lint manual help

all:
	@tools/build/packages.sh run
	@tools/vhfi up --dry-run >/dev/null

demo:
	@tools/build/packages.sh run
	@tools/vhfi run -- tools/demo.sh

module:
	@module=$$(tools/build/module.sh "$$KDIR") && \
		install -Dm644 "$$module/vhfi.ko" build/vhfi.ko && echo build/vhfi.ko

provider:
	@built=$$(tools/build/provider.sh) && \
		install -Dm644 -t build "$$built"/*.so && echo build/libvhfi-rdmav*.so

vfio-user:
	@built=$$(tools/build/vfio-user.sh) && \
		install -Dt build "$$built/vhfi-vfio-user" && echo build/vhfi-vfio-user

install:
	@tools/package/install.sh

uninstall:
	@tools/package/uninstall.sh

deb:
	@tools/package/deb.sh

bundle:
	@tools/package/bundle.sh

test:
	@tools/check/test.sh unit quick

test-slow:
	@tools/check/test.sh slow fuzz

test-all:
	@.ci/run

test-release:
	@tools/check/test.sh $(PARTS)

test-debug:
	@tools/check/debug.sh

fuzz:
	@tests/fuzz/run.sh

coverage:
	@tools/check/coverage.sh

bench:
	@tools/vhfi bench

lint:
	@tools/check/lint.sh

manual:
	@PYTHONPATH=tools python3 -B tools/package/manual.py docs/command.md

help:
	@echo 'make                    build QEMU, the switch, the guest and the driver into the cache'
	@echo 'make demo               boot two guests, run ib_read_bw and trace one READ'
	@echo 'make module [KDIR=DIR]  build build/vhfi.ko, for the guests or for a kernel tree'
	@echo 'make provider           build the libibverbs provider for Debian 13 into build/'
	@echo 'make vfio-user          build build/vhfi-vfio-user, which serves the adapter to any QEMU'
	@echo 'make install            install into PREFIX (/usr/local), below DESTDIR if that is set'
	@echo 'make uninstall          remove what make install put there'
	@echo 'make deb                build the Debian packages vhfi, vhfi-dkms and vhfi-provider into build/'
	@echo 'make bundle             build an archive in build/ that boots a lab on any x86-64 Linux'
	@echo 'make test               run the unit tests and the quick system tests'
	@echo 'make test-slow          run the other tests that CI runs'
	@echo 'make test-all           run all that CI runs: test, test-slow and lint'
	@echo 'make test-release       run those and the long checks, or only PARTS="..."'
	@echo 'make test-debug         run system tests on a kernel with its debugging checks on'
	@echo 'make fuzz               run the fuzzers'
	@echo 'make coverage           measure which lines the tests run'
	@echo 'make bench              measure vhfi beside Soft-RoCE and memcpy'
	@echo 'make lint               check style and run the static analysers'
	@echo 'make manual             write the commands and options in docs/command.md from the parser'
