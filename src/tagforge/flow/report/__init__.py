"""The figures and checks of builds, vendor projects and report files, side by side."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tagforge.errors import CheckError, InputError
from tagforge.flow.report.baseline import Tolerances, against_baseline
from tagforge.flow.report.subjects import Subject, read_subjects
from tagforge.reports.report import FORMAT
from tagforge.results import State

_WORST_FIRST = (State.FAILED, State.NOT_RUN, State.PASSED)


def report(
    *paths: str | os.PathLike,
    budget_ns: float | None = None,
    baseline: str | os.PathLike | None = None,
    latency_tolerance: float = Tolerances.latency,
    resource_tolerance: float = Tolerances.resource,
    auc_tolerance: float = Tolerances.auc,
    check: bool = False,
) -> dict[str, Any]:
    """What `tagforge report --json` prints. With `check`, a failed check raises CheckError.

    The tolerances on latency and resources are in percent, and that on the AUC is absolute.
    """
    if not paths:
        raise InputError("Give at least one build folder, project or report file.")
    if budget_ns is not None and not 0 < budget_ns < math.inf:
        raise InputError(f"--budget-ns is {budget_ns}. Give a positive number.")
    tolerances = Tolerances(latency_tolerance, resource_tolerance, auc_tolerance)
    subjects = [s for path in dict.fromkeys(map(Path, paths)) for s in read_subjects(path, budget_ns)]
    if baseline is not None:
        verdicts = against_baseline(subjects, read_subjects(Path(baseline), None), tolerances)
        subjects = [
            replace(subject, checks=(*(c for c in subject.checks if c.name != verdict.name), verdict))
            for subject, verdict in zip(subjects, verdicts, strict=True)
        ]
    failed = [
        f"{s.path}: {c.name}: {c.detail}" for s in subjects for c in s.checks if c.state is State.FAILED
    ]
    if check and failed:
        raise CheckError("\n".join(failed))
    return _document(subjects)


def _document(subjects: Sequence[Subject]) -> dict[str, Any]:
    """At the top, each check has its worst state among the designs."""
    states, details = {}, {}
    checks = [(check, subject) for subject in subjects for check in subject.checks]
    for check, subject in sorted(checks, key=lambda pair: _WORST_FIRST.index(pair[0].state)):
        if check.name not in states:
            states[check.name] = check.state.value
            details[check.name] = check.detail if len(subjects) == 1 else f"{subject.path}: {check.detail}"
    return {
        "format": FORMAT,
        "results": [{**result, "path": subject.path} for subject in subjects for result in subject.results],
        "checks": states,
        "check_details": details,
        "designs": [
            {
                "path": subject.path,
                "top": subject.top,
                "auc": subject.auc,
                "checks": {check.name: check.state.value for check in subject.checks},
                "check_details": {check.name: check.detail for check in subject.checks},
                "files": list(subject.files),
            }
            for subject in subjects
        ],
    }
