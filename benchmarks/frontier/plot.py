"""Draws docs/frontier.svg and prints the tables, from frontier.json and peers.json in results/."""

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from benchmarks.folders import ROOT
from benchmarks.results import stored

STYLES = {
    ("tagforge", ""): ("tagforge", "#0b5cad", "-o"),
    ("hgq2", "plain"): ("HGQ2", "#c2410c", "-s"),
    ("hgq2", "helped"): ("HGQ2, helped", "#c2410c", ":s"),
    ("qxgb", "plain"): ("qxgb", "#15803d", "-^"),
    ("qxgb", "helped"): ("qxgb, helped", "#15803d", ":^"),
    ("qkeras", "usual"): ("Uniform QKeras", "#6b7280", "-D"),
    ("xgboost", "usual"): ("Unpruned XGBoost", "#6b7280", "-v"),
}


def designs(table):
    """Per tool, the designs that meet the clock. Of ours, those of the first seed."""
    ours = [
        build
        for build in stored("frontier/builds").values()
        if build["table"] == table and build["options"].get("seed") == 0
    ]
    peers = {
        (entry["peer"], entry["variant"]): [point for point in entry["points"] if point["meets_clock"]]
        for entry in stored("frontier/peers").values()
        if entry["table"] == table
    }
    return {tool: points for tool, points in ({("tagforge", ""): ours} | peers).items() if points}


def front(points, cost):
    kept = []
    for point in sorted(points, key=lambda point: (point[cost], -point["test_auc"])):
        if not kept or point["test_auc"] > kept[-1]["test_auc"]:
            kept.append(point)
    return [point[cost] for point in kept], [point["test_auc"] for point in kept]


def draw(path):
    figure = Figure(figsize=(8.4, 3.1), layout="constrained")
    size, latency = figure.subplots(1, 2, sharey=True)
    for tool, points in designs("jets").items():
        label, colour, line = STYLES[tool]
        face = "white" if tool[1] == "helped" else colour
        for axes, cost in ((size, "lut"), (latency, "latency_ns")):
            axes.plot(*front(points, cost), line, color=colour, mfc=face, ms=4, lw=1.4, label=label)
    size.set(xscale="log", xlabel="LUTs (Yosys)", ylabel="Test AUC", xticks=(200, 500, 1000, 2000, 5000))
    size.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    latency.set(xlabel="Latency at 360 MHz (ns)", xlim=(0, None))
    for axes in (size, latency):
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*size.get_legend_handles_labels(), loc="outside right upper", frameon=False, fontsize=9)
    with mpl.rc_context({"svg.hashsalt": "frontier", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def comparison(table):
    """Fewest LUTs and fewest cycles at each AUC, which need not be one design."""
    states = {
        (entry["peer"], entry["variant"], target["test_auc"]): target["state"]
        for entry in stored("frontier/peers").values()
        if entry["table"] == table
        for target in entry["targets"]
    }
    targets = sorted({target for _, _, target in states})
    yield "| Test AUC | " + " | ".join(f"{target:.3f}" for target in targets) + " |"
    yield "|---" * (len(targets) + 1) + "|"
    for tool, points in designs(table).items():
        cells = []
        for target in targets:
            reaching = [point for point in points if point["test_auc"] >= target]
            luts, cycles = ([point[cost] for point in reaching] for cost in ("lut", "latency_cycles"))
            cells.append(
                f"{min(luts):,} / {min(cycles)}" if reaching else states.get((*tool, target), "not reached")
            )
        yield f"| {STYLES[tool][0]} | " + " | ".join(cells) + " |"


if __name__ == "__main__":
    draw(ROOT / "docs" / "frontier.svg")
    for name in dict.fromkeys(entry["table"] for entry in stored("frontier/peers").values()):
        print(f"\n{name}\n", *comparison(name), sep="\n")
