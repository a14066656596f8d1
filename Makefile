# SPDX-License-Identifier: GPL-2.0-only

.PHONY: all demo module test lint help

all:
	@tools/build/packages.sh demo
	@for product in qemu kernel image initrd switch; do tools/build/$$product.sh || exit; done

demo:
	@tools/build/packages.sh demo
	@tools/vhfi run -- tools/demo.sh

module:
	@module=$$(tools/build/module.sh "$$KDIR") && \
		install -Dm644 "$$module/vhfi.ko" build/vhfi.ko && echo build/vhfi.ko

test:
	@tools/check/test.sh

lint:
	@tools/check/lint.sh

help:
	@echo 'make                    build QEMU, the switch, the guest and the driver into the cache'
	@echo 'make demo               boot two guests, run ib_read_bw and trace one READ'
	@echo 'make module [KDIR=DIR]  build build/vhfi.ko, for the guests or for a kernel tree'
	@echo 'make test               run the unit and system tests'
	@echo 'make lint               check style and run the static analysers'
