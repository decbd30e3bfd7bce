"""Builds every combination of taggers, clocks, parts and budgets, and tabulates their latencies."""

import math
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from tagforge.errors import InputError, flag_of
from tagforge.flow.build import DEFAULT_TAGGER
from tagforge.flow.sweep.options import AXES, SweepOptions
from tagforge.flow.sweep.plots import write_plots
from tagforge.flow.synth.options import SynthOptions
from tagforge.flow.synth.plan import plan_steps
from tagforge.options import Options
from tagforge.reports.cells import write_csv
from tagforge.reports.report import load_report
from tagforge.results import required_checks
from tagforge.system import process
from tagforge.system.files import atomic_output, text_hash
from tagforge.system.options import flags, from_keywords
from tagforge.system.threads import thread_pool, wait_for
from tagforge.tables import TableFile
from tagforge.target import BUNCH_CROSSING_NS, Target

MOST_POINTS = 10_000
COLUMNS = (
    *("tagger", "part", "clock_mhz", "budget_ns", "max_luts", "design", "origin", "verdict"),
    *("latency_cycles", "latency_ns", "bunch_crossings", "ii", "slowest_path_ns"),
    *("lut", "ff", "dsp", "bram18"),
    *("auc", "status", "folder", "message"),
)
_TIME_LIMIT_S = 7 * 24 * 3600.0
Row = dict[str, Any]


@dataclass(frozen=True)
class SweepPoint:
    tagger: str
    target: Target

    @property
    def folder(self) -> Path:
        """The same for the same point in any sweep, which is what lets a sweep resume and grow."""
        target = self.target
        words = [
            Path(self.tagger).stem[:40],
            target.part[:40],
            f"{target.clock_mhz:g}MHz",
            f"{target.budget_ns:g}ns",
        ]
        words += [f"{target.max_luts}LUT"] * bool(target.max_luts)
        unique = text_hash(repr((self.tagger, target)))[:6]
        return Path("points", re.sub(r"[^\w.-]+", "_", "-".join([*words, unique])))


def sweep(
    taggers: str | os.PathLike | Iterable[str | os.PathLike] = (),
    output: str | os.PathLike = "build/sweep",
    *,
    data: str | os.PathLike | None = None,
    test_data: str | os.PathLike | None = None,
    rate_data: str | os.PathLike | None = None,
    **options: Any,
) -> list[Row]:
    """Write sweep.csv and its plots, and return its rows: one per point, design and origin.

    Each point is a run of `tagforge build`, then of `tagforge synth` for a vendor `tool`. `options` are the
    command's, and the axes are the lists `clocks_mhz`, `parts`, `budgets_ns` and `lut_limits`.
    A point that fails does not stop the others: its `status` is that command's exit status.
    """
    folder = Path(output)
    chosen = from_keywords(SweepOptions, {name: options.pop(name, None) for name in flags(SweepOptions)})
    # A required check may be one that only `synth` runs, so it is judged once both commands have ended.
    required = Options.of(options).require
    options.pop("require", None)
    if single := options.keys() & AXES:
        raise InputError(f"sweep takes no {min(single)}. Give the list {AXES[min(single)]}.")
    taggers = taggers or DEFAULT_TAGGER
    taggers = list(taggers) if isinstance(taggers, Iterable) and not isinstance(taggers, str) else [taggers]
    given = {"data": data, "test_data": test_data, "rate_data": rate_data}
    tables = {name: table for name, table in given.items() if table is not None}
    if not all(isinstance(each, str | os.PathLike) for each in (*taggers, *tables.values())):
        raise InputError("sweep builds in other processes, so it takes files. Save the model and the table.")
    points = _points(taggers, chosen)
    building, synthesis = _arguments(options | _table_options(tables)), None
    if chosen.tool != "yosys":
        # A missing tool shows before the builds, not after each.
        plan_steps(SynthOptions(chosen.tool, chosen.through))
        synthesis = _arguments({"tool": chosen.tool, "through": chosen.through})
    with atomic_output(folder / "sweep.csv", _is_sweep_table) as table:
        with thread_pool(chosen.jobs or max(1, process.usable_cores() // 2)) as pool:
            running = [
                pool.submit(_measure, point, folder, building, synthesis, required) for point in points
            ]
            wait_for("Sweeping", running)
        rows = [row for job in running for row in job.result()]
        write_csv(table, [COLUMNS, *([row[column] for column in COLUMNS] for row in rows)])
    write_plots(folder, rows)
    return rows


def _points(taggers: Sequence[str | os.PathLike], chosen: SweepOptions) -> list[SweepPoint]:
    axes = [list(dict.fromkeys(os.fspath(tagger) for tagger in taggers)), *chosen.axes]
    if not 0 < (count := math.prod(map(len, axes))) <= MOST_POINTS:
        raise InputError(f"The sweep has {count:,} points. Give 1 to {MOST_POINTS:,}.")
    return [
        SweepPoint(tagger, Options.of(dict(zip(AXES, values, strict=True))).target)
        for tagger, *values in product(*axes)
    ]


def _table_options(tables: dict[str, str | os.PathLike]) -> dict[str, Any]:
    """The command line has one choice of tree and columns for all its tables."""
    choices = [
        {"tree": file.tree, "column": [f"{name}={own}" for name, own in sorted(file.columns.items())]}
        for file in map(TableFile.of, tables.values())
    ]
    if any(choice != choices[0] for choice in choices):
        raise InputError("sweep reads all its tables alike. Give each the same tree and columns.")
    return {name: os.fspath(table) for name, table in tables.items()} | (choices[0] if choices else {})


def _arguments(options: dict[str, Any]) -> list[str]:
    arguments = []
    for name, value in options.items():
        flag = flags(Options).get(name, flag_of(name))
        if value is True:
            arguments.append(flag)
        elif value is not None and value is not False:
            items = value if isinstance(value, list | tuple) else [value]
            arguments += [f"{flag}={item}" for item in items]
    return arguments


def _measure(
    point: SweepPoint,
    sweep_folder: Path,
    building: list[str],
    synthesis: list[str] | None,
    required: Sequence[str],
) -> list[Row]:
    """Each command resumes by itself, and its own process keeps a crash from the other points."""

    def run(*arguments: str) -> process.Finished:
        # -P keeps the working directory off the import path.
        command = [sys.executable, "-P", "-m", "tagforge", *arguments]
        return process.run(command, cwd=Path.cwd(), timeout_s=_TIME_LIMIT_S)

    folder = sweep_folder / point.folder
    limits = {name: getattr(point.target, name) for name in AXES}
    common = {"tagger": point.tagger, **limits, "folder": point.folder.as_posix()}
    finished = run("build", *building, *_arguments({**limits, "output": folder}), "--", point.tagger)
    # Only a build that has written its folder names the report. An older one may be there otherwise.
    if finished.status not in (0, 1) or not finished.output.rstrip().endswith("report.html"):
        return [dict.fromkeys(COLUMNS) | common | {"status": 2, "message": _last_message(finished)}]
    if synthesis is not None and load_report(folder).sources["hls"]:
        finished = run("synth", *synthesis, "--", str(folder))
    report = load_report(folder)
    failures = report.failures + required_checks(report.all_checks, required)
    failed = [f"{check.name}: {check.detail}" for check in failures]
    status = max(finished.status, int(bool(failed))) if finished.status in (0, 1) else 2
    message = "; ".join(failed) if status == 1 and failed else _last_message(finished) if status else ""
    common |= {"auc": report.accuracy.auc, "status": status, "message": message.replace("\n", " ")}
    rows = []
    for result in report.results:
        figures = {name: value for name, value in asdict(result).items() if name in COLUMNS}
        crossings = result.latency_ns and round(result.latency_ns / BUNCH_CROSSING_NS, 3)
        verdict = report.checks[f"{result.design}_budget"].value
        rows.append(common | figures | {"bunch_crossings": crossings, "verdict": verdict})
    return [dict.fromkeys(COLUMNS) | row for row in rows or [common]]


def _last_message(finished: process.Finished) -> str:
    lines = finished.output.strip().splitlines() or [f"ended with status {finished.status}"]
    errors = [line.removeprefix("tagforge: ") for line in lines if line.startswith("tagforge: ")]
    return (errors or lines)[-1]


def _is_sweep_table(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(1000).strip() == ",".join(COLUMNS).encode()
