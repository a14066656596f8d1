# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi explain`: why requests failed or were retried."""
