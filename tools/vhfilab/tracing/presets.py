# SPDX-License-Identifier: GPL-2.0-only
"""The named sets of events that `--preset` records."""

_ERRORS = ["vhfi_packet_drop", "vhfi_rcv_error", "vhfi_rc_restart", "vhfi_wc_send_err",
           "vhfi_wc_send_flush", "vhfi_wc_recv_err", "vhfi_tid_write_expire", "vhfi_refused",
           "vhfi_tid_read_repeat", "vhfi_tid_write_repeat"]
# Every preset but `errors` includes vhfi_ibhdrs, because aligning the nodes' clocks and drawing
# the diagram both need the packets' headers.
_RC = ["vhfi_rc", "vhfi_tx", "vhfi_ibhdrs"]
_TID = [*_RC, "vhfi_tid"]
PRESETS = {"errors": _ERRORS, "rc": _RC, "tid": _TID, "nfs": [*_TID, "rpcrdma"]}
DEFAULT_PRESET = "tid"
DEFAULT_BUFFER_KIB = 16384
