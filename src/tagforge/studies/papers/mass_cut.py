"""What a cut on the jet mass gains by itself, as in arXiv:1709.01087."""

import numpy as np

from tagforge.errors import InputError
from tagforge.jets.options import ANY, Window
from tagforge.studies.analysis import Analysis
from tagforge.studies.estimates import binned
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Row, Table
from tagforge.studies.jets import JetSet, inside, spelled
from tagforge.studies.papers.regimes import REGIMES
from tagforge.studies.power import improvement_of_cut
from tagforge.studies.signals import (
    FEWEST_JETS,
    PT_WINDOWS,
    TEST_SAMPLES,
    Benchmark,
    not_run,
)


def mass_cut(analysis: Analysis) -> Findings:
    """Table 2. No tagger is trained, so the background is the paper's Z + jet."""
    rows: list[Row] = []
    panels, empty = [], []
    for regime in REGIMES:
        above = (regime.least_pt, np.inf)
        jets = analysis.test_jets(TEST_SAMPLES[regime.least_pt][0], regime.sample).within(pt=above)
        qcd, curves = jets.qcd.with_quarks_per_gluon(), []
        for name in regime.signals:
            if not Benchmark(name, ANY, PT_WINDOWS[regime.least_pt]).is_filled_by(jets):
                empty.append(f"{name} from {regime.least_pt} GeV")
                continue
            both = jets.signal.of([name]) + qcd
            masses = {"ungroomed": both.mass}
            if analysis.can_groom(both, "trim"):
                masses["trimmed"] = analysis.features(both, ["mass"], "trim")[:, 0]
            gains = {
                kind: improvement_of_cut(both, inside(mass, regime.mass)) for kind, mass in masses.items()
            }
            where: Row = {"signal": name, "pt": spelled(above), "mass": spelled(regime.mass)}
            rows.append({**where, "signal_jets": len(both.signal), "qcd_jets": len(qcd)} | gains)
            curves.append(_shape(name, both.signal, regime.mass))
        if curves:
            panels.append(Panel(f"pT {spelled(above)}", [_shape("QCD", qcd, regime.mass), *curves]))
    if not rows:
        raise InputError(
            f"The test tables need {FEWEST_JETS} QCD jets just above 500, 1000 or 1500 GeV, and as many "
            "of a `process` such as w. Give more jets."
        )
    notes = not_run(empty)
    if any("trimmed" not in row for row in rows):
        notes.append("The trimmed mass needs a jet table, or the column `mass_trim`.")
    table = Table("gains", "Significance improvement from the mass cut alone", rows)
    return Findings([table], [Plot("mass", "Ungroomed jet mass (GeV)", "Share of jets", panels)], notes)


def _shape(label: str, jets: JetSet, window: Window) -> Curve:
    edges = np.linspace(0, 1.6 * window[1], 29)
    return Curve(label, edges, binned(jets.mass, edges)(jets.weight) / jets.weight.sum(), edges=True)
