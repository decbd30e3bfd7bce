"""Reads the slowest path of every routed design whose timing report is in the history of a git clone."""

import io
import re
import subprocess
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_REPORT_NAME = re.compile(r"timing.*rout|(rout|impl)[^/]*timing")
_ARCHIVE_NAME = "tests/test_data.tar.xz"
# A cell's arc with its delay, or a routed net with its fan-out and delay.
_STEP = re.compile(
    r"(?P<site>\S+) +(?P<cell>\w+) \((?:Prop|Setup)_(?P<arc>\S+)\)\s+(?P<cell_ns>-?[\d.]+)"
    r"|net \(fo=(?P<fanout>\d+), routed\) +(?P<net_ns>[\d.]+)"
)
_KINDS = {"FD": "register", "LUT": "lut", "MUXF": "wide_mux", "CARRY": "carry"}


@dataclass(frozen=True)
class RoutedPath:
    """Delays are in picoseconds. `cells` starts with the register, and `nets` holds (fan-out, delay).

    A dedicated net has no fan-out. `period` is the shortest that the path allows, with set-up and skew.
    """

    repository: str
    name: str
    blob: str
    device: str
    speed_grade: str
    constraint: int
    period: int
    cells: tuple[tuple[str, int], ...]
    nets: tuple[tuple[int | None, int], ...]


def git(clone: Path, *words: str) -> bytes:
    return subprocess.run(["git", *words], cwd=clone, capture_output=True, check=True).stdout


def versions(clone: Path) -> list[tuple[str, str, str]]:
    """(path, blob, commit) of every version of every file."""
    log = git(
        clone, "log", "--all", "--raw", "--no-abbrev", "--no-renames", "--diff-filter=AM", "--format=%H"
    )
    found, commit = [], ""
    for line in filter(None, log.decode(errors="replace").splitlines()):
        if line.startswith(":"):
            found.append((line.split("\t")[1], line.split()[3], commit))
        else:
            commit = line
    return sorted(found)


def _reports(clone: Path) -> Iterator[tuple[str, str, bytes]]:
    for name, blob, _ in versions(clone):
        if _REPORT_NAME.search(Path(name).name) and name.endswith((".rpt", ".v")):
            yield name, blob, git(clone, "show", blob)
        elif name == _ARCHIVE_NAME:
            with tarfile.open(fileobj=io.BytesIO(git(clone, "show", blob))) as archive:
                for member in filter(lambda member: _REPORT_NAME.search(member.name), archive):
                    yield member.name, blob, archive.extractfile(member).read()


def routed_paths(folder: Path) -> list[RoutedPath]:
    """Of all clones in the folder. A path that several reports repeat counts once."""
    paths = {}
    for clone in sorted(folder.iterdir()):
        for name, blob, text in _reports(clone):
            if figures := slowest_path(text.decode(errors="replace")):
                path = RoutedPath(clone.name, name, blob, **figures)
                paths.setdefault((path.cells, path.nets), path)
    return list(paths.values())


def slowest_path(report: str) -> dict | None:
    """The one of least slack that leads from register to register through a core's kinds of cell."""
    device = re.search(r"\| Device +: (\S+)\s+\| Speed File +: (-\d)", report)
    paths = list(filter(None, map(_path, re.split(r"\n(?=Slack)", report)[1:])))
    if not (device and paths):
        return None
    slowest = min(paths, key=lambda path: path["constraint"] - path["period"])
    return {"device": device[1], "speed_grade": device[2]} | slowest


def _path(text: str) -> dict | None:
    def figure(label: str) -> int:
        found = re.search(rf"{label}\s*: +(-?[\d.]+)ns", text)
        return _ps(found[1]) if found else 0

    parts = re.split(r"\n +-{60,}.*", text)
    if (
        "Setup (Max at Slow" not in text
        or len(parts) < 4
        or len(set(re.findall(r"clocked by (\S+)", text))) != 1
    ):
        return None
    steps = list(_STEP.finditer(parts[2]))
    end = [step for step in _STEP.finditer(parts[3]) if step["cell"]][-1:]
    cells, nets = [*steps[::2], *end], steps[1::2]
    kinds = [_kind(cell["cell"] or "") for cell in cells]
    if not nets or len(cells) != len(nets) + 1 or None in kinds or not kinds[0] == kinds[-1] == "register":
        return None
    pins = [
        cell["arc"].split("_")[-1 if kind == "register" else -2]
        for cell, kind in zip(cells, kinds, strict=True)
    ]
    if pins[-1] != "D":
        return None
    timed_cells = [("clock_to_q", _ps(cells[0]["cell_ns"]))]
    for cell, kind, pin in zip(cells[1:-1], kinds[1:-1], pins[1:-1], strict=True):
        term = kind if kind != "carry" else "carry_from_carry" if pin == "CI" else "carry_from_data"
        timed_cells.append((term, _ps(cell["cell_ns"])))
    timed_nets = []
    for k, net in enumerate(nets):
        fanout, in_one_slice = int(net["fanout"]), cells[k]["site"] == cells[k + 1]["site"]
        dedicated = _is_dedicated(kinds[k], kinds[k + 1], pins[k + 1].split("[")[0], fanout, in_one_slice)
        timed_nets.append((None if dedicated else fanout, _ps(net["net_ns"])))
    constraint = figure("Requirement")
    period = constraint - figure(r"Slack \(\w+\)") - figure(r"User Uncertainty +\(UU\)")
    return {
        "constraint": constraint,
        "period": period,
        "cells": tuple(timed_cells),
        "nets": tuple(timed_nets),
    }


def _kind(cell: str) -> str | None:
    return next((kind for prefix, kind in _KINDS.items() if cell.startswith(prefix)), None)


def _is_dedicated(driver: str, reader: str, pin: str, fanout: int, in_one_slice: bool) -> bool:
    """As the compiler decides it, before placement: a cell's only register is taken to be in its slice."""
    if reader == "carry":
        return (driver, pin) in (("carry", "CI"), ("lut", "S")) or (driver == "lut" and in_one_slice)
    if reader == "register":
        return driver != "register" and (fanout == 1 or in_one_slice)
    return reader == "wide_mux" and pin != "S"


def _ps(nanoseconds: str) -> int:
    return round(1000 * float(nanoseconds))
