"""What a collaboration's review asks of a Level-1 seed, from the core's own bits."""

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.studies.analysis import Analysis
from tagforge.studies.catalogue import LEVEL_1_SAMPLES
from tagforge.studies.cuts import trigger_bits
from tagforge.studies.estimates import spread
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Row, Table
from tagforge.studies.jets import JetSet
from tagforge.studies.trigger.rates import by_conditions, frozen_cut, khz, pt_thresholds, spelled_luminosity
from tagforge.studies.trigger.seed.mass import bump_hunt, spectrum
from tagforge.studies.trigger.seed.pileup import against_pileup
from tagforge.studies.trigger.seed.seeds import LOOKS, Seeds
from tagforge.studies.trigger.seed.turn_on import efficiencies

_SHOWN_STEP_GEV = 50


def seed(analysis: Analysis) -> Findings:
    options = analysis.options
    samples = ("xgent_test", "signals_1100", "signals_2200") if analysis.is_bundled else LEVEL_1_SAMPLES
    groups = by_conditions(analysis, analysis.test_jets(*samples))
    jets, qcd = groups[0], groups[0].qcd
    thresholds = pt_thresholds(qcd, options.pt_threshold)
    core, *others = (scorer for scorer in analysis.subjects(with_cores=True) if scorer.is_core)
    if others:
        raise InputError(
            f"A seed's page is about one core, and {1 + len(others)} are given. Give one --core."
        )
    tag_pt = max(options.tag_pt, float(thresholds[0]))
    if core.has_trigger and options.threshold is None:
        (cut,), origin = trigger_bits([core]), "A jet is tagged where the core's output `trigger` is 1."
        tag_pt = max(tag_pt, core.trigger_pt)
    else:
        cut, origin = frozen_cut(analysis, core, qcd)
    seeds = Seeds(cut, options.pt_threshold, tag_pt, options.luminosity)
    notes = [
        f"Every figure comes from the bits of the core whose model.json has the SHA-256 hash {core.sha256}.",
        origin + (f" Its threshold is {cut.threshold:g}." if cut.threshold is not None else ""),
        f"The plain seed fires on a jet from {seeds.plain_pt:g} GeV, and the other on a tagged jet from "
        f"{seeds.tag_pt:g} GeV. Dotted lines mark both on the axes of pT.",
        f"Rates are at {spelled_luminosity(seeds.luminosity)} and count each event once. "
        "Errors are statistical.",
    ]
    parts = [
        _rates(seeds, qcd, thresholds),
        efficiencies(seeds, jets.signal),
        spectrum(seeds, jets),
        bump_hunt(seeds, jets),
        against_pileup(analysis, seeds, groups),
    ]
    return Findings(
        [table for part in parts for table in part.tables],
        [plot for part in parts for plot in part.plots],
        [*notes, *(note for part in parts for note in part.notes)],
        title=f"Level-1 seed of {core.name}, {core.sha256[:12]}",
    )


def _rates(seeds: Seeds, qcd: JetSet, thresholds: NDArray) -> Findings:
    chosen = (seeds.tag_pt, seeds.plain_pt)
    thresholds = np.union1d(thresholds[thresholds <= 2 * seeds.plain_pt], chosen)
    spent = seeds.rates(qcd, thresholds)
    is_round = (thresholds % _SHOWN_STEP_GEV == 0) & (thresholds <= seeds.plain_pt)
    rows: list[Row] = [
        {"pt_threshold": float(thresholds[at]), **{name: khz(each[:, at]) for name, each in spent.items()}}
        for at in np.flatnonzero(is_round | np.isin(thresholds, chosen))
    ]
    curves = [Curve(name, thresholds, each[0], spread(each), **LOOKS[name]) for name, each in spent.items()]
    panel = Panel(f"QCD at a luminosity of {spelled_luminosity(seeds.luminosity)}", curves, marks=chosen)
    plot = Plot("rate", "Jet pT threshold (GeV)", "Rate (kHz)", [panel], log_y=True, columns=1)
    return Findings([Table("rate", "Rate in kHz against the pT threshold in GeV", rows)], [plot])
