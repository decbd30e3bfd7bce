"""Reads EMP pattern files, current or older, as CMSSW and a board's capture write them."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tagforge.backends.board.emp import VALID, Pattern
from tagforge.errors import InputError
from tagforge.system.files import read_limited

MAX_BYTES = 1 << 26

_HEADING = re.compile(r"links?\s*:?((?:\s+\d{1,6})+)", re.I)
_FRAME = re.compile(r"frame\s+(\d{1,9})\s*:?", re.I)
_CURRENT_WORD = re.compile(r"\s+([01]?)([01]{4})\s+([0-9a-f]{16})(?!\S)", re.I)
_OLDER_WORD = re.compile(r"\s+(?:([01])s)?([01])v([0-9a-f]{16})(?!\S)", re.I)


def read_pattern(path: Path) -> Pattern:
    """A frame whose strobe is low carries nothing, so it counts as not valid."""
    lines = _lines(path)
    heading = next((match for _, line in lines if (match := _HEADING.fullmatch(line))), None)
    if heading is None:
        raise InputError(
            f"{path}: is not an EMP pattern file, as it has no line 'Link  000 001 ...'. "
            "Give the capture as plain text, unpacked."
        )
    links = tuple(map(int, heading[1].split()))
    if len(set(links)) < len(links):
        raise InputError(f"{path}: its heading lists a link twice. Capture the output again.")
    rows: list[list[tuple[int, int]]] = []
    form = None
    for number, line in lines:
        frame = _FRAME.match(line)
        if frame is None or int(frame[1]) != len(rows):
            raise InputError(
                f"{path}: line {number} should start with 'Frame {len(rows):04d}'. Capture the output again."
            )
        rest = " " + line[frame.end() :].lstrip()
        form = form or (_OLDER_WORD if _OLDER_WORD.match(rest) else _CURRENT_WORD)
        row, at = [], 0
        while word := form.match(rest, at):
            row.append((int(word[2], 2) & ~(VALID if word[1] == "0" else 0), int(word[3], 16)))
            at = word.end()
        if at < len(rest) or len(row) != len(links):
            raise InputError(
                f"{path}: line {number} should give flags and 16 hex digits for each of {len(links)} links. "
                "Check that the file is complete."
            )
        rows.append(row)
    if not rows:
        raise InputError(f"{path}: has no frames. Capture the output again.")
    table = np.array(rows, dtype=np.uint64)
    return Pattern(links, table[:, :, 0].astype(np.uint8), table[:, :, 1], form is _CURRENT_WORD)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    text = read_limited(path, MAX_BYTES, "Capture fewer links or frames.").decode("utf-8-sig", "replace")
    stripped = enumerate((line.strip() for line in text.splitlines()), 1)
    return ((number, line) for number, line in stripped if line and not line.startswith("#"))
