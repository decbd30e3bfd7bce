"""A sweep's latency against the clock and against the size, with the budget as a line."""

from collections import defaultdict
from itertools import cycle
from pathlib import Path
from typing import Any

from tagforge.reports.figures import RED, SERIES, log_scale, plot, svg_text
from tagforge.results import DESIGNS, ORIGINS
from tagforge.system.files import atomic_output
from tagforge.target import BUNCH_CROSSING_NS, Target

_PLOTS = {"latency_by_clock.svg": ("clock_mhz", "Clock (MHz)"), "latency_by_size.svg": ("lut", "LUTs")}
_SETTINGS = {"tagger": "{}", "part": "{}", "budget_ns": "{:g} ns", "max_luts": "{} LUTs"}


def write_plots(folder: Path, rows: list[dict[str, Any]]) -> None:
    budgets = sorted({Target.budget_ns, *(row["budget_ns"] for row in rows)})
    for name, (column, title) in _PLOTS.items():
        series = _series(rows, column)
        with plot(7.5, 4.2) as axes:
            for (label, members), colour in zip(series.items(), cycle(SERIES)):
                members.sort(key=lambda row: row["clock_mhz"])
                x, y = ([row[key] for row in members] for key in (column, "latency_ns"))
                is_estimate = all(row["origin"] == "estimate" for row in members)
                axes.plot(
                    x, y, ":o" if is_estimate else "-o", color=colour, markersize=4, lw=1, label=f" {label}"
                )
            if failed := [
                row for members in series.values() for row in members if row["verdict"] == "failed"
            ]:
                x, y = ([row[key] for row in failed] for key in (column, "latency_ns"))
                axes.plot(x, y, "x", color=RED, markersize=9, label=" misses its budget or clock")
            for budget in budgets:
                axes.axhline(budget, color=RED, lw=1)
                axes.text(
                    0.01,
                    budget,
                    f"{budget:g} ns",
                    color=RED,
                    va="bottom",
                    transform=axes.get_yaxis_transform(),
                )
            axes.set(xlabel=title, ylabel="Latency (ns)", ylim=(0, 1.05 * axes.get_ylim()[1]))
            scales = (lambda ns: ns / BUNCH_CROSSING_NS, lambda crossings: crossings * BUNCH_CROSSING_NS)
            axes.secondary_yaxis("right", functions=scales).set_ylabel("Bunch crossings")
            sizes = [row[column] for members in series.values() for row in members]
            if column == "lut" and sizes and max(sizes) > 10 * min(sizes) > 0:
                log_scale(axes, "x")
            if series:
                axes.figure.legend(loc="outside lower center", ncols=2)
            with atomic_output(
                folder / name, lambda path: b">tagforge<" in path.read_bytes()[:2000]
            ) as scratch:
                scratch.write_text(svg_text(axes), encoding="utf-8")


def _series(rows: list[dict[str, Any]], column: str) -> dict[str, list[dict[str, Any]]]:
    """Each design's most trustworthy figures, grouped by whatever varies besides the clock."""
    known = [row for row in rows if row["latency_ns"] is not None and row[column] is not None]
    ranked = sorted(known, key=lambda row: ORIGINS.index(row["origin"]))
    best = {(row["folder"], row["design"]): row for row in ranked}
    varying = [key for key in _SETTINGS if key == "tagger" or len({row[key] for row in rows}) > 1]
    series = defaultdict(list)
    for row in best.values():
        settings = [_SETTINGS[key].format(row[key]) for key in varying if row[key] is not None]
        series[f"{', '.join(settings)}: {DESIGNS[row['design']]} ({row['origin']})"].append(row)
    return dict(sorted(series.items()))
