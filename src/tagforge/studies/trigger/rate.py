"""The rate of a single-jet trigger, and its turn-on, with a plain pT cut and with a tagger."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.studies.analysis import Analysis
from tagforge.studies.cuts import trigger_bits
from tagforge.studies.estimates import (
    efficiency,
    efficiency_in_bins,
    estimate,
    spread,
)
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Role, Row, Table
from tagforge.studies.jets import JetSet
from tagforge.studies.trigger.rates import (
    by_conditions,
    frozen_cut,
    khz,
    pt_thresholds,
    rates,
    spelled_luminosity,
)

_TURN_ON_STEP_GEV, _SHOWN_STEP_GEV = 50, 100
_PLAIN = "pT alone"


def rate(analysis: Analysis) -> Findings:
    options = analysis.options
    jets, *others = by_conditions(analysis, analysis.test_jets("xgent_test"))
    qcd = jets.qcd
    thresholds = pt_thresholds(qcd, options.pt_threshold)
    scorers = analysis.subjects()
    cuts, origins = zip(*(frozen_cut(analysis, scorer, qcd) for scorer in scorers), strict=True)
    cuts += tuple(trigger_bits(scorers))
    tags: dict[str, Callable[[JetSet], NDArray]] = {_PLAIN: lambda jets: np.ones(len(jets), bool)}
    tags |= {cut.label: cut.passes for cut in cuts}
    looks: dict[str, dict[str, Any]] = {_PLAIN: {"role": Role.PLAIN}} | {cut.label: cut.look for cut in cuts}
    spent = {label: rates(qcd, tag(qcd), thresholds, options.luminosity) for label, tag in tags.items()}
    budget = spent[_PLAIN][0, np.searchsorted(thresholds, options.pt_threshold)]
    # The lowest threshold within the rate of the plain cut.
    equal = {label: int(np.argmax(replicas[0] <= budget)) for label, replicas in spent.items()}
    equal[_PLAIN] = int(np.searchsorted(thresholds, options.pt_threshold))

    signals = {f"{label}P": jets[jets.label == label] for label in np.unique(jets.signal.label)}
    edges = np.arange(thresholds[0], 2 * options.pt_threshold + 1, _TURN_ON_STEP_GEV)
    menu: list[Row] = []
    curves: dict[str, list[Curve]] = {name: [] for name in signals}
    for label, at in equal.items():
        menu.append({"cut": label, "pt_threshold": float(thresholds[at]), "khz": khz(spent[label][:, at])})
        for name, signal in signals.items():
            fires = tags[label](signal) & (signal.pt >= thresholds[at])
            turn_on = efficiency_in_bins(signal, fires, signal.parton_pt, edges)
            legend = f"{label}, {thresholds[at]:g} GeV"
            curves[name].append(Curve(legend, edges, turn_on[0], spread(turn_on), edges=True, **looks[label]))
            sides = efficiency_in_bins(signal, fires, signal.parton_pt, [0, options.pt_threshold, np.inf])
            menu[-1] |= {f"{name} below": estimate(sides[:, 0]), f"{name} above": estimate(sides[:, 1])}

    compared = [
        row
        for table in (jets, *others)
        for row in _at_frozen_cuts(analysis, table, tags, {cut.label: cut.threshold for cut in cuts})
    ]
    shown = np.flatnonzero(thresholds % _SHOWN_STEP_GEV == 0)
    rows: list[Row] = [
        {"pt_threshold": float(thresholds[at]), **{label: khz(spent[label][:, at]) for label in spent}}
        for at in shown
    ]
    lines = [Curve(label, thresholds, each[0], spread(each), **looks[label]) for label, each in spent.items()]
    luminosity = spelled_luminosity(options.luminosity)
    plots = [
        Plot(
            "rate",
            "Jet pT threshold (GeV)",
            "Rate (kHz)",
            [Panel(f"QCD at a luminosity of {luminosity}", lines)],
            True,
            1,
        )
    ]
    if signals:
        panels = [Panel(f"Signals of {name[:-1]} prongs, at equal rate", curves[name]) for name in signals]
        plots.append(
            Plot(
                "turn_on",
                "pT of the resonance (GeV)",
                "Efficiency per jet",
                panels,
                y_range=(0, 1.05),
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


def _at_frozen_cuts(
    analysis: Analysis,
    jets: JetSet,
    tags: Mapping[str, Callable[[JetSet], NDArray]],
    cuts: Mapping[str, float | None],
) -> list[Row]:
    options, table = analysis.options, analysis.table_of(jets.qcd)
    pt_thresholds(jets.qcd, options.pt_threshold)
    above = jets.within(pt=(options.pt_threshold, np.inf))
    qcd, signal, at = above.qcd, above.signal, np.array([options.pt_threshold])
    return [
        {
            "table": Path(table.name).name,
            "pileup": table.definition("none").get("pileup"),
            "cut": label,
            "threshold": cuts.get(label),
            "khz": khz(rates(qcd, tag(qcd), at, options.luminosity)[:, 0]),
            "qcd_efficiency": estimate(efficiency(qcd, tag(qcd))) if label != _PLAIN else None,
            "signal_efficiency": estimate(efficiency(signal, tag(signal)))
            if len(signal) and label != _PLAIN
            else None,
        }
        for label, tag in tags.items()
    ]
