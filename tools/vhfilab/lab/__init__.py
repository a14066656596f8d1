# SPDX-License-Identifier: GPL-2.0-only
"""A whole lab: its settings, its state directory, building and booting."""
