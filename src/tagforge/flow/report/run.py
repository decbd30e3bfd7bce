"""The figures and checks of builds, vendor projects and report files, side by side."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tagforge.errors import CheckError, InputError
from tagforge.flow.report.baseline import baseline_check
from tagforge.flow.report.options import ReportOptions
from tagforge.flow.report.subjects import Subject, read_subjects
from tagforge.reports.freshness import current_report
from tagforge.reports.report import FORMAT, load_report
from tagforge.results import State, required_checks
from tagforge.system.options import from_keywords

_WORST_FIRST = (State.FAILED, State.NOT_RUN, State.PASSED)


def report(
    *paths: str | os.PathLike, baseline: str | os.PathLike | None = None, check: bool = False, **options: Any
) -> dict[str, Any]:
    """What `tagforge report --json` prints. With `check`, a failed check raises CheckError.

    `options` are the command's; repeated ones are the lists `require` and `allow_changes`.
    """
    chosen = from_keywords(ReportOptions, options)
    if not paths:
        raise InputError("Give at least one build folder, project or report file.")
    distinct = dict.fromkeys(map(Path, paths))
    subjects = [s for path in distinct for s in read_subjects(path, chosen.budget_ns, current_report)]
    if baseline is not None:
        # A baseline is a record, whatever has become of its files.
        accepted = read_subjects(Path(baseline), None, load_report)
        subjects = [subject.with_checks([baseline_check(subject, accepted, chosen)]) for subject in subjects]
    subjects = [subject.with_checks(required_checks(subject.checks, chosen.require)) for subject in subjects]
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
                "inputs": subject.inputs and [port.model_dump() for port in subject.inputs],
                "outputs": subject.outputs and [port.model_dump() for port in subject.outputs],
                "checks": {check.name: check.state.value for check in subject.checks},
                "check_details": {check.name: check.detail for check in subject.checks},
                "files": list(subject.files),
            }
            for subject in subjects
        ],
    }
