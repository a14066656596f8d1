# SPDX-License-Identifier: GPL-2.0-only
"""One running QEMU or switch: its process, its monitor and its guest agent."""
