"""How the commands that check a build end."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any


def conclude(document: dict[str, Any], folder: Path, required: Iterable[str] | None) -> int:
    """Print the report's summary, and return the exit status."""
    from tagforge.reports.report import Report
    from tagforge.reports.summary import terminal_summary
    from tagforge.results import required_checks

    report = Report.model_validate(document)
    for check in required_checks(report.all_checks, required or ()):
        report.put(check)
    print(terminal_summary(report, folder))
    return int(bool(report.failures))
