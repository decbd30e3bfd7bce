"""The tagging power of the taggers of arXiv:2305.04957. Its mass and pT are after Recursive Soft Drop."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.jets.balance import BINS
from tagforge.metrics import auc
from tagforge.studies.analysis import Analysis
from tagforge.studies.estimates import binned, estimate, replicated
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Row, Table
from tagforge.studies.jets import JetSet, balanced
from tagforge.studies.power import Case, compare
from tagforge.studies.scorers import Scorer
from tagforge.studies.signals import (
    FEWEST_JETS,
    MASS_WINDOWS,
    TEST_SAMPLES,
    Benchmark,
    every_test_sample,
    generic_part,
)
from tagforge.taggers.recipes import load_recipe

GROOMING = "rsd"
_BY_PRONGS = {"2P": ("w", "a200_bb"), "3P": ("top",), "4P": ("h80_aa30_4b", "h200_ww")}
_UNTRAINED = ("n80_eqq", "h200_aa80_bbyy", "h400_tt")
FIVE = {
    "2P1": ("w", 1000),
    "2P2": ("a200_bb", 1500),
    "3P": ("top", 1000),
    "4P1": ("h80_aa30_4b", 1500),
    "4P2": ("h200_ww", 1000),
}
CENTRAL_95 = (0.025, 0.975)


def benchmark_of(process: str, least_pt: int) -> Benchmark:
    return Benchmark(process, MASS_WINDOWS[process], (least_pt, least_pt + 100))


def _test_jets(analysis: Analysis) -> JetSet:
    return analysis.test_jets(*every_test_sample(), grooming=GROOMING)


def training_jets(analysis: Analysis) -> JetSet:
    return generic_part(analysis.training_jets("xgent", grooming=GROOMING))


def trained(analysis: Analysis, recipe: str) -> list[Scorer]:
    return analysis.train(
        recipe.removesuffix("_paper"), load_recipe(recipe), training_jets(analysis), GROOMING
    )


def _cases(jets: JetSet, processes: Sequence[str], scorers: Sequence[Scorer]) -> list[Case]:
    """A resonance of 400 GeV at 500 GeV of pT does not fit into one jet."""
    pairs = [(name, pt) for name in processes for pt in TEST_SAMPLES if MASS_WINDOWS[name][0] < 0.4 * pt]
    return [Case(benchmark_of(*pair), jets, scorers) for pair in pairs]


def xgent_roc(analysis: Analysis) -> Findings:
    """Figures 1 to 5."""
    jets, trained_for = _test_jets(analysis), [name for names in _BY_PRONGS.values() for name in names]
    taggers = [*trained(analysis, "XGenT_paper"), *trained(analysis, "GenT_paper"), *analysis.given()]
    return compare(_cases(jets, [*trained_for, *_UNTRAINED], taggers))


def xgent_np(analysis: Analysis) -> Findings:
    """Figures 8 to 10."""
    jets, cases = _test_jets(analysis), []
    generic = [*trained(analysis, "XGenT_paper"), *analysis.given()]
    for prongs, processes in _BY_PRONGS.items():
        cases += _cases(jets, processes, [*generic, *trained(analysis, f"XGenT_{prongs}")])
    return compare(cases)


def bootstrap(analysis: Analysis) -> Findings:
    """The spread of XGenT's AUC over trainings on resampled sets, always on the same independent jets."""
    jets = balanced(generic_part(analysis.test_jets("xgent_test", grooming=GROOMING)), BINS["2305.04957"])
    if min(len(jets.qcd), len(jets.signal)) < FEWEST_JETS:
        raise InputError(
            "The test tables have too few jets of QCD and of generic signals at like mass and pT. "
            "Give a table like that of `tagforge simulate xgent`."
        )
    rows: list[Row] = []
    for scorer in [*trained(analysis, "XGenT_paper"), *analysis.given()]:
        scores = scorer.score(jets)[:, None]
        power = estimate(replicated(jets, partial(auc, scores, jets.label)))
        rows.append({"tagger": scorer.label, "jets": len(jets), "auc": power})

    def measure(margins: NDArray) -> float:
        return auc(margins, jets.label, jets.weight)

    aucs = analysis.retrained(
        load_recipe("XGenT_paper"), training_jets(analysis), GROOMING, jets, measure, "auc"
    )
    low, high = np.quantile(aucs, CENTRAL_95).tolist()
    summary: Row = {
        "retrainings": len(aucs),
        "mean": float(aucs.mean()),
        "deviation": float(aucs.std(ddof=1)),
    }
    edges = np.linspace(aucs.min() - 1e-4, aucs.max() + 1e-4, 3 + int(np.sqrt(len(aucs))))
    curve = Curve("", edges, binned(aucs, edges)(np.ones(len(aucs))), edges=True)
    return Findings(
        [
            Table("auc", "AUC after training on the whole set, with the error from the test jets", rows),
            Table(
                "bootstrap",
                "AUC of XGenT after resampled trainings, with its central 95%",
                [summary | {"low": low, "high": high}],
            ),
            Table("retrainings", "Each retraining", [{"auc": value} for value in aucs.tolist()], detail=True),
        ],
        [Plot("bootstrap", "AUC", "Retrainings", [Panel("XGenT on resampled training sets", [curve])])],
    )


def five_signals(analysis: Analysis) -> dict[str, JetSet]:
    jets = analysis.test_jets("signals_2200", "signals_3300", grooming=GROOMING)
    signals = {name: benchmark_of(*each).signal_in(jets) for name, each in FIVE.items()}
    if filled := {name: signal for name, signal in signals.items() if len(signal) >= FEWEST_JETS}:
        return filled
    wanted = ", ".join(f"{process} near {pt} GeV" for process, pt in FIVE.values())
    raise InputError(f"The test tables have under {FEWEST_JETS} jets of each `process`: {wanted}. Give some.")
