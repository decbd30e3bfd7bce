"""Finds the separator, the header and the decimal mark in the first lines of a CSV file."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse

from tagforge.errors import InputError
from tagforge.tables.source import count_matches

SEPARATORS = (",", ";", "\t", "|", " ")
MAX_TITLE_LINES = 100
SAMPLE_LINES = 300
_NUMBER = re.compile(
    r"[-+−]?(?=[.,]?\d)[\d.,'\xa0\u202f ]+(e[-+]?\d+)?|[-+]?(nan|inf|infinity)|true|false", re.I
)
_HAS_DECIMALS = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?", re.I)
_LAST_MARK = re.compile(r"([.,])[^.,]*$")
# Three digits after the only mark may be thousands or thousandths.
EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# A spreadsheet's error values, such as #N/A and #DIV/0!, are cells.
_COMMENT = r"^[ \t]*#(?!N/A|NV\b|[A-Z/0]+[!?]|##).*\n?"


@dataclass(frozen=True)
class CsvLayout:
    """`marks` holds the decimal marks that some number shows beyond doubt."""

    separator: str
    header_lines: int
    columns: tuple[str, ...]
    numeric: tuple[bool, ...]
    marks: frozenset[str]


def tidied(text: str, separator: str, comments: bool = True) -> str:
    """Without comments, spaces before a quoted cell, and spaces that only align columns."""
    if separator == " ":
        text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    if "#" in text or ('"' in text and ' "' in text):
        quoted = rf'(?:^|(?<=[{separator}])) *("(?:[^"]++|"")*+")'
        text = re.sub(f"(?m){_COMMENT}|{quoted}" if comments else quoted, r"\1", text)
    return text


def find_layout(path: object, lines: Sequence[str], wanted: Sequence[str]) -> CsvLayout:
    """The header is the line that names most wanted columns, or else the first that fits the rows."""
    filled = [line for line in lines if line.strip(" \t\n,;|")]
    last = next((line for line in reversed(filled) if not re.match(_COMMENT, line)), "")
    # NumPy's savetxt writes the header as a comment.
    titles = [re.sub(r"^#[ \t]+", "", line) for line in lines[: MAX_TITLE_LINES + 1]]
    widths = {each: _width(_cells(last, each)) for each in SEPARATORS}

    def merit(choice: tuple[str, int]) -> tuple[int, bool, int]:
        names, width = _cells(titles[choice[1]], choice[0]), widths[choice[0]]
        words = sum(any(map(str.isalpha, name)) and not _is_number(name) for name in names)
        fits = _width(names) == width or (len(names) >= width > 1 and choice[0] != " ")
        return count_matches(names, wanted), fits and words > 0, words

    if not filled:
        raise InputError(f"{path}: holds no table. Give a header that names the columns, then a row per jet.")
    worded = [
        k for k, line in enumerate(titles) if not k or re.search(r"[^\W\d]", re.sub(r"\d[eE]", "", line))
    ]
    present = [each for each in SEPARATORS if each == "," or any(each in titles[k] for k in worded)]
    separator, header = max(((each, k) for each in present for k in worded), key=merit)
    names = _cells(titles[header], separator)
    if all(map(_is_number, filter(None, names))) or any(map(_HAS_DECIMALS.fullmatch, names)):
        raise InputError(
            f"{path}: has no header in its first {MAX_TITLE_LINES} lines. Add a line that names the columns."
        )
    for k, cells in enumerate(_cells(line, separator) for line in lines[:header]):
        if len(cells) == len(names) and all(map(_is_number, cells)):
            raise InputError(f"{path}: line {k + 1} holds numbers above the header. Put the header first.")
    body = [cells for cells in _rows("".join(lines[header + 1 :]), separator) if any(cells)]
    if not body and any(_width(_cells(line, separator)) == len(names) for line in lines[header + 1 :]):
        raise InputError(f"{path}: every row begins with #, as a comment does. Quote the first column.")
    # A separator may end the header and not the rows, or the reverse.
    if body and _width(names) <= len(body[0]) and _width(body[0]) <= len(names):
        names = (names + [""] * len(body[0]))[: len(body[0])]
    columns = [[cells[k] for cells in body if k < len(cells) and cells[k]] for k in range(len(names))]
    numeric = [not body or 2 * sum(map(_is_number, cells)) >= max(len(cells), 1) for cells in columns]
    numbers = {cell for cells, used in zip(columns, numeric, strict=True) if used for cell in cells}
    return CsvLayout(separator, header + 1, tuple(names), tuple(numeric), _decimal_marks(numbers))


def _rows(text: str, separator: str, comments: bool = True) -> list[list[str]]:
    reader = csv.reader(io.StringIO(tidied(text, separator, comments)), delimiter=separator)
    return [[cell.strip() for cell in cells] for cells in reader]


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(iter(_rows(line, separator, comments=False)), [])
    except csv.Error:  # a long line without this separator
        return []


def _width(cells: list[str]) -> int:
    return max((k + 1 for k, cell in enumerate(cells) if cell), default=0)


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _decimal_marks(cells: set[str]) -> frozenset[str]:
    lasts = (_LAST_MARK.search(cell) for cell in filterfalse(re.compile(EITHER_WAY).match, cells))
    return frozenset(last[1] for last in lasts if last and last.string.count(last[1]) == 1)
