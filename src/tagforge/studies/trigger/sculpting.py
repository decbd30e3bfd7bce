"""How much a cut changes the mass spectrum of QCD jets."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.decisions import flatness
from tagforge.errors import InputError
from tagforge.studies.analysis import Analysis
from tagforge.studies.cuts import Cut, frozen_threshold, one_threshold, table_of_thresholds, trigger_bits
from tagforge.studies.estimates import MISSED, Estimate, binned, efficiency, estimate, replicated
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Role, Row, Table
from tagforge.studies.jets import JetSet, spelled

TOLERANCE = 0.1
# The region in which the generic taggers are trained.
_MASS, _PT = (10, 500), (200, 2200)
_SPECTRUM_EDGES = np.linspace(*_MASS, 26)
Flatness = dict[str, Any]


def sculpting(analysis: Analysis) -> Findings:
    qcd = analysis.test_jets("xgent_test").qcd.within(_MASS, _PT)
    scorers, share, given = analysis.subjects(), analysis.options.efficiency, analysis.options.threshold
    cuts = [
        one_threshold(each, qcd, share) if given is None else frozen_threshold(each, given)
        for each in scorers
    ]
    cuts += trigger_bits(scorers)
    cuts += [table_of_thresholds(scorer, share) for scorer in scorers if not scorer.is_core]
    levels = []
    rows: list[Row] = []
    bin_rows: list[Row] = []
    curves: dict[str, list[Curve]] = {"mass": [], "pt": []}
    spectra = [_spectrum("no cut", qcd, role=Role.PLAIN)]
    for cut in cuts:
        passes = cut.passes(qcd)
        level = cut.efficiency or float(np.average(passes, weights=qcd.weight))
        if not 0 < level < 1:
            raise InputError(f"{cut.label}: passes {level:.0%} of the QCD jets. Give a cut that parts them.")
        levels.append(level)
        measured = flatness.sculpting(passes, qcd.mass, qcd.pt, qcd.weight, level)
        bins = [
            _bin_row(cut, entry, level) for kind in ("by_mass", "by_pt", "by_bin") for entry in measured[kind]
        ]
        bin_rows += bins
        rows.append(_summary(cut, passes, qcd, measured, [row for row in bins if row["target"]]))
        spectra += [_spectrum(cut.label, qcd[passes], **cut.look)] if passes.any() else []
        for variable, drawn in curves.items():
            drawn.append(_efficiency(cut, measured[f"by_{variable}"], variable))
    band = f"Dotted: within {TOLERANCE:.0%} of the intended efficiency"
    panels = [
        Panel(band, curves["mass"], _band(_MASS, levels), "Jet mass (GeV)"),
        Panel(band, curves["pt"], _band(_PT, levels), "Jet pT (GeV)"),
    ]
    return Findings(
        [
            Table("sculpting", "QCD jets after each cut", rows),
            Table("bins", "QCD efficiency in bins of mass and pT (GeV)", bin_rows, detail=True),
        ],
        [
            Plot("efficiency", "", "QCD efficiency", panels, columns=1),
            Plot("spectrum", "Jet mass (GeV)", "Share of QCD jets", [Panel("Mass spectrum", spectra)], True),
        ],
        [
            f"A well-filled bin measures its efficiency to {TOLERANCE:.0%}. It is beyond if that is over "
            f"{TOLERANCE:.0%} from the intended one, as some are by chance, and off if so by two "
            "standard errors.",
            "jsd is the Jensen-Shannon divergence in bits between the mass spectra of passing and failing "
            "jets. jsd_by_chance is what a random cut gives on a sample of this size.",
        ],
    )


def divergences(qcd: JetSet, passes: NDArray, measured: Flatness) -> Row:
    if measured["jensen_shannon"] is None:
        return {"jsd": None, "jsd_by_chance": None}
    replicas = replicated(qcd, partial(flatness.mass_divergence, passes, qcd.mass))  # type: ignore[arg-type]
    return {"jsd": estimate(replicas), "jsd_by_chance": measured["jensen_shannon_by_chance"]}


def _summary(cut: Cut, passes: NDArray, qcd: JetSet, measured: Flatness, well_filled: Sequence[Row]) -> Row:
    ratios = [row["relative"] for row in well_filled if isinstance(row["relative"], Estimate)]
    return {
        "cut": cut.label,
        "qcd_jets": len(qcd),
        "intended": cut.efficiency,
        "efficiency": estimate(efficiency(qcd, passes)),
        **divergences(qcd, passes, measured),
        "well_filled_bins": len(well_filled),
        "bins_beyond": sum(abs(ratio.value - 1) > TOLERANCE for ratio in ratios),
        "beyond_by_chance": sum((math.erfc(TOLERANCE / ratio.error / math.sqrt(2)) for ratio in ratios), 0.0),
        "bins_off": sum(row["target"] == MISSED for row in well_filled),
        "worst_relative": max(ratios, key=lambda ratio: abs(ratio.value - 1), default=None),
    }


def _bin_row(cut: Cut, entry: Flatness, level: float) -> Row:
    relative = Estimate(entry["efficiency"] / level, entry["error"] / level)
    return {
        "cut": cut.label,
        "mass": spelled(entry.get("mass", _MASS)),
        "pt": spelled(entry.get("pt", _PT)),
        "qcd_jets": entry["jets"],
        "efficiency": Estimate(entry["efficiency"], entry["error"]),
        "relative": relative,
        "target": relative.verdict(1 - TOLERANCE, 1 + TOLERANCE) if relative.error <= TOLERANCE else None,
    }


def _efficiency(cut: Cut, bins: Sequence[Flatness], variable: str) -> Curve:
    edges = np.array([*(entry[variable][0] for entry in bins), bins[-1][variable][1]])
    efficiencies, errors = (np.array([entry[key] for entry in bins]) for key in ("efficiency", "error"))
    return Curve(cut.label, edges, efficiencies, errors, edges=True, **cut.look)


def _band(window: tuple[float, float], intended: Sequence[float]) -> list[Curve]:
    levels = {each * (1 + side * TOLERANCE) for each in intended for side in (-1, 1)}
    return [Curve("", np.array(window), np.full(2, level)) for level in (0, *sorted(levels))]


def _spectrum(label: str, jets: JetSet, **look: Any) -> Curve:
    histogram, shares = binned(jets.mass, _SPECTRUM_EDGES), jets.weight / jets.weight.sum()
    return Curve(label, _SPECTRUM_EDGES, histogram(shares), np.sqrt(histogram(shares**2)), edges=True, **look)
