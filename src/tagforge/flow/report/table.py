"""A comparison as text: one row per design and origin, then the checks."""

import os
import re
from collections import defaultdict
from itertools import takewhile
from typing import Any

from tagforge.reports.cells import aligned
from tagforge.results import State

_HEADINGS = ("Design", "Origin", "Cycles", "ns", "BX", "II", "Clock ns", "Path ns", "WNS ns")
_RESOURCES = {"LUT": "lut", "FF": "ff", "DSP": "dsp", "BRAM18": "bram18"}
_TEXT_COLUMNS = 2
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def comparison_table(document: dict[str, Any]) -> str:
    designs, results = document["designs"], defaultdict(list)
    for entry in document["results"]:
        results[entry["path"]].append(entry)
    names = _short_names([design["path"] for design in designs])
    rows, checks = [[*_HEADINGS, *_RESOURCES, "AUC"]], []
    for name, design in zip(names, designs, strict=True):
        for k, entry in enumerate(results[design["path"]]):
            rows.append(["" if k else name, *_cells(entry), "" if k else _figure(design["auc"], ".4f")])
        parts = [entry.get("part") for entry in results[design["path"]]]
        about = ", ".join(map(str, filter(None, [design["top"], next(filter(None, parts), None)])))
        checks += ["", f"{name} ({about})" if about else name]
        for check, state in design["checks"].items():
            shown, detail = state.upper() if state == State.FAILED else state, design["check_details"][check]
            checks.append(f"  {shown:<8} {check}{f': {detail}' if detail else ''}")
    lines = [*_aligned(rows), *checks] if len(rows) > 1 else checks[1:]
    return _CONTROL.sub("?", "\n".join(lines))


def _short_names(paths: list[str]) -> list[str]:
    """Without the folders that all of them share."""
    folders = zip(*(path.split(os.sep)[:-1] for path in paths), strict=False)
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, folders))
    return [os.sep.join(path.split(os.sep)[shared:]) for path in paths]


def _cells(entry: dict[str, Any]) -> list[str]:
    # Nanoseconds and crossings are of the worst case.
    at_most = "<= " if entry.get("latency_min_cycles") not in (None, entry["latency_cycles"]) else ""
    return [
        f"{entry['design']} {entry['origin']}",
        str(entry.get("latency_text") or _figure(entry["latency_cycles"], "")),
        *(
            _figure(entry[name], form, at_most)
            for name, form in (("latency_ns", ",.1f"), ("latency_bx", ",.2f"))
        ),
        str(entry.get("ii_text") or _figure(entry["ii"], "")),
        *(_figure(entry.get(name), ".3f") for name in ("clock_ns", "slowest_path_ns", "wns_ns")),
        *(_figure(entry[name], ",") for name in _RESOURCES.values()),
    ]


def _figure(value: object, form: str, prefix: str = "") -> str:
    return prefix + format(value, form) if isinstance(value, int | float) else "-"


def _aligned(rows: list[list[str]]) -> list[str]:
    """Without the columns that hold no figure."""
    columns = [column for column in zip(*rows, strict=True) if set(column[1:]) - {"", "-"}]
    return aligned(list(zip(*columns, strict=True)), _TEXT_COLUMNS)
