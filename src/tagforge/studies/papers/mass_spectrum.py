"""What the decorrelated taggers of arXiv:1709.01087 do to the mass spectrum."""

import numpy as np
from numpy.typing import NDArray

from tagforge.decisions.flatness import sculpting
from tagforge.jets.options import ANY
from tagforge.studies.analysis import Analysis
from tagforge.studies.cuts import jets_needed, one_threshold
from tagforge.studies.estimates import Estimate, binned
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Row, Table
from tagforge.studies.jets import JetSet, inside
from tagforge.studies.papers.regimes import AT_1000, mixed
from tagforge.studies.power import improvement_of_cut
from tagforge.studies.scorers import Scorer
from tagforge.studies.signals import (
    MASS_WINDOWS,
    PT_WINDOWS,
    TEST_SAMPLES,
    Benchmark,
    generic_part,
    require_filled,
)
from tagforge.studies.trigger.sculpting import divergences
from tagforge.taggers.recipes import load_recipe

# The paper's signals, as shares of the QCD jets.
_INJECTED = {"h100_aa40_4b": 0.012, "h200_ww": 0.007}
_EFFICIENCIES = (1.0, 0.3, 0.1, 0.03)
_EDGES = np.array([*range(20, 130, 5), *range(130, 260, 10), *range(260, 401, 20)], dtype=float)
# The samples of each tagger's signal, and of the QCD that its map is fitted on.
_PCA_SAMPLES = {
    "PCA1000_80": ("pca1000_80",),
    "PCA1000_200": ("mi1000_200", "pca1000_80"),
    "PCA500_80": ("pca500_80", "pca1000_80"),
}


def mass_spectrum(analysis: Analysis) -> Findings:
    """Figure 6, and beside it std1000, which is not decorrelated."""
    jets = analysis.test_jets(*TEST_SAMPLES[1000]).within((_EDGES[0], _EDGES[-1]), PT_WINDOWS[1000])
    require_filled([Benchmark(name, ANY, PT_WINDOWS[1000]) for name in _INJECTED], jets)
    qcd = jets.qcd.with_quarks_per_gluon()
    signals = {name: jets.signal.of([name]).with_total(share) for name, share in _INJECTED.items()}
    scorers = [scorer for name in _PCA_SAMPLES for scorer in _decorrelated_tagger(analysis, name)]
    rows: list[Row] = []
    panels = []
    resolved = [
        *_EFFICIENCIES[:2],
        *(each for each in _EFFICIENCIES[2:] if len(qcd) >= jets_needed(qcd, each)),
    ]
    for scorer in [*scorers, *AT_1000.tagger(analysis), *analysis.given()]:
        everything = JetSet.joined([qcd, *signals.values()])
        is_qcd, curves = everything.label == 0, []
        for efficiency in resolved:
            kept = (
                one_threshold(scorer, qcd, efficiency).passes(everything) if efficiency < 1 else is_qcd | True
            )
            passed, key = everything[kept], f"{efficiency:.0%} of QCD"
            curves += [_density(key, key, passed.qcd), _density("", key, passed)]
            if efficiency < 1:
                row: Row = {"tagger": scorer.label, "qcd_efficiency": efficiency, "qcd_jets": len(qcd)}
                passes = kept[is_qcd]
                row |= divergences(qcd, passes, sculpting(passes, qcd.mass, qcd.pt, qcd.weight, efficiency))
                rows.append(row | {name: _peak_gain(everything, kept, name) for name in signals})
        panels.append(Panel(f"{scorer.label}; dashed with signals", curves))
    title = "Change of the QCD mass spectrum, and significance improvement under each injected peak"
    plot = Plot("spectrum", "Jet mass (GeV)", "Share of QCD jets per GeV", panels, True, columns=2)
    shares = " and ".join(f"{name} at {share:.1%}" for name, share in _INJECTED.items())
    notes = [f"Injected: {shares} of the QCD jets."] + [
        f"Not run: the cut that passes {each:.0%} of QCD needs {jets_needed(qcd, each):,} QCD jets."
        for each in _EFFICIENCIES
        if each not in resolved
    ]
    return Findings([Table("spectrum", title, rows)], [plot], notes)


def _decorrelated_tagger(analysis: Analysis, name: str) -> list[Scorer]:
    recipe, samples = load_recipe(name), _PCA_SAMPLES[name]
    qcd = analysis.training_jets(*samples).qcd
    signal = generic_part(analysis.training_jets(samples[0]).signal).within(recipe.mass, recipe.pt)
    return analysis.train(name, recipe, mixed(qcd + signal))


def _density(label: str, colour: str, jets: JetSet) -> Curve:
    density = binned(jets.mass, _EDGES)(jets.weight) / np.diff(_EDGES)
    return Curve(label, _EDGES, density, colour=colour, dashed=not label, edges=True)


def _peak_gain(jets: JetSet, passes: NDArray, name: str) -> Estimate | None:
    under = inside(jets.mass, MASS_WINDOWS[name]) & ((jets.label == 0) | (jets.process == name))
    return (
        improvement_of_cut(jets[under], passes[under])
        if len(jets[under].signal) and len(jets[under].qcd)
        else None
    )
