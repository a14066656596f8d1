# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi sweep`: a command, once for each point at which a connection could die."""
