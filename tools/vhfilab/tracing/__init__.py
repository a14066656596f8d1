# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi trace`: the nodes' events as one timeline."""
