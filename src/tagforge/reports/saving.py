"""Writes report.json with its views, sealed so that an edit to any of them shows."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tagforge.errors import InputError
from tagforge.reports.report import DAMAGE, VIEWS, Document, Report, load_report, source_hashes
from tagforge.reports.summary import junit_xml, markdown_summary
from tagforge.results import Check, Result
from tagforge.system.files import file_hash, folder_lock, write_together


def _seal(document: Document, views: Sequence[str | None]) -> str:
    return hashlib.sha256(
        json.dumps([{**document, "seal": None}, views], sort_keys=True).encode()
    ).hexdigest()


def is_sealed(folder: Path, report: Report) -> bool:
    """Whether the report and its views are as tagforge saved them. It shows edits, and is no signature."""
    return report.seal == _seal(report.to_json(), [file_hash(folder / name) for name in VIEWS])


def save_report(folder: Path, report: Report, others: Mapping[str, str] | None = None) -> None:
    """Write report.json, the views of it and any `others`. A full disk changes none of them."""
    # Imported late, so that a build with nothing to do waits for neither Jinja nor matplotlib.
    from jinja2 import UndefinedError

    from tagforge.reports.datasheet import data_sheet

    try:
        views = [render(report) for render in (data_sheet, junit_xml, markdown_summary)]
    except (*DAMAGE, UndefinedError) as error:
        raise InputError(f"{folder / 'report.json'}: is damaged ({error!r}). Build again.") from error
    report.seal = _seal(
        report.to_json(), [hashlib.sha256(text.encode(errors="replace")).hexdigest() for text in views]
    )
    # The plots' long lists of numbers stay on one line.
    entries = [
        f" {json.dumps(key)}: {json.dumps(value, indent=None if key == 'plots' else 1, allow_nan=False)}"
        for key, value in report.to_json().items()
    ]
    text = "{\n" + ",\n".join(entry.replace("\n", "\n ") for entry in entries) + "\n}\n"
    texts = {**(others or {}), **dict(zip(VIEWS, views, strict=True)), "report.json": text}
    write_together({folder / name: text for name, text in texts.items()})


def update_report(
    folder: Path,
    results: Iterable[Result] = (),
    checks: Iterable[Check] = (),
    sections: Mapping[str, Any] | None = None,
    measured_sources: Mapping[str, str | None] | None = None,
) -> Report:
    """Add figures, checks and top-level sections to a build folder's report, and return it.

    `measured_sources` are the `source_hashes` from before a long run, which must not have changed since.
    """
    with folder_lock(folder):
        report = load_report(folder)
        sources = source_hashes(folder, report)
        if measured_sources is not None and sources != measured_sources:
            raise InputError(f"{folder}: its files changed while they were being checked. Run again.")
        report.forget_changed_designs(sources)
        for name, section in (sections or {}).items():
            setattr(report, name, section)
        report.record(results, checks)
        save_report(folder, report)
    return report
