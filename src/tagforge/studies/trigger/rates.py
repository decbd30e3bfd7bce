"""What the studies of rates share: frozen cuts, the tables of one pile-up, and events in kHz."""

import numpy as np
from numpy.typing import NDArray

from tagforge.decisions.rate import KHZ_PER_PB
from tagforge.errors import InputError
from tagforge.studies.analysis import Analysis
from tagforge.studies.cuts import Cut, frozen_threshold, one_threshold
from tagforge.studies.estimates import Estimate, replicated, spread, unseen
from tagforge.studies.jets import JetSet
from tagforge.studies.scorers import Scorer
from tagforge.tables.definition import CONDITIONS, differences

STEP_GEV, _MOST_PT = 5, 14_000


def by_conditions(analysis: Analysis, jets: JetSet) -> list[JetSet]:
    """Each table that has QCD, with the tables of signal alone that are of its conditions.

    The cross sections of several tables do not add up, so they can only be compared.
    """
    tables = {number: jets[jets.table == number] for number in dict.fromkeys(jets.table.tolist())}
    stated = {number: analysis.table_of(table).definition("none") for number, table in tables.items()}
    with_qcd = [number for number, table in tables.items() if len(table.qcd)]
    return [
        JetSet.joined(
            [
                tables[first],
                *(
                    tables[k]
                    for k in tables
                    if k not in with_qcd and not differences(stated[first], stated[k])
                ),
            ]
        )
        for first in with_qcd
    ] or [jets]


def khz(replicas: NDArray) -> Estimate:
    return Estimate(float(replicas[0]), float(spread(replicas)))


def spelled_luminosity(luminosity: float) -> str:
    return f"{luminosity:.3g} cm⁻² s⁻¹".replace("e+", "e")


def frozen_cut(analysis: Analysis, scorer: Scorer, qcd: JetSet) -> tuple[Cut, str]:
    """With a note on where its threshold comes from. One set anew on each table would hide any change."""
    share, given, table = analysis.options.efficiency, analysis.options.threshold, analysis.table_of(qcd)
    if given is not None:
        return frozen_threshold(scorer, given), "The threshold on each score is the one given."
    passing = f"The threshold of {scorer.label} passes at most {100 * share:g}% of the QCD jets"
    if share in scorer.thresholds and (scorer.built_on is None or scorer.built_on != table.sha256):
        return frozen_threshold(scorer, scorer.thresholds[share], share), f"{passing} that it was built with."
    changes = differences(scorer.jet_definition, table.definition("none"))
    if changed := [changes[key] for key in CONDITIONS if key in changes]:
        raise InputError(
            f"{table.name}: its jets have {' and '.join(changed)}, and a cut set on them would hide what "
            f"that does to the rate of {scorer.label}. Give --test a table of the model's conditions "
            "first, or give --threshold."
        )
    cut = one_threshold(scorer, qcd, share)
    again = f"To compare another table, give it after this one, or with --threshold {cut.threshold!r}."
    return cut, f"{passing} of {table.name}, where it was set. {again}"


def pt_thresholds(qcd: JetSet, wanted: float) -> NDArray[np.float64]:
    if not (len(qcd) and qcd.cross_section_pb.all() and qcd.cross_section_pb.sum() > 0):
        raise InputError(
            "A rate needs QCD jets with a `cross_section_pb`, their event's share of the cross "
            "section. Add that column to the test table; `tagforge simulate` writes it."
        )
    if (qcd.cross_section_pb[qcd.weight < 0] > 0).any():
        raise InputError(
            "QCD jets of negative `weight` have a positive `cross_section_pb`, and would add to the rate. "
            "Give each event its signed share: the cross section times its weight over the sum of weights."
        )
    low, high = STEP_GEV * np.round(qcd.pt.min() / STEP_GEV), min(qcd.pt.max(), _MOST_PT)
    if not low <= wanted < high:
        raise InputError(
            f"--pt-threshold is {wanted:g} GeV and the QCD jets span {low:.0f} to {high:.0f} GeV. "
            "Give a threshold in that range."
        )
    # Near the upper end of a sample, the jets beyond it are missing from the rate.
    return np.union1d(np.arange(low, low + 0.6 * (high - low), STEP_GEV), [wanted])


def rates(qcd: JetSet, passes: NDArray, thresholds: NDArray, luminosity: float) -> NDArray[np.float64]:
    """Replicas × thresholds in kHz, of the events with a passing jet at or above each threshold."""
    passing = qcd[passes]
    ranked = passing[np.argsort(-passing.pt, kind="stable")]
    leading = ranked[np.sort(np.unique(ranked.event, return_index=True)[1])]
    above = np.searchsorted(-leading.pt, -thresholds, "right")
    per_weight = leading.cross_section_pb / leading.weight
    replicas = replicated(leading, lambda weights: np.append(0, np.cumsum(weights * per_weight))[above])
    # The few events just above a threshold carry most of its rate, and one more of them might have passed.
    shares = (np.abs(qcd.cross_section_pb[qcd.pt >= min(at, qcd.pt.max())]) for at in thresholds)
    replicas += unseen(np.array([each @ each / each.sum() for each in shares]))
    return luminosity * KHZ_PER_PB * replicas
