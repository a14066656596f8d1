# SPDX-License-Identifier: GPL-2.0-only
"""The vhfi command and its Python API. Only the names here are public; see docs/python.md.

Each package imports only from those on the lines below its own.

cli                      the command line, and what each subcommand prints
sweep, pytest_plugin     `vhfi sweep`; the fixture `vhfi_lab`
api                      a lab, its nodes, and their programs, fault rules and traces
bench, explain, tracing  `vhfi bench`, `vhfi explain` and `vhfi trace`
lab                      a whole lab: its options, its state directory, building and booting
control                  one running QEMU or switch: its process, its monitor and its agent
values, words            values and names as users type them
errors, output           exceptions; standard output and standard error
"""

from .api.adapter import Adapter
from .api.fault import Fault
from .api.lab import Lab
from .api.node import Node
from .api.program import Program
from .api.trace import Trace
from .errors import CommandFailed, LabError, Timeout
from .explain.report import Explanation
from .tracing.event import Event

__all__ = ["Adapter", "CommandFailed", "Event", "Explanation", "Fault", "Lab", "LabError", "Node",
           "Program", "Timeout", "Trace"]
