"""The plots of the data sheet. Each draws on one pair of axes, from the report alone."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from tagforge.reports.figures import BLUE, GREY, INK, RED, SERIES, log_scale
from tagforge.reports.physics import MassSpectrum
from tagforge.reports.report import Report
from tagforge.results import Result

_SHORT_NAMES = {"rtl": "Verilog", "hls": "HLS"}


def roc(axes: Axes, report: Report) -> None:
    assert report.plots and report.plots.roc
    curves = report.plots.roc
    for k, colour in zip(range(len(curves["core"])), cycle(SERIES)):
        for name, style, shade in (
            ("float", "--", colour if len(curves["core"]) > 1 else INK),
            ("core", "-", colour),
        ):
            passing = np.array(curves[name][k])
            seen = passing > 0
            signal = np.array(curves["signal"])[seen]
            axes.plot(signal, 1 / passing[seen], style, color=shade, lw=1.3, label=None if k else name)
    axes.set(xlabel="Signal efficiency", ylabel="Background rejection", xlim=(0, 1))
    log_scale(axes, "y")
    axes.legend()


def agreement(axes: Axes, report: Report) -> None:
    assert report.plots and report.plots.scores
    scores = report.plots.scores
    axes.plot(scores["float"], scores["core"], ".", color=BLUE, markersize=2.5, alpha=0.5, markeredgewidth=0)
    axes.axline((scores["float"][0],) * 2, slope=1, color=INK, lw=0.7, ls="--")
    axes.set(xlabel="Float margin", ylabel="Core score")


def mass_spectrum(axes: Axes, spectrum: MassSpectrum) -> None:
    edges, model = np.array(spectrum.edges), spectrum.model
    scaled = np.array(spectrum.background.shares) * sum(model.shares)
    axes.stairs(scaled, edges, color=GREY, fill=True, alpha=0.25, label="all, scaled")
    axes.errorbar(
        (edges[1:] + edges[:-1]) / 2, model.shares, model.errors, fmt=".", color=INK, lw=0.7, label="float"
    )
    axes.stairs(spectrum.core.shares, edges, color=BLUE, lw=1.3, label="core")
    axes.set(xlabel="Jet mass", ylabel="Share of all background", ylim=(0, 1.3 * axes.get_ylim()[1]))
    axes.legend(ncols=3, loc="upper center", columnspacing=0.8, handlelength=1.2)


def latency(axes: Axes, report: Report) -> None:
    results = [result for result in report.results if result.latency_ns is not None]
    budget = report.target.budget_ns
    values = [result.latency_ns or 0.0 for result in results]
    _bars(axes, results, values, [f"{value:.1f}" for value in values])
    axes.set(xlabel="Latency (ns)", xlim=(0, 1.2 * max(budget, *values)))
    _limit(axes, budget, "budget")


def resources(axes: Axes, report: Report) -> None:
    results = [result for result in report.results if result.lut is not None]
    target = report.target
    values = [result.lut or 0 for result in results]
    _bars(axes, results, values, [f"{value:,}" for value in values])
    limits = {"budget": target.max_luts, "device": target.capacity.lut if target.capacity else None}
    axes.set(xlabel="LUTs", xlim=(1, 8 * max(1, *values, *filter(None, limits.values()))))
    log_scale(axes, "x")
    axes.xaxis.set_major_formatter(FuncFormatter(_short_count))
    for name, limit in limits.items():
        if limit:
            _limit(axes, limit, name)


def frontier_of_size(axes: Axes, report: Report) -> None:
    _frontier(axes, report, [max(point.lut, 1) for point in report.search.frontier])
    if limit := report.target.max_luts:
        _limit(axes, limit, "budget")
    axes.set(xlabel="LUTs")
    log_scale(axes, "x")
    axes.legend()


def frontier_of_latency(axes: Axes, report: Report) -> None:
    target = report.target
    times = [point.latency_cycles * target.clock_ns for point in report.search.frontier]
    _frontier(axes, report, times)
    if target.budget_ns < 2 * max(times):
        _limit(axes, target.budget_ns, "budget")
    axes.set(xlabel="Latency (ns)")


def lut_parts(axes: Axes, report: Report) -> None:
    parts = sorted(report.lut_by_part.items(), key=lambda part: -part[1])
    if len(parts) > 7:
        parts[6:] = [("others", sum(luts for _, luts in parts[6:]))]
    names, luts = zip(*parts, strict=True)
    axes.bar_label(axes.barh(names, luts, 0.6, color=GREY), [f"{count:,}" for count in luts], padding=3)
    axes.set(xlabel="LUTs, as compiled", xlim=(0, 1.25 * max(luts)), ylim=(max(len(parts), 3) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=4)
    axes.grid(False, axis="y")


def _bars(axes: Axes, results: list[Result], values: list, labels: list[str]) -> None:
    names = [f"{_SHORT_NAMES[result.design]}\n{result.origin}" for result in results]
    bars = axes.barh(names, values, 0.6, color=BLUE)
    for bar, result in zip(bars, results, strict=True):
        if result.origin == "estimate":
            bar.set(facecolor="white", edgecolor=GREY, hatch="////")
    axes.bar_label(bars, labels, padding=3, bbox={"facecolor": "white", "lw": 0, "pad": 0.5})
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")


def _limit(axes: Axes, value: float, name: str) -> None:
    axes.axvline(value, color=RED, lw=1)
    axes.text(
        value, 1.01, name, color=RED, ha="center", va="bottom", size=8, transform=axes.get_xaxis_transform()
    )


def _short_count(value: float, _: int) -> str:
    return f"{value / 1e6:g}M" if value >= 1e6 else f"{value / 1e3:g}k" if value >= 1e3 else f"{value:g}"


def _frontier(axes: Axes, report: Report, costs: list[float]) -> None:
    """By the figure that the choice was made on: the AUC, or else the distance from the float model."""
    points, reference = report.search.frontier, report.search.float_validation_auc
    by_auc = reference is not None and report.search.rule not in ("faithful", "closest")
    keys = ("validation_auc" if by_auc else "relative_error", "method", "chosen")
    x, (y, methods, chosen) = np.array(costs), (np.array([getattr(p, key) for p in points]) for key in keys)
    if by_auc and reference:
        # The smallest candidates are far worse, and would flatten the part that matters.
        shown = y >= min(reference, y.max(), *y[chosen]) - 0.04
        x, y, methods, chosen = x[shown], y[shown], methods[shown], chosen[shown]
        axes.axhline(reference, color=INK, lw=0.7, ls="--", label="float")
    order = np.argsort(x, kind="stable")
    axes.step(
        x[order],
        (np.maximum if by_auc else np.minimum).accumulate(y[order]),
        where="post",
        color=GREY,
        lw=0.8,
    )
    for method, colour in zip(dict.fromkeys(methods), cycle(SERIES)):
        axes.plot(x[methods == method], y[methods == method], "o", color=colour, markersize=3, label=method)
    if chosen.any():
        axes.plot(x[chosen], y[chosen], "o", markersize=10, color=RED, markerfacecolor="none", label="chosen")
    axes.set_ylabel("Validation AUC" if by_auc else "RMS error over spread")
    axes.margins(0.08)
