"""Runs a build's checks again, on its files as they are now."""

import os
from collections.abc import Iterable
from pathlib import Path

from tagforge.flow.check import check_firmware
from tagforge.reports.build_folder import open_build, updating
from tagforge.reports.freshness import mark_checked
from tagforge.reports.report import Document, Report


def verify(folder: str | os.PathLike, *, require: Iterable[str] = (), check: bool = True) -> Document:
    """Check the firmware against the model, and return the updated report.

    With `check`, CheckError is raised once the report is written, if a check has failed or one of those to
    `require` has not passed.
    """
    report = check_again(Path(folder))
    if check:
        report.require_passed(Path(folder), require)
    return report.to_json()


def check_again(folder: Path) -> Report:
    """A `synth` or a `board` that ends meanwhile keeps what it has added to the report."""
    before, files = open_build(folder)
    checked = before.model_copy(deep=True)
    check_firmware(folder, checked)
    with updating(folder, before, files) as report:
        report.vectors = checked.vectors
        report.record(
            [result for result in checked.results if result not in before.results],
            [check for check in checked.all_checks if check not in before.all_checks],
        )
        mark_checked(report, files)
    return report
