"""Numbers, labelled lines and tables as the vendor's tools print them. Anything else is a ValueError."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from tagforge.tools.reports.report import Span

_UNKNOWN = {"", "?", "-", "undef", "NA", "N/A", "inf", "x"}
_NUMBER = re.compile(r"[-+]?\d{1,20}(\.\d{1,20})?(e[-+]?\d{1,2})?", re.ASCII)
_MAX_HEADING_LINES = 8


def number(text: str | None) -> float | None:
    text = (text or "").strip().removesuffix("ns").strip()
    if text in _UNKNOWN:
        return None
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a number")
    return float(text)


def count(text: str | None) -> int | None:
    text = (text or "").strip()
    if text in _UNKNOWN:
        return None
    if not re.fullmatch(r"\d{1,20}", text, re.ASCII):
        raise ValueError(f"{text[:40]!r} is not a count")
    return int(text)


def span(least: str | None, most: str | None) -> Span:
    if least is None or most is None:
        raise ValueError("it gives no latency or no interval")
    words = (word.strip() for word in (most, least) if word.strip() in _UNKNOWN)
    return Span(count(least), count(most), next(words, "") or "?")


def labelled(text: str, label: str) -> str | None:
    """The value on the first whole line of the form `label: value`."""
    match = re.search(rf"^[ |*]{{0,8}}{re.escape(label)} {{0,40}}:(.{{0,2000}})\n", text, re.M)
    return match[1].strip() if match else None


def release(version: str | None) -> str:
    match = re.search(r"\b20\d\d\.\d(\.\d)?", version or "")
    return match[0] if match else ""


def top_in_name(path: Path, ending: str) -> str | None:
    return path.name[: -len(ending)] or None if path.name.lower().endswith(ending) else None


def after(text: str, heading: str) -> str:
    _, found, rest = text.partition(heading)
    if not found:
        raise ValueError(f"it has no section {heading.strip('=+| ')!r}")
    return rest


def lines(text: str) -> Iterator[str]:
    """Lazily, since most readers stop near the top."""
    return (match[0].strip() for match in re.finditer(r"^.*", text, re.M))


def cells(line: str) -> list[str]:
    """Text after the last bar is no cell, so a line that was cut off gives no wrong number."""
    return [cell.strip() for cell in line.split("|")[1:-1]]


def named_row(names: list[str], row: list[str]) -> dict[str, str]:
    if len(row) != len(names):
        raise ValueError("a table's row is cut off")
    return dict(zip(names, row, strict=True))


def table_rows(text: str) -> Iterator[dict[str, str]]:
    """The rows of the first boxed table. A column's name joins the headings above it, in lower case."""
    headings: list[str] = []
    names: list[str] = []
    rules = 0
    for line in lines(text):
        if line.startswith("+-"):
            rules += 1
            if rules == 2:
                names = _column_names(headings)
        elif rules and not line.startswith("|"):
            return
        elif rules == 1:
            headings.append(line)
        elif rules:
            yield named_row(names, cells(line))


def first_row(text: str) -> dict[str, str]:
    for row in table_rows(text):
        return row
    raise ValueError("a table is missing")


def _column_names(headings: list[str]) -> list[str]:
    if not 0 < len(headings) <= _MAX_HEADING_LINES:
        raise ValueError("a table has no headings")
    bars = [[match.start() for match in re.finditer(r"\|", line)] for line in headings]
    rows = [(edges, ["", *cells(line), ""]) for edges, line in zip(bars, headings, strict=True)]
    return [
        " ".join(" ".join(titles[bisect_left(edges, end)] for edges, titles in rows).lower().split())
        for end in max(bars, key=len)[1:]
    ]


def xml_root(text: str) -> ElementTree.Element:
    if "<!DOCTYPE" in text:
        raise ValueError("it declares a document type")
    try:
        return ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(f"XML: {error}") from error


def element(root: ElementTree.Element, path: str) -> ElementTree.Element:
    found = root.find(path)
    if found is None:
        raise ValueError(f"it has no {path}")
    return found
