# SPDX-License-Identifier: GPL-2.0-only
"""The public API. The command and the system tests use it too."""
