// SPDX-License-Identifier: GPL-2.0-only
/* The conformance suite's tables of rows. */
#include "../conformance.h"

const struct subject subjects[] = {
	{ "device", device_rows },
	{ "mr", mr_rows },
	{ "cq", cq_rows },
	{ "qp", qp_rows },
	{ "modify", modify_rows },
	{ "state", state_rows },
	{ "reset", reset_rows },
	{ "post", post_rows },
	{ "overrun", overrun_rows },
	{ "transfer", transfer_rows },
	{ "inline", inline_rows },
	{ "local_error", local_error_rows },
	{ "remote_error", remote_error_rows },
	{ "retry", retry_rows },
	{ "srq", srq_rows },
	{ "datagram", datagram_rows },
	{ "multicast", multicast_rows },
	{ "event", event_rows },
	{ "migration", migration_rows },
	{ "wr", wr_rows },
	{ "poll_ex", poll_ex_rows },
	{ "window", window_rows },
	{ "rereg", rereg_rows },
	{ "optional", optional_rows },
	{ }
};
