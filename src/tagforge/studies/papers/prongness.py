"""The classes that the prongness tagger of arXiv:2305.04957 gives to five signals."""

import numpy as np
from numpy.typing import NDArray

from tagforge.decisions.prongs import LABELS, UNDEFINED, decide
from tagforge.errors import InputError
from tagforge.studies.analysis import Analysis
from tagforge.studies.estimates import efficiency, estimate
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Row, Table
from tagforge.studies.jets import JetSet
from tagforge.studies.papers.second_paper import (
    CENTRAL_95,
    FIVE,
    GROOMING,
    benchmark_of,
    five_signals,
    trained,
    training_jets,
)
from tagforge.studies.scorers import margins_in
from tagforge.studies.signals import (
    FEWEST_JETS,
)
from tagforge.taggers.recipes import load_recipe

_CLASSES = {0: "background", 2: "2P", 3: "3P", 4: "4P", UNDEFINED: "undefined"}
_P_MIN_SCAN = np.arange(25, 100, 5) / 100


def _percentages(classes: NDArray, weights: NDArray) -> NDArray[np.float64]:
    return np.array([100 * (weights @ (classes == code)) / weights.sum() for code in _CLASSES])


def _classes(jets: JetSet, margins: NDArray, p_min: float) -> Row:
    decided = decide(margins, p_min)
    return {kind: estimate(100 * efficiency(jets, decided == code)) for code, kind in _CLASSES.items()}


def prongness(analysis: Analysis) -> Findings:
    """Figures 6 and 7, and Table 1."""
    signals, p_min = five_signals(analysis), analysis.options.p_min
    given = analysis.given()
    for scorer in given:
        if (count := margins_in(scorer.outputs(next(iter(signals.values())))).shape[1]) != len(LABELS):
            raise InputError(
                f"{scorer.label} has {count} of the four scores for QCD and 2, 3 and 4 prongs. "
                "Give a tagger like the recipe prongness."
            )
    rows: list[Row] = []
    scan: list[Row] = []
    curves: dict[str, list[Curve]] = {}
    for scorer in [*given, *trained(analysis, "prongness")]:
        for name, jets in signals.items():
            margins = margins_in(scorer.outputs(jets))
            where: Row = {
                "tagger": scorer.label,
                "benchmark": name,
                "signal": FIVE[name][0],
                "jets": len(jets),
            }
            rows.append(where | _classes(jets, margins, p_min))
            scanned = np.array([_percentages(decide(margins, each), jets.weight) for each in _P_MIN_SCAN])
            scan += [where | {"p_min": each} | _classes(jets, margins, each) for each in _P_MIN_SCAN.tolist()]
            drawn = curves.setdefault(f"{scorer.name} on {name}\n{benchmark_of(*FIVE[name]).title}", [])
            drawn += [
                Curve("" if drawn else kind, _P_MIN_SCAN, scanned[:, k], colour=kind, dashed=scorer.is_core)
                for k, kind in enumerate(_CLASSES.values())
            ]
    panels = [Panel(title, drawn) for title, drawn in curves.items()]
    return Findings(
        [
            Table("classes", f"Percentage of jets in each class at P_min = {p_min:g}", rows),
            Table(
                "intervals", "Its central 95% over trainings on resampled sets", _intervals(analysis, signals)
            ),
            Table("scan", "Percentage of jets in each class against P_min", scan, detail=True),
        ],
        [Plot("scan", "P_min", "Jets (%); dashed for a core", panels)],
        [f"Not run, for lack of {FEWEST_JETS} jets: {name}." for name in FIVE if name not in signals],
    )


def _intervals(analysis: Analysis, signals: dict[str, JetSet]) -> list[Row]:
    p_min, ends = analysis.options.p_min, np.cumsum([len(jets) for jets in signals.values()])

    def measure(margins: NDArray) -> list[NDArray]:
        classes = np.split(decide(margins, p_min), ends[:-1])
        return [_percentages(each, jets.weight) for each, jets in zip(classes, signals.values(), strict=True)]

    test = JetSet.joined(list(signals.values()))
    shares = analysis.retrained(
        load_recipe("prongness"), training_jets(analysis), GROOMING, test, measure, f"{p_min} {ends}"
    )
    lows, highs = np.quantile(shares, CENTRAL_95, axis=0).tolist()
    return [
        {
            "benchmark": name,
            "retrainings": len(shares),
            "end": end,
            **dict(zip(_CLASSES.values(), values, strict=True)),
        }
        for name, low, high in zip(signals, lows, highs, strict=True)
        for end, values in (("low", low), ("high", high))
    ]
