"""A study's results as text."""

import math
from typing import Any

from tagforge.reports.cells import aligned


def study_text(document: dict[str, Any]) -> str:
    lines = [f"{document['study']}: {document['description']}"]
    for table in document["tables"].values():
        if not table["detail"]:
            lines += ["", table["title"], *aligned(spelled_rows(table["rows"]))]
    lines += ["", *(f"Note    {note}" for note in document["notes"])]
    lines += [f"MISSED  {miss}" for miss in document["missed"]]
    lines.append(f"Wrote {document['folder']}: {', '.join(document['files'])}, study.json")
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


def with_error(value: Any, error: float | None = None) -> str:
    """To the second digit of the error if that starts with 1 or 2, else to its first."""
    if not isinstance(value, float):
        return "-" if value is None else f"{value:,}" if isinstance(value, int) else value
    if not error:
        return f"{value:.4g}"
    decimals = -math.floor(math.log10(error / 3))
    if decimals > 8:
        return f"{value:.2e} ± {error:.0e}"
    return f"{value:.{max(decimals, 0)}f} ± {error:.{max(decimals, 0)}f}"


def spelled_rows(rows: list[dict[str, Any]]) -> list[list[str]]:
    """The header, then each row with its errors."""
    names = [name for name in (rows[0] if rows else ()) if not name.endswith("_error")]
    cells = ([with_error(row[name], row.get(f"{name}_error")) for name in names] for row in rows)
    return [names, *cells]
