"""A study's folder: study.json, a CSV file for each table, and the plots."""

import json
import math
import os
from pathlib import Path
from typing import Any

from tagforge.errors import InputError
from tagforge.reports.cells import write_csv
from tagforge.reports.folder import finish_moving, publish, staging
from tagforge.studies.estimates import Estimate
from tagforge.studies.findings import Cell, Findings, Table
from tagforge.system.files import file_hash, file_hashes, folder_lock

INDEX = "study.json"
_FORMAT_KEY = "tagforge_study"
Document = dict[str, Any]


def previous_study(folder: Path) -> Document | None:
    if taken := [path for path in (folder, *folder.parents) if os.path.lexists(path) and not path.is_dir()]:
        raise InputError(f"{taken[0]}: exists and is not a folder. Choose another with -o.")
    if not os.path.lexists(folder / INDEX):
        return None
    try:
        document = json.loads((folder / INDEX).read_bytes())
        is_inside = all(Path(name).name == name != ".." for name, _ in document["files"].items())
        if document[_FORMAT_KEY] == 1 and is_inside:
            return document
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise InputError(f"{folder / INDEX}: exists and tagforge did not write it. Move it or choose another -o.")


def write_study(folder: Path, findings: Findings, about: Document, plots: str) -> Document:
    tables = {table.name: _as_json(table) for table in findings.tables}
    document = {_FORMAT_KEY: 1, **about, "missed": list(findings.missed), "tables": tables}
    with staging(folder) as staged:
        for name, table in tables.items():
            rows = table["rows"]
            write_csv(staged / f"{name}.csv", [*rows[:1], *(row.values() for row in rows)])
        if plots != "none":
            from tagforge.studies.output.drawing import draw

            for plot in findings.plots:
                (staged / f"{plot.name}.{plots}").write_bytes(draw(plot, plots, findings.plots))
        if findings.title:
            from tagforge.studies.output.page import page

            (staged / f"{about['study']}.html").write_text(page(findings, document), "utf-8", "replace")
        document["files"] = file_hashes(staged)
        (staged / INDEX).write_text(json.dumps(document, indent=1, allow_nan=False) + "\n", encoding="utf-8")
        with folder_lock(folder):
            finish_moving(folder)
            replaced = (previous_study(folder) or {}).get("files", {}) | {INDEX: file_hash(folder / INDEX)}
            publish(staged, folder, replaced, INDEX)
    return document


def _as_json(table: Table) -> Document:
    """An estimate becomes two columns, NAME and NAME_error."""
    columns = dict.fromkeys(column for row in table.rows for column in row)
    has_error = {column for row in table.rows for column in row if isinstance(row[column], Estimate)}

    def cells(column: str, cell: Cell) -> Document:
        value, error = (cell.value, cell.error) if isinstance(cell, Estimate) else (cell, None)
        return {column: _rounded(value)} | (
            {f"{column}_error": _rounded(error)} if column in has_error else {}
        )

    rows = [
        {k: v for column in columns for k, v in cells(column, row.get(column)).items()} for row in table.rows
    ]
    return {"title": table.title, "detail": table.detail, "rows": rows}


def _rounded(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    return value
