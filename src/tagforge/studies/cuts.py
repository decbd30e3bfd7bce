"""A tagger's working points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.decisions.flat_cut import fit_thresholds
from tagforge.errors import InputError
from tagforge.studies.estimates import in_first_half, threshold_for
from tagforge.studies.jets import Jets
from tagforge.studies.scorers import Scorer

_FEWEST_PASSING = 5


@dataclass(frozen=True)
class Cut:
    """`efficiency` is the share of QCD jets that it is meant to pass."""

    scorer: Scorer
    kind: str
    efficiency: float
    passes: Callable[[Jets], NDArray[np.bool_]]

    @property
    def label(self) -> str:
        return f"{self.scorer.label}, {self.kind}"


def one_threshold(scorer: Scorer, qcd: Jets, efficiency: float) -> Cut:
    if len(qcd) * efficiency < _FEWEST_PASSING:
        raise InputError(
            f"The test tables have {len(qcd):,} QCD jets in range, too few to set a cut that passes "
            f"{100 * efficiency:g}%. Give more jets with `label` 0, or a larger --efficiency."
        )
    threshold = threshold_for(scorer.score(qcd), qcd.weight, efficiency)
    return Cut(scorer, "one threshold", efficiency, lambda jets: scorer.score(jets) > threshold)


def table_of_thresholds(scorer: Scorer, efficiency: float) -> Cut:
    """For QCD jets only. Each half of the events is cut by the table fitted on the other."""

    def passes(qcd: Jets) -> NDArray[np.bool_]:
        scores, halves = scorer.score(qcd), in_first_half(qcd)
        passed = np.empty(len(qcd), bool)
        for half in (halves, ~halves):
            fitted = qcd[~half]
            table = fit_thresholds(scores[~half], fitted.mass, fitted.pt, fitted.weight, efficiency)
            passed[half] = scores[half] >= table.at(qcd.mass[half], qcd.pt[half])
        return passed

    return Cut(scorer, "table", efficiency, passes)


def working_points(scorers: Sequence[Scorer], qcd: Jets, efficiency: float) -> list[Cut]:
    """One threshold on each score, and the `trigger` bit of each core that has one."""

    def trigger(core: Scorer, built_for: float) -> Cut:
        return Cut(core, "trigger", built_for, lambda jets: core.outputs(jets)["trigger"] > 0)

    return [
        *(one_threshold(scorer, qcd, efficiency) for scorer in scorers),
        *(trigger(scorer, scorer.trigger_efficiency) for scorer in scorers if scorer.trigger_efficiency),
    ]
