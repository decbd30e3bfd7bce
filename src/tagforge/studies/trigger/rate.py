"""The rate of a single-jet trigger, and its turn-on, with a plain pT cut and with a tagger."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.studies.analysis import Analysis
from tagforge.studies.cuts import Cut, frozen_threshold, one_threshold, trigger_bits
from tagforge.studies.estimates import (
    Estimate,
    efficiency,
    efficiency_in_bins,
    estimate,
    replicated,
    spread,
    unseen,
)
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Row, Table
from tagforge.studies.jets import Jets
from tagforge.studies.scorers import Scorer
from tagforge.tables.definition import CONDITIONS, differences

_KHZ_PER_PB = 1e-36 / 1e3
_STEP_GEV, _TURN_ON_STEP_GEV, _SHOWN_STEP_GEV = 5, 50, 100
_MOST_PT = 14_000
_PLAIN = "pT alone"


def rate(analysis: Analysis) -> Findings:
    everything, options = analysis.test_jets("xgent_test"), analysis.options
    # The cross sections of several tables do not add up, so the others with QCD are compared with the first.
    with_qcd = list(dict.fromkeys(everything.qcd.table.tolist()))
    jets = everything[~np.isin(everything.table, with_qcd[1:])]
    qcd = jets.qcd
    thresholds = _thresholds(qcd, options.pt_threshold)
    scorers = analysis.subjects()
    cuts, origins = zip(*(_cut(analysis, scorer, qcd) for scorer in scorers), strict=True)
    cuts += tuple(trigger_bits(scorers))
    tags: dict[str, Callable[[Jets], NDArray]] = {_PLAIN: lambda jets: np.ones(len(jets), bool)}
    tags |= {cut.label: cut.passes for cut in cuts}
    rates = {
        label: options.luminosity * _KHZ_PER_PB * _cross_sections(qcd, tag(qcd), thresholds)
        for label, tag in tags.items()
    }
    budget = rates[_PLAIN][0, np.searchsorted(thresholds, options.pt_threshold)]
    # The lowest threshold within the rate of the plain cut.
    equal = {label: int(np.argmax(replicas[0] <= budget)) for label, replicas in rates.items()}
    equal[_PLAIN] = int(np.searchsorted(thresholds, options.pt_threshold))

    signals = {f"{label}P": jets[jets.label == label] for label in np.unique(jets.signal.label)}
    edges = np.arange(thresholds[0], 2 * options.pt_threshold + 1, _TURN_ON_STEP_GEV)
    menu: list[Row] = []
    curves: dict[str, list[Curve]] = {name: [] for name in signals}
    for label, at in equal.items():
        menu.append({"cut": label, "pt_threshold": float(thresholds[at]), "khz": _khz(rates[label][:, at])})
        for name, signal in signals.items():
            fires = tags[label](signal) & (signal.pt >= thresholds[at])
            turn_on = efficiency_in_bins(signal, fires, signal.parton_pt, edges)
            legend = f"{label}, {thresholds[at]:g} GeV"
            curves[name].append(Curve(legend, edges, turn_on[0], spread(turn_on), colour=label, edges=True))
            sides = efficiency_in_bins(signal, fires, signal.parton_pt, [0, options.pt_threshold, np.inf])
            menu[-1] |= {f"{name} below": estimate(sides[:, 0]), f"{name} above": estimate(sides[:, 1])}

    compared = [
        row
        for table in (jets, *(everything[everything.table == number] for number in with_qcd[1:]))
        for row in _at_frozen_cuts(analysis, table, tags, {cut.label: cut.threshold for cut in cuts})
    ]
    shown = np.flatnonzero(thresholds % _SHOWN_STEP_GEV == 0)
    rows: list[Row] = [
        {"pt_threshold": float(thresholds[at]), **{label: _khz(rates[label][:, at]) for label in rates}}
        for at in shown
    ]
    lines = [Curve(label, thresholds, replicas[0], spread(replicas)) for label, replicas in rates.items()]
    luminosity = f"{options.luminosity:.3g} cm^-2 s^-1"
    plots = [Plot("rate", "Jet pT threshold (GeV)", "Rate (kHz)", [Panel(luminosity, lines)], True, 1)]
    if signals:
        panels = [Panel(f"{name} signal, at equal rate", curves[name]) for name in signals]
        plots.append(
            Plot(
                "turn_on",
                "pT of the resonance (GeV)",
                "Efficiency per jet",
                panels,
                y_range=(0, 1.05),
                legend="below",
            )
        )
    notes = [
        f"The rate counts each event once, from the {len(qcd):,} QCD jets of {analysis.table_of(qcd).name}.",
        *origins,
        f"The table's jets start at {thresholds[0]:g} GeV, so no threshold is lower. "
        "Efficiencies are among the table's jets.",
    ]
    sides_title = f"signal efficiency below and above {options.pt_threshold:g} GeV"
    return Findings(
        [
            Table("rate", f"QCD rate in kHz at {luminosity}", rows),
            Table("equal_rate", f"Thresholds within the plain cut's rate, and {sides_title}", menu),
            Table(
                "frozen",
                f"Each table under the same cuts, for jets from {options.pt_threshold:g} GeV",
                compared,
            ),
        ],
        plots,
        notes,
    )


def _khz(replicas: NDArray) -> Estimate:
    return Estimate(float(replicas[0]), float(spread(replicas)))


def _cut(analysis: Analysis, scorer: Scorer, qcd: Jets) -> tuple[Cut, str]:
    """With a note on where its threshold comes from. One set anew on each table would hide any change."""
    share, given, table = analysis.options.efficiency, analysis.options.threshold, analysis.table_of(qcd)
    if given is not None:
        return frozen_threshold(scorer, given), "The threshold on each score is the one given."
    passing = f"The threshold of {scorer.label} passes at most {100 * share:g}% of the QCD jets"
    if share in scorer.thresholds:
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


def _at_frozen_cuts(
    analysis: Analysis,
    jets: Jets,
    tags: Mapping[str, Callable[[Jets], NDArray]],
    cuts: Mapping[str, float | None],
) -> list[Row]:
    options, table = analysis.options, analysis.table_of(jets.qcd)
    _thresholds(jets.qcd, options.pt_threshold)
    above = jets.within(pt=(options.pt_threshold, np.inf))
    qcd, signal, at = above.qcd, above.signal, np.array([options.pt_threshold])
    return [
        {
            "table": Path(table.name).name,
            "pileup": table.definition("none").get("pileup"),
            "cut": label,
            "threshold": cuts.get(label),
            "khz": _khz(options.luminosity * _KHZ_PER_PB * _cross_sections(qcd, tag(qcd), at)[:, 0]),
            "qcd_efficiency": estimate(efficiency(qcd, tag(qcd))) if label != _PLAIN else None,
            "signal_efficiency": estimate(efficiency(signal, tag(signal)))
            if len(signal) and label != _PLAIN
            else None,
        }
        for label, tag in tags.items()
    ]


def _thresholds(qcd: Jets, wanted: float) -> NDArray[np.float64]:
    if not (len(qcd) and qcd.cross_section_pb.all() and qcd.cross_section_pb.sum() > 0):
        raise InputError(
            "A rate needs QCD jets with a positive `cross_section_pb`, their event's share of the cross "
            "section. Add that column to the test table; `tagforge simulate` writes it."
        )
    low, high = _STEP_GEV * np.round(qcd.pt.min() / _STEP_GEV), min(qcd.pt.max(), _MOST_PT)
    if not low <= wanted < high:
        raise InputError(
            f"--pt-threshold is {wanted:g} GeV and the QCD jets span {low:.0f} to {high:.0f} GeV. "
            "Give a threshold in that range."
        )
    # Near the upper end of a sample, the jets beyond it are missing from the rate.
    return np.union1d(np.arange(low, low + 0.6 * (high - low), _STEP_GEV), [wanted])


def _cross_sections(qcd: Jets, passes: NDArray, thresholds: NDArray) -> NDArray[np.float64]:
    """Replicas × thresholds, of the events with a passing jet at or above each threshold."""
    passing = qcd[passes]
    ranked = passing[np.argsort(-passing.pt, kind="stable")]
    leading = ranked[np.sort(np.unique(ranked.event, return_index=True)[1])]
    above = np.searchsorted(-leading.pt, -thresholds, "right")
    per_weight = leading.cross_section_pb / leading.weight
    replicas = replicated(leading, lambda weights: np.append(0, np.cumsum(weights * per_weight))[above])
    # The few events just above a threshold carry most of its rate, and one more of them might have passed.
    shares = (np.abs(qcd.cross_section_pb[qcd.pt >= min(at, qcd.pt.max())]) for at in thresholds)
    return replicas + unseen(np.array([each @ each / each.sum() for each in shares]))
