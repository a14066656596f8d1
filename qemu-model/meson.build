# SPDX-License-Identifier: GPL-2.0-only
#
# Libraries of their own give these files an include path and warnings without
# changing the flags of the rest of QEMU, which would rebuild it.

vhfi_includes = include_directories('.', '../../include')
vhfi_warnings = ['-Wall', '-Wextra', '-Werror']

vhfi_model = static_library('vhfi-model',
  files(
    'core/adapter.c',
    'core/copy.c',
    'core/extents.c',
    'core/interrupt.c',
    'core/join.c',
    'core/packetizer.c',
    'core/receive.c',
    'core/registers.c',
    'core/reorder.c',
    'core/send.c',
    'core/stop.c',
    'core/tid.c',
    'link/cable.c',
    'link/capture.c',
    'link/counters.c',
    'link/fault.c',
    'link/fault_queue.c',
    'link/output.c',
    'link/packet.c',
    'link/port.c',
    'link/properties.c',
    'link/record.c',
    'link/reports.c',
    'link/ring.c',
    'link/rule.c',
    'link/socket.c',
    'link/wait.c',
  ),
  c_args: vhfi_warnings,
  include_directories: vhfi_includes,
  dependencies: glib,
  build_by_default: false)

# QEMU's own headers need the exceptions.
vhfi_glue = static_library('vhfi-glue',
  files('controls.c', 'dma.c', 'pci.c', 'thread.c') + genh,
  c_args: vhfi_warnings + ['-Wno-unused-parameter', '-Wno-sign-compare'],
  include_directories: vhfi_includes,
  dependencies: glib,
  build_by_default: false)

system_ss.add(declare_dependency(link_whole: [vhfi_glue, vhfi_model]))
