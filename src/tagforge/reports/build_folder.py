"""Writes a build folder and its report, and tells whether a build has anything to do."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from tagforge.errors import InputError
from tagforge.reports.folder import Hashes, changed_files, finish_moving, in_the_way, publish, staging
from tagforge.reports.freshness import carry_over, current_report, design_files, unchecked_files
from tagforge.reports.report import DAMAGE, Document, Report, damage, load_report
from tagforge.reports.summary import junit_xml, markdown_summary
from tagforge.results import State
from tagforge.system.files import file_hash, file_hashes, folder_lock, text_hash

_INDEX = "report.json"
_VIEWS = ("report.html", "junit.xml", "summary.md")


def current_build(folder: Path, key: str | None) -> Report | None:
    """The report of the folder's build, if that was made from `key` and is as it was made.

    Refuses early a folder whose files a build would have to replace.
    """
    with folder_lock(folder):
        report = _previous_report(folder)
        if report is None or key is None or report.build_key != key:
            return None
        is_intact = not changed_files(folder, _written(folder, report)) and not unchecked_files(
            folder, report
        )
    # A simulation may have failed for the machine's sake.
    has_failed = any(report.checks.get(name) is State.FAILED for name in ("hls_csim", "rtl_sim", "cmssw"))
    stands = report.checks.get("files") is State.PASSED and not has_failed
    return report if is_intact and stands else None


def publish_build(staged: Path, folder: Path, report: Report) -> None:
    """Replace the folder's build by the `staged` one. What the vendor's tools found for a design may stay."""
    report.files = file_hashes(staged)
    with folder_lock(folder):
        replaced: Hashes = {}
        if previous := _previous_report(folder):
            replaced = _written(folder, previous)
            carry_over(previous, report)
            if (folder / "synth/.tagforge").exists() and previous.sources != report.sources:
                report.notes.append(
                    "synth/ holds the vendor tools' output for an earlier core. Run synth again."
                )
            if edited := [name for name in changed_files(folder, replaced) if (folder / name).is_file()]:
                report.notes.append(f"Written anew, with your edits kept as *.edited: {', '.join(edited)}.")
        _write_report(staged, report)
        publish(staged, folder, replaced, _INDEX)


def open_build(folder: Path) -> tuple[Report, Hashes]:
    """Before a long run: the folder's `current_report`, and its design files for `updating`."""
    with folder_lock(folder):
        finish_moving(folder)
        report = current_report(folder)
        return report, design_files(folder, report)


@contextmanager
def updating(folder: Path, before: Report, files: Hashes) -> Iterator[Report]:
    """The report to which a run adds what it found, provided that the build is as it was `before`."""
    with folder_lock(folder):
        report = current_report(folder)
        if design_files(folder, report) != files or report.target != before.target:
            raise InputError(f"{folder}: its files changed while the tools ran. Run the command again.")
        yield report
        save_report(folder, report)


def save_report(folder: Path, report: Report, others: Mapping[str, str] | None = None) -> None:
    """Write report.json, its views and any `others`, or none of them. Call under the folder's lock."""
    finish_moving(folder)
    replaced = {name: file_hash(folder / name) for name in (_INDEX, *(others or ()))} | _views(folder, report)
    with staging(folder) as staged:
        for name, text in (others or {}).items():
            _write(staged / name, text)
        try:
            _write_report(staged, report)
        except DAMAGE as error:
            raise InputError(f"{folder / _INDEX}: is damaged ({damage(error)}). Build again.") from error
        publish(staged, folder, replaced, _INDEX)


def _previous_report(folder: Path) -> Report | None:
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder}: exists and is not a folder. Choose another with -o.")
    finish_moving(folder)
    if (folder / _INDEX).exists():
        return load_report(folder)
    for name in ("model.json", "hls", "rtl", *_VIEWS):
        if (folder / name).is_file():
            raise in_the_way(folder / name)
    return None


def _written(folder: Path, report: Report) -> Hashes:
    """The hashes of all files as tagforge wrote them. None stands for one that is lost to an edit."""
    views = _views(folder, report)
    return {
        **report.files,
        **views,
        _INDEX: file_hash(folder / _INDEX) if _is_sealed(folder, views) else None,
    }


def _views(folder: Path, report: Report) -> dict[str, str | None]:
    """A report that does not list its views' hashes has them in its seal, which vouches for all or none."""
    if report.views:
        return {name: report.views.get(name) for name in _VIEWS}
    now = {name: file_hash(folder / name) for name in _VIEWS}
    return now if _is_sealed(folder, now) else dict.fromkeys(_VIEWS)


def _seal(document: Document, views: Hashes) -> str:
    """It shows an edit to report.json, and is no signature."""
    sealed = [{**document, "seal": None}, list(views.values())]
    return text_hash(json.dumps(sealed, sort_keys=True))


def _is_sealed(folder: Path, views: Hashes) -> bool:
    document = json.loads((folder / _INDEX).read_bytes())
    return document.get("seal") == _seal(document, views)


def _write_report(staged: Path, report: Report) -> None:
    # Imported late, so that a build with nothing to do waits for neither Jinja nor matplotlib.
    from tagforge.reports.datasheet import data_sheet

    for name, render in zip(_VIEWS, (data_sheet, junit_xml, markdown_summary), strict=True):
        _write(staged / name, render(report))
    report.views = {name: file_hash(staged / name) for name in _VIEWS}
    report.seal = _seal(report.to_json(), report.views)
    # The plots' long lists of numbers stay on one line.
    entries = [
        f" {json.dumps(key)}: {json.dumps(value, indent=None if key == 'plots' else 1)}"
        for key, value in report.to_json().items()
    ]
    _write(staged / _INDEX, "{\n" + ",\n".join(entry.replace("\n", "\n ") for entry in entries) + "\n}\n")


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace", newline="\n")
