# SPDX-License-Identifier: GPL-2.0-only
"""The command line, and what each subcommand prints."""
