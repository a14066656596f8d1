# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi bench`: vhfi beside Soft-RoCE and memcpy, in one run."""
