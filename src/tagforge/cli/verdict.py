"""How the commands that check a build end."""

from pathlib import Path
from typing import Any


def conclude(document: dict[str, Any], folder: Path) -> int:
    """Print the report's summary, and return the exit status."""
    from tagforge.reports.report import Report
    from tagforge.reports.summary import terminal_summary

    report = Report.model_validate(document)
    print(terminal_summary(report, folder))
    return int(bool(report.failures))
