"""Whether a core keeps its float tagger's power on every test signal."""

from collections.abc import Sequence

import numpy as np

from tagforge.errors import InputError
from tagforge.studies.analysis import Analysis
from tagforge.studies.estimates import MISSED, UNDECIDED, Replicas, estimate, ratio, spread
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Row, Table
from tagforge.studies.power import Case, measure, power_table, roc_plot
from tagforge.studies.scorers import Scorer
from tagforge.studies.signals import (
    MASS_WINDOWS,
    PT_WINDOWS,
    TEST_SIGNALS,
    UNSEEN,
    Benchmark,
    every_test_sample,
    own_benchmarks,
    require_filled,
)

LEAST_KEPT = 0.95
_SHOWN = {"seen": "a kind seen in training", "unseen": "a kind not seen in training", "other": "other"}
_KINDS = tuple(_SHOWN)


def genericity(analysis: Analysis) -> Findings:
    jets = analysis.test_jets(*every_test_sample())
    wanted = [Benchmark(name, mass, pt) for name, mass in MASS_WINDOWS.items() for pt in PT_WINDOWS.values()]
    benchmarks = require_filled([*wanted, *own_benchmarks(jets)], jets)
    benchmarks = sorted(benchmarks, key=lambda benchmark: _KINDS.index(_kind(benchmark.process)))
    pairs = _pairs(analysis.subjects(with_cores=True))
    measured = [
        measure(Case(each, jets, [scorer for pair in pairs for scorer in pair])) for each in benchmarks
    ]

    windows: list[Row] = []
    signals: list[Row] = []
    kinds: list[Row] = []
    panels = []
    for k, (tagger, _) in enumerate(pairs):
        kept: dict[str, list[Replicas]] = {}
        for benchmark, powers in zip(benchmarks, measured, strict=True):
            before, after = (power.figures["improvement_at_50"] for power in powers[2 * k : 2 * k + 2])
            share = ratio(after, before)
            where = {name: powers[2 * k].row()[name] for name in ("signal", "pt", "signal_jets", "qcd_jets")}
            figures = {"float": estimate(before), "core": estimate(after)}
            windows.append({"tagger": tagger.name, **where, **figures, **_judged(share)})
            kept.setdefault(benchmark.process, []).extend([share] if estimate(share) else [])
        means = {name: _mean(shares) for name, shares in kept.items()}
        signals += [
            {"tagger": tagger.name, "signal": name, "kind": _kind(name), **_judged(mean)}
            for name, mean in means.items()
        ]
        for kind in _KINDS:
            if shares := [share for name in kept if _kind(name) == kind for share in kept[name]]:
                kinds.append({"tagger": tagger.name, "kind": kind, **_judged(_mean(shares))})
        panels.append(_panel(tagger.name, means))

    what = "Significance improvement at 50% efficiency, core over float"
    return Findings(
        [
            Table("signals", f"{what}, averaged over each signal's pT windows", signals),
            Table("kinds", "The same, averaged over the kinds that training sees and does not see", kinds),
            Table("windows", what, windows, detail=True),
            power_table(measured, detail=True),
        ],
        [
            Plot("kept", "", "Significance improvement, core / float", panels, columns=1),
            roc_plot(measured, columns=5),
        ],
        [f"The target is {LEAST_KEPT} or more. It is undecided while it lies within two standard errors."],
        [
            f"the core of {row['tagger']} loses over {1 - LEAST_KEPT:.0%} on {row['signal']}"
            for row in signals
            if row["target"] == MISSED
        ],
    )


def _kind(process: str) -> str:
    return "unseen" if process in UNSEEN else "seen" if process in TEST_SIGNALS else "other"


def _pairs(scorers: Sequence[Scorer]) -> list[tuple[Scorer, Scorer]]:
    floats = {scorer.name: scorer for scorer in scorers if not scorer.is_core}
    cores = [scorer for scorer in scorers if scorer.is_core]
    if alone := [core.name for core in cores if core.name not in floats]:
        raise InputError(
            f"Core {alone[0]} was built from an integer model, so its folder holds no float tagger. "
            "Give the folder of the build that started from the recipe or the float model."
        )
    return [(floats[core.name], core) for core in cores]


def _mean(shares: Sequence[Replicas]) -> Replicas | None:
    """Geometric, so that a loss and an equal gain cancel, and weighted by the inverse variance."""
    if not shares:
        return None
    logarithms = np.log(np.column_stack(shares))
    return np.exp(np.average(logarithms, axis=1, weights=1 / np.maximum(spread(logarithms), 0.01) ** 2))


def _judged(share: Replicas | None) -> Row:
    kept = None if share is None else estimate(share)
    return {"kept": kept, "target": kept.verdict(LEAST_KEPT) if kept else UNDECIDED}


def _panel(name: str, means: dict[str, Replicas | None]) -> Panel:
    known = {process: mean for process, mean in means.items() if mean is not None}
    curves = []
    for kind in _KINDS:
        if members := [process for process in known if _kind(process) == kind]:
            shares = np.column_stack([known[process] for process in members])
            curves.append(Curve(_SHOWN[kind], np.array(members), shares[0], spread(shares)))
    guides = [Curve(f"{level:g}", np.array([-1, len(known)]), np.full(2, level)) for level in (1, LEAST_KEPT)]
    return Panel(f"{name}, at 50% signal efficiency", curves, guides)
