"""Draws docs/frontier.svg: test AUC against LUTs and against latency, on jets."""

import json
from hashlib import sha256

from benchmarks.frontier.choice import front
from benchmarks.pages.frontier import OURS, designs
from tagforge.target import Target

_STYLES = {
    OURS: ("#0b5cad", "o"),
    "HGQ-LUT": ("#c2410c", "s"),
    "HGQ2": ("#6b7280", "D"),
    "qxgb": ("#15803d", "^"),
}


def _lines():
    """Per tool, the points (LUTs, AUC) and (nanoseconds, AUC)."""
    lines = {}
    for tool, own in designs("jets").items():
        by_size = sorted(own, key=lambda build: build["lut"]) if tool == OURS else front(own)
        by_latency = []
        timed = (design for design in own if "latency_cycles" in design)
        for design in sorted(timed, key=lambda design: (design["latency_cycles"], -design["test_auc"])):
            if not by_latency or design["test_auc"] > by_latency[-1][1]:
                by_latency.append(
                    (round(design["latency_cycles"] * Target().clock_ns, 2), design["test_auc"])
                )
        lines[tool] = [(design["lut"], design["test_auc"]) for design in by_size], by_latency
    return lines


def fingerprint():
    """Of the points. The picture holds it, as its own bytes change with the version of Matplotlib."""
    return sha256(json.dumps(_lines()).encode()).hexdigest()


def draw(path):
    import matplotlib as mpl
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter, ScalarFormatter

    figure = Figure(figsize=(8.4, 3.3), layout="constrained")
    size, latency = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    for tool, lines in _lines().items():
        colour, marker = _STYLES[tool]
        weight = {"ms": 5, "lw": 1.8, "zorder": 3} if tool == OURS else {"ms": 2.8, "lw": 1}
        for axes, points in zip((size, latency), lines, strict=True):
            axes.plot(*zip(*points, strict=True), marker=marker, color=colour, label=tool, **weight)
    size.set(xscale="log", xlabel="LUTs", ylabel="Test AUC", xticks=(50, 100, 200, 500, 1000, 2000))
    size.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    latency.set(xlabel="Latency at 360 MHz (ns)", xlim=(0, None))
    for axes in (size, latency):
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*size.get_legend_handles_labels(), loc="outside right upper", frameon=False, fontsize=9)
    with mpl.rc_context({"svg.hashsalt": "frontier", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Description": fingerprint()})
