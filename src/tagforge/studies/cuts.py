"""A tagger's working points. No jet is judged by a cut that its own event helped to set."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.decisions.flat_cut import fit_thresholds
from tagforge.errors import InputError
from tagforge.metrics import effective_rows, threshold_for
from tagforge.studies.estimates import in_first_half
from tagforge.studies.jets import JetSet
from tagforge.studies.scorers import Scorer

_FEWEST_PASSING = 10


@dataclass(frozen=True)
class Cut:
    """`efficiency` is the share of QCD jets that it was set to pass. Scores above `threshold` pass."""

    scorer: Scorer
    kind: str
    efficiency: float | None
    passes: Callable[[JetSet], NDArray[np.bool_]]
    threshold: float | None = None

    @property
    def label(self) -> str:
        return f"{self.scorer.label}, {self.kind}"

    @property
    def look(self) -> dict[str, Any]:
        return self.scorer.look | {"dashed": self.threshold is None}


def jets_needed(qcd: JetSet, efficiency: float) -> int:
    """So many jets with weights like these resolve a cut in each of their halves."""
    dilution = len(qcd) / effective_rows(qcd.weight) if len(qcd) else 1
    return math.ceil(round(2 * _FEWEST_PASSING / min(efficiency, 1 - efficiency) * dilution, 6))


def one_threshold(scorer: Scorer, qcd: JetSet, efficiency: float) -> Cut:
    """Set on `qcd`. Each half of those events is itself cut at the threshold of the other half."""
    if len(qcd) < (needed := jets_needed(qcd, efficiency)):
        raise InputError(
            f"The test tables have {len(qcd):,} QCD jets in range, too few to set a cut that passes "
            f"{100 * efficiency:g}%. Give {needed:,} jets with `label` 0, or another --efficiency."
        )
    scores, first = scorer.score(qcd), in_first_half(qcd)
    whole, of_first, of_second = (
        threshold_for(scores[rows], qcd.weight[rows], efficiency) for rows in (first | ~first, first, ~first)
    )

    def passes(jets: JetSet) -> NDArray[np.bool_]:
        crossed = np.where(in_first_half(jets), of_second, of_first)
        return scorer.score(jets) > np.where(np.isin(jets.event, qcd.event), crossed, whole)

    return Cut(scorer, "one threshold", efficiency, passes, whole)


def frozen_threshold(scorer: Scorer, threshold: float, efficiency: float | None = None) -> Cut:
    return Cut(scorer, "one threshold", efficiency, lambda jets: scorer.score(jets) > threshold, threshold)


def table_of_thresholds(scorer: Scorer, efficiency: float) -> Cut:
    """For QCD jets only. Each half of the events is cut by the table fitted on the other."""

    def passes(qcd: JetSet) -> NDArray[np.bool_]:
        scores, halves = scorer.score(qcd), in_first_half(qcd)
        passed = np.empty(len(qcd), bool)
        for half in (halves, ~halves):
            fitted = qcd[~half]
            table = fit_thresholds(scores[~half], fitted.mass, fitted.pt, fitted.weight, efficiency)
            passed[half] = scores[half] >= table.at(qcd.mass[half], qcd.pt[half])
        return passed

    return Cut(scorer, "table", efficiency, passes)


def trigger_bits(scorers: Sequence[Scorer]) -> list[Cut]:
    def bit(core: Scorer) -> Cut:
        return Cut(core, "trigger", core.trigger_efficiency, lambda jets: core.outputs(jets)["trigger"] > 0)

    return [bit(scorer) for scorer in scorers if scorer.has_trigger]
