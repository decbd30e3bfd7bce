"""Draws docs/frontier.svg: on jets, test AUC against LUTs and latency, and QCD rejection against LUTs."""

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
    """Per tool, the points (LUTs, AUC), (nanoseconds, AUC) and (LUTs, rejection)."""
    lines = {}
    for tool, own in designs("jets").items():
        by_size = front(own)
        by_latency = []
        timed = (design for design in own if "latency_cycles" in design)
        for design in sorted(timed, key=lambda design: (design["latency_cycles"], -design["test_auc"])):
            if not by_latency or design["test_auc"] > by_latency[-1][1]:
                by_latency.append(
                    (round(design["latency_cycles"] * Target().clock_ns, 2), design["test_auc"])
                )
        aucs, rejections = (
            [(one["lut"], one[key]) for one in by_size] for key in ("test_auc", "rejection_at_50")
        )
        lines[tool] = aucs, by_latency, rejections
    return lines


def fingerprint():
    """Of the points. The picture holds it, as its own bytes change with the version of Matplotlib."""
    return sha256(json.dumps(_lines()).encode()).hexdigest()


def draw(path):
    import matplotlib as mpl
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter, ScalarFormatter

    figure = Figure(figsize=(10, 3.5), layout="constrained")
    size, latency, rejection = figure.subplots(1, 3, width_ratios=(3, 2, 3))
    latency.sharey(size)
    for tool, lines in _lines().items():
        colour, marker = _STYLES[tool]
        weight = {"ms": 5, "lw": 1.8, "zorder": 3} if tool == OURS else {"ms": 2.8, "lw": 1}
        for axes, points in zip((size, latency, rejection), lines, strict=True):
            axes.plot(*zip(*points, strict=True), marker=marker, color=colour, label=tool, **weight)
    for axes, power in ((size, "Test AUC"), (rejection, "QCD rejection at 50% efficiency")):
        axes.set(xscale="log", xlabel="LUTs", ylabel=power, xticks=(50, 100, 200, 500, 1000, 3000))
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    latency.set(xlabel="Latency at 360 MHz (ns)", xlim=(0, None))
    for axes in (size, latency, rejection):
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *size.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False, fontsize=9
    )
    with mpl.rc_context({"svg.hashsalt": "frontier", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Description": fingerprint()})
