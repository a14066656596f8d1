# SPDX-License-Identifier: GPL-2.0-only
"""The fixture `vhfi_lab`, for `pytest -p vhfilab.pytest_plugin`. See docs/python.md."""

import shlex
from contextlib import ExitStack
from typing import Any, Generator, Iterator

import pytest

from .api.lab import Lab
from .api.trace import Trace
from .errors import LabError
from .words import plain

_INCIDENTS = 3
_TRACE_KIB = 128
_TRACE_LINES = 100
_RUNNING = pytest.StashKey[tuple[Lab, Trace | None]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("vhfi_nodes", "how many nodes the lab has", default="2")
    parser.addini("vhfi_sm", "start opensm and IPoIB, which rdma_cm needs", "bool", default=False)
    parser.addini("vhfi_share", "the directory that the nodes see at /share")
    parser.addini("vhfi_options", "any other options of 'vhfi up'")
    parser.addini("vhfi_trace", "the events to show with a failure, or none", default="rc")
    parser.addoption("--vhfi-lab", metavar="DIR", help="use the vhfi lab that is up in DIR")


@pytest.fixture(scope="session")
def vhfi_session_lab(pytestconfig: pytest.Config) -> Iterator[Lab]:
    """The lab itself, for set-up that several tests share."""
    setting = pytestconfig.getini
    if directory := pytestconfig.getoption("--vhfi-lab"):
        lab = Lab.attach(directory)
    else:
        base = pytestconfig.inipath.parent if pytestconfig.inipath else pytestconfig.rootpath
        lab = Lab(sm=setting("vhfi_sm"),
                  share=base / setting("vhfi_share") if setting("vhfi_share") else None,
                  options=[f"--nodes={setting('vhfi_nodes')}",
                           *shlex.split(setting("vhfi_options"))])
    with lab:
        yield lab


@pytest.fixture
def vhfi_lab(request: pytest.FixtureRequest, vhfi_session_lab: Lab) -> Iterator[Lab]:
    """A lab with no fault rules, records or processes from earlier tests."""
    lab, events = vhfi_session_lab, request.config.getini("vhfi_trace").replace(",", " ").split()
    with lab.isolated(), ExitStack() as stack:
        trace = None
        if list(map(plain, events)) not in ([], ["none"]):
            trace = stack.enter_context(lab.trace(*events, buffer_kib=_TRACE_KIB))
            stack.callback(trace.discard)
        request.node.stash[_RUNNING] = lab, trace
        yield lab


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and report.when != "teardown" and _RUNNING in item.stash:
        lab, trace = item.stash[_RUNNING]
        try:
            report.sections.append(("vhfi explain", str(lab.explain(last=_INCIDENTS))))
            if trace:
                trace.__exit__()
                lines = [event.line() for event in trace.events[-_TRACE_LINES:]]
                report.sections.append(("vhfi trace", "\n".join(lines) or "It has no events."))
        except LabError as error:
            report.sections.append(("vhfi", str(error)))
