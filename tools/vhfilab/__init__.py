# SPDX-License-Identifier: GPL-2.0-only
"""The vhfi command. Each package imports only from those on the lines below its own.

cli                      the command line, and what each subcommand prints
bench, explain, tracing  `vhfi bench`, `vhfi explain` and `vhfi trace`
lab                      a whole lab: its settings, its state directory, building and booting
control                  one running QEMU or switch: its process, its monitor and its agent
errors, output, words    exceptions; standard output and standard error; names as typed
"""
