#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# What `make demo` does once its lab is up.

set -euo pipefail

heading() {
	printf '\n== %s\n\n' "$1"
}

# Print from the requester's first TID event to the ACK processing that completes the READ.
requester() {
	awk '/ vhfi_tid_read_/ { begun = 1 }
		begun && !ended { print }
		begun && / vhfi_rc_completion:/ { completed = 1 }
		completed && / vhfi_rc_ack_do:/ { ended = 1 }
		END { exit !ended }'
}

# Print from the responder's first TID event until the next READ repeats it, without
# the header with which that READ arrived.
responder() {
	awk 'match($0, / vhfi_tid_read_[a-z_]*:/) {
			event = substr($0, RSTART, RLENGTH)
			if (!first) first = event; else if (event == first) ended = 1
		}
		!first || ended { next }
		/ vhfi_input_ibhdr:/ { held = held $0 "\n"; next }
		{ print held $0; held = "" }
		END { exit !first }'
}

# show NODE FILTER
show() {
	sed -n "s/^$1: //p" <<<"$trace" | "$2" && return
	echo "vhfi: $1's trace does not show a whole TID READ" >&2
	exit 1
}

heading "ib_read_bw, from node2 to node1"
vhfi perftest -- ib_read_bw

# With one READ in flight, the events of each stay together.
trace=$(vhfi perftest --trace -- ib_read_bw -n 5 -t 1)
heading "One READ in trace_pipe: the requester, node2"
show node2 requester
heading "The same READ at the responder, node1"
show node1 responder
