# SPDX-License-Identifier: GPL-2.0-only
"""What the system tests share. docs/testing.md says what each module holds."""
