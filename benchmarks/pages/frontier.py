"""tagforge beside its peers, as the README and docs/benchmarks.md show it."""

from collections import Counter

from benchmarks.frontier.choice import BUDGETS, TARGETS, best_within, reaches, smallest_reaching
from benchmarks.pages.markdown import commits, listed, span, table
from benchmarks.results import stored

OURS = "tagforge"
_PEERS = {"hgq_lut": "HGQ-LUT", "hgq2": "HGQ2", "qxgb": "qxgb"}


def designs(name):
    """Each tool's designs on one table. Ours are the builds of the first seed."""
    builds = [build for build in stored("frontier/builds").values() if build["table"] == name]
    peers = stored("frontier/peers")
    return {OURS: [build for build in builds if not build["options"].get("seed")]} | {
        title: peers[f"{name}-{peer}"]["designs"]
        for peer, title in _PEERS.items()
        if f"{name}-{peer}" in peers
    }


def _reaching(tool, own, target):
    if tool == OURS:
        return [build for build in own if build["test_auc"] >= target]
    return [design for design in own if reaches(design, target) and "latency_cycles" in design]


def _smallest(tool, own, target):
    if tool != OURS:
        return smallest_reaching(own, target)
    # Each of our builds has already chosen on the validation rows.
    return min(_reaching(tool, own, target), key=lambda build: build["lut"], default=None)


def _by_auc(name):
    tools = designs(name)
    cells = {tool: [_smallest(tool, own, target) for target in TARGETS[name]] for tool, own in tools.items()}
    rows = [
        (tool, *(f"{one['lut']:,}/{one['latency_cycles']}" if one else "–" for one in row))
        for tool, row in cells.items()
    ]
    ratios, cycle_ratios, smaller, quicker = [], [], {}, {}
    kinds = ("smaller", smaller), ("quicker", quicker)
    for k, target in enumerate(TARGETS[name]):
        luts = {tool: row[k]["lut"] for tool, row in cells.items() if row[k]}
        cycles = {
            tool: min(one["latency_cycles"] for one in _reaching(tool, tools[tool], target)) for tool in luts
        }
        for figures, wins in ((luts, smaller), (cycles, quicker)):
            # On a tie, ours comes first.
            if figures and (best := min(figures, key=figures.get)) != OURS:
                wins.setdefault(best, []).append(f"{target:.3f}")
        if OURS in luts and len(luts) > 1:
            ratios.append(luts.pop(OURS) / min(luts.values()))
            cycle_ratios.append(cycles.pop(OURS) / min(cycles.values()))
    wins = [
        f"{tool} is {' and '.join(f'{word} at {listed(won[tool])}' for word, won in kinds if tool in won)}."
        for tool in smaller | quicker
    ]
    return {
        "table": table(("Test AUC", *(f"{target:.3f}" for target in TARGETS[name])), rows),
        "ratios": span(ratios, ".2f") if ratios else None,
        "cycle_ratios": cycle_ratios,
        "wins": " ".join(wins) or "No peer is smaller or quicker at these AUCs.",
    }


def _by_budget():
    tools = designs("jets")
    rows = {tool: [best_within(tools[tool], most) for most in BUDGETS] for tool in (OURS, "HGQ-LUT")}
    cell = "{test_auc:.4f}/{rejection_at_50:.1f}/{latency_cycles}".format_map
    cells = [(tool, *(cell(one) if one else "–" for one in row)) for tool, row in rows.items()]
    return table(("Budget in LUTs", *BUDGETS), cells)


def figures():
    builds, tail, peers = (stored(f"frontier/{name}") for name in ("builds", "tail", "peers"))
    signals = tail["genericity"]["signals"].values()
    return {
        "commits": commits(*builds.values()),
        "default": builds["default-forest"],
        "six_classes": [builds[f"default-{name}"]["cpu_s"] for name in ("landsat", "letters")],
        "tail": tail["default-forest"]["signal_at_0.001"],
        "tail_commit": commits(*tail.values()),
        "kept_significance": [own["kept"] for own in signals],
        "verdicts": Counter(own["target"] for own in signals),
        "second_budgets": [
            build["cpu_s"] for build in designs("jets")[OURS] if build["cache"] == "of earlier budgets"
        ],
        "by_budget": _by_budget(),
        **{name: _by_auc(name) for name in TARGETS},
        "sweeps": {
            "run": sum(len(entry["sweeps"]) for entry in peers.values()),
            "not_run": sum(entry["sweeps_not_run"] for entry in peers.values()),
        },
    }
