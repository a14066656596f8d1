# SPDX-License-Identifier: GPL-2.0-only
"""A sweep's results as text, JSON and JUnit XML."""

import json
import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from typing import Callable
from xml.etree import ElementTree

from .points import Point
from .runs import OUTCOMES, Run

_WORDS = dict(failed="failed cleanly", leaked="leaked objects")
_OUTPUT_LINES = 10
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass
class Results:
    runs: list[Run]
    possible: int
    seed: int
    repeat: Callable[[Point | None], str]

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(run.outcome for run in self.runs)
        return {outcome: counted[outcome] for outcome in OUTCOMES}


def verdict(run: Run) -> str:
    missed = ", but that packet was not sent" if run.point and not run.reached else ""
    return f"{_WORDS.get(run.outcome, run.outcome)}{missed}"


def evidence(run: Run) -> str:
    output = "".join(f"| {line}\n" for line in run.output.splitlines()[-_OUTPUT_LINES:])
    return f"{output}{run.explanation}".rstrip()


def as_text(results: Results) -> str:
    parts = [f"{run.point}: {verdict(run)}: {run.detail}\n" + textwrap.indent(
        f"{evidence(run)}\nTo repeat it: {results.repeat(run.point)}", "  ")
        for run in results.runs if run.is_bad]
    totals = ", ".join(f"{count} {_WORDS.get(outcome, outcome)}"
                       for outcome, count in results.counts.items())
    return "\n\n".join([*parts, f"{len(results.runs)} of {results.possible} points: {totals}"])


def as_json(results: Results) -> str:
    runs = [dict(point=str(run.point), outcome=run.outcome, detail=run.detail, status=run.status,
                 reached=run.reached, seconds=round(run.seconds, 3), output=run.output,
                 explanation=run.explanation or None, repeat=results.repeat(run.point))
            for run in results.runs]
    return json.dumps(dict(points=results.possible, seed=results.seed, counts=results.counts,
                           runs=runs), indent=2)


def as_junit(results: Results) -> bytes:
    def clean(text: str) -> str:
        return _NOT_IN_XML.sub("\ufffd", text)

    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", name="vhfi sweep", tests=str(len(results.runs)), errors="0",
        failures=str(sum(run.is_bad for run in results.runs)),
        time=f"{sum(run.seconds for run in results.runs):.3f}")
    for run in results.runs:
        case = ElementTree.SubElement(suite, "testcase", classname="sweep", name=str(run.point),
                                      time=f"{run.seconds:.3f}")
        if run.is_bad:
            failure = ElementTree.SubElement(case, "failure", type=run.outcome,
                                             message=clean(run.detail))
            failure.text = clean(f"{run.explanation}\nTo repeat it: {results.repeat(run.point)}")
        ElementTree.SubElement(case, "system-out").text = clean(run.output)
    text: bytes = ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True)
    return text + b"\n"
