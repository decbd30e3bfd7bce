"""Tagging power on one signal: the figures, their errors and the curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from tagforge.metrics import Roc, effective_rows, roc
from tagforge.studies.estimates import Estimate, Replicas, estimate, replicated
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Row, Table
from tagforge.studies.jets import JetSet, spelled
from tagforge.studies.scorers import Scorer
from tagforge.studies.signals import FEWEST_JETS, Benchmark, not_run, require_filled

FIGURES = ("auc", "rejection_at_50", "improvement_at_50", "best_improvement", "signal_efficiency_at_1")
_EFFICIENCIES = np.linspace(0.02, 1, 99)
_FEWEST_PASSING = 3
_CONTOURS = (1, 2, 4, 8)


@dataclass(frozen=True)
class Case:
    """One panel, and a row for each scorer. `jets` may hold more than the benchmark selects."""

    benchmark: Benchmark
    jets: JetSet
    scorers: Sequence[Scorer]
    variant: str = ""

    @property
    def title(self) -> str:
        return f"{self.benchmark.title}\n{self.variant}".strip()


@dataclass(frozen=True)
class Power:
    case: Case
    scorer: Scorer
    signal_jets: int
    qcd_jets: int
    curve: Roc
    figures: dict[str, Replicas]

    def row(self) -> Row:
        benchmark = self.case.benchmark
        return {
            "signal": benchmark.process,
            "pt": spelled(benchmark.pt),
            "mass": spelled(benchmark.mass),
            **({"test": self.case.variant} if self.case.variant else {}),
            "tagger": self.scorer.label,
            "signal_jets": self.signal_jets,
            "qcd_jets": self.qcd_jets,
            **{name: estimate(replicas) for name, replicas in self.figures.items()},
        }


def measure(case: Case) -> list[Power]:
    signal, qcd = case.benchmark.signal_in(case.jets), case.benchmark.qcd_in(case.jets)
    jets = signal + qcd
    powers = []
    for scorer in case.scorers:
        scores = scorer.score(jets)
        # Sorted once, since each replica's sort is then quick.
        order = np.argsort(scores)
        curve, figures = _figures(scores[order], jets[order])
        powers.append(Power(case, scorer, len(signal), len(qcd), curve, figures))
    return powers


def _figures(scores: NDArray, jets: JetSet) -> tuple[Roc, dict[str, Replicas]]:
    is_signal, qcd_jets = jets.label != 0, effective_rows(jets.qcd.weight)
    nominal = roc(scores, is_signal, jets.weight)
    # The few QCD jets of the far tail would make any maximum a fluctuation.
    is_known = nominal.background >= min(FEWEST_JETS / qcd_jets, 1) * (1 - 1e-9)
    best_cut = np.flatnonzero(is_known)[
        np.argmax(nominal.signal[is_known] ** 2 / nominal.background[is_known])
    ]

    def figures(weights: NDArray) -> list[float]:
        curve = roc(scores, is_signal, weights)
        at_half = np.float64(curve.background_at(0.5))
        best = curve.signal[best_cut] / np.sqrt(curve.background[best_cut])
        return [curve.auc, 1 / at_half, 0.5 / np.sqrt(at_half), best, curve.signal_at(0.01)]

    replicas = replicated(jets, figures)
    if nominal.background_at(0.5) < _FEWEST_PASSING / qcd_jets:
        replicas[:, 1:3] = np.nan
    if 0.01 * qcd_jets < FEWEST_JETS:
        replicas[:, 4] = np.nan
    return nominal, dict(zip(FIGURES, replicas.T, strict=True))


def improvement_of_cut(jets: JetSet, passes: NDArray) -> Estimate | None:
    is_signal = jets.label != 0

    def gain(weights: NDArray) -> float:
        signal, qcd = (np.average(passes[side], weights=weights[side]) for side in (is_signal, ~is_signal))
        return signal / np.sqrt(qcd)

    return estimate(replicated(jets, gain))


def roc_plot(measured: Sequence[Sequence[Power]], columns: int = 3, improvement: bool = False) -> Plot:
    """Of rejection, with lines of equal significance improvement, or of that improvement."""

    def curve(power: Power) -> Curve:
        background = np.interp(_EFFICIENCIES, power.curve.signal, power.curve.background)
        shown = background >= min(_FEWEST_PASSING / power.qcd_jets, 0.5)
        x, background = _EFFICIENCIES[shown], background[shown]
        y = x / np.sqrt(background) if improvement else 1 / background
        return Curve(power.scorer.label, x, y, dashed=power.scorer.is_core, **power.scorer.look)

    contours = [Curve(f"S/√B × {level}", _EFFICIENCIES, (level / _EFFICIENCIES) ** 2) for level in _CONTOURS]
    panels = [
        Panel(powers[0].case.title, [curve(power) for power in powers], () if improvement else contours)
        for powers in measured
    ]
    if improvement:
        return Plot(
            "improvement", "Signal efficiency", "Significance improvement", panels, False, columns, (0, 1)
        )
    return Plot("roc", "Signal efficiency", "QCD rejection", panels, True, columns, (0, 1))


def power_table(measured: Sequence[Sequence[Power]], detail: bool = False) -> Table:
    rows = [power.row() for powers in measured for power in powers]
    return Table("power", "Tagging power in each signal's window (GeV)", rows, detail)


def compare(cases: Sequence[Case], columns: int = 3, improvement: bool = False) -> Findings:
    filled = [case.benchmark.is_filled_by(case.jets) for case in cases]
    if not any(filled):
        require_filled([cases[0].benchmark], cases[0].jets)
    measured = [measure(case) for case in compress(cases, filled)]
    notes = not_run(
        case.benchmark.title for case, is_filled in zip(cases, filled, strict=True) if not is_filled
    )
    plots = [roc_plot(measured, columns), *([roc_plot(measured, columns, True)] if improvement else [])]
    return Findings([power_table(measured)], plots, notes)
