"""The mass spectrum of the QCD that the tagged seed passes, and the hunt for injected peaks on it."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tagforge.jets.options import Window
from tagforge.metrics import effective_rows
from tagforge.studies.estimates import binned, efficiency, efficiency_in_bins, estimate, replicated, spread
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Role, Row, Table
from tagforge.studies.jets import JetSet, inside, spelled
from tagforge.studies.trigger.seed.bumps import FEWEST_JETS, Spectrum
from tagforge.studies.trigger.seed.seeds import LOOKS, TAGGED, Seeds

_BINS_JOINED = 3
_INJECTED_SIGMAS, _FOUND_BELOW = 5, 0.01
# A peak holds at least this share of a signal's tagged jets within this relative distance of its mass.
_LEAST_IN_PEAK, _PEAK_WIDTH = 0.3, 0.15
_FEWEST_IN_SIGNAL = 20
_MASS, _DENSITY = "Jet mass (GeV)", "Cross section (pb per GeV)"


def _by_cross_section(seeds: Seeds, jets: JetSet) -> JetSet:
    qcd = jets.qcd.within(pt=(seeds.tag_pt, np.inf))
    return replace(qcd, weight=qcd.cross_section_pb.astype(np.float64))


def spectrum(seeds: Seeds, jets: JetSet) -> Findings:
    qcd = _by_cross_section(seeds, jets)
    if not Spectrum.can_hold(qcd):
        return _not_run("the mass spectrum", qcd, "QCD jets")
    passes, edges = seeds.tagged(qcd), Spectrum(qcd).edges
    histogram, wide = binned(qcd.mass, edges), edges[::_BINS_JOINED]

    def density(label: str, chosen: NDArray | bool, look: dict) -> Curve:
        replicas = replicated(qcd, lambda weights: histogram(weights * chosen) / np.diff(edges))
        return Curve(label, edges, replicas[0], spread(replicas), edges=True, **look)

    shares, overall = efficiency_in_bins(qcd, passes, qcd.mass, wide), efficiency(qcd, passes)
    rows: list[Row] = [
        {"mass": _rounded((low, high)), "qcd_efficiency": estimate(share)}
        for low, high, share in zip(wide, wide[1:], shares.T, strict=False)
    ]
    rows.append({"mass": "all", "qcd_efficiency": estimate(overall)})
    title = f"QCD jets from a pT of {seeds.tag_pt:g} GeV"
    curves = [density("all jets", True, {"role": Role.PLAIN}), density("tagged jets", passes, LOOKS[TAGGED])]
    share = Curve("", wide, shares[0], spread(shares), edges=True, **LOOKS[TAGGED])
    mean = Curve("all masses", edges[[0, -1]], np.full(2, overall[0]))
    top = 1.2 * np.nanmax([*(shares[0] + spread(shares)), 1e-3])
    plots = [
        Plot("spectrum", _MASS, _DENSITY, [Panel(title, curves)], True, 1, log_x=True),
        Plot(
            "spectrum_efficiency",
            _MASS,
            "QCD efficiency",
            [Panel(title, [share], [mean])],
            y_range=(0, top),
            columns=1,
            log_x=True,
        ),
    ]
    return Findings(
        [Table("spectrum", "Mass spectrum of QCD (GeV), and the share that is tagged", rows)], plots
    )


def bump_hunt(seeds: Seeds, jets: JetSet) -> Findings:
    qcd, signals = _by_cross_section(seeds, jets), jets.signal.within(pt=(seeds.tag_pt, np.inf))
    passing = qcd[seeds.tagged(qcd)]
    if not Spectrum.can_hold(passing):
        return _not_run("the bump hunt", passing, "tagged QCD jets")
    before, after = Spectrum(qcd), Spectrum(passing)
    widths, errors = np.diff(after.edges), np.sqrt(after.variances)

    def hunt(name: str, untagged: NDArray | float, tagged: NDArray | float, peak: float | None) -> Row:
        contents = after.contents + tagged
        bump = after.largest_bump(contents)
        curves = [
            Curve(
                "tagged jets", after.edges, contents / widths, errors / widths, edges=True, **LOOKS[TAGGED]
            ),
            Curve("smooth fit", after.edges, after.fit(contents) / widths, edges=True, role=Role.PLAIN),
        ]
        panels.append(Panel(f"Injected: {name}", curves, marks=bump.window))
        pulls = Curve("", after.edges, after.pulls(contents), edges=True, **LOOKS[TAGGED])
        excesses.append(replace(panels[-1], curves=[pulls]))
        is_there = peak is None or bump.window[0] / 1.1 <= peak < bump.window[1] * 1.1
        return {
            "injected": name,
            "peak": peak,
            "sigmas_untagged": before.largest_bump(before.contents + untagged).sigmas,
            "sigmas": bump.sigmas,
            "window": _rounded(bump.window),
            "global_p": bump.p_value,
            "found": "yes" if bump.p_value < _FOUND_BELOW and is_there else "no",
        }

    panels: list[Panel] = []
    excesses: list[Panel] = []
    rows, peakless = [hunt("nothing", 0, 0, None)], []
    for name in signals.processes:
        signal = signals.of([name])
        tagged = signal[seeds.tagged(signal)]
        if after.edges[0] < (peak := _peak(tagged.mass)) < after.edges[-1]:
            window = ((1 - _PEAK_WIDTH) * peak, (1 + _PEAK_WIDTH) * peak)
            error = np.linalg.norm(qcd.weight[inside(qcd.mass, window)])
            scale = _INJECTED_SIGMAS * error / signal.weight[inside(signal.mass, window)].sum()
            named = f"{name} ({signal.label[0]} prongs)"
            rows.append(hunt(named, scale * before.of(signal), scale * after.of(tagged), peak))
        else:
            peakless.append(name)
    notes = [
        f"The bump hunt is only as sensitive as the {len(passing):,} simulated QCD jets that pass. Each "
        f"signal is injected at {_INJECTED_SIGMAS} standard errors of the untagged QCD within "
        f"{_PEAK_WIDTH:.0%} of its peak. The largest bump, between the dotted lines, is found at a global "
        f"p-value below {_FOUND_BELOW:g}."
    ]
    notes += [f"Not injected, for lack of a peak on the spectrum: {', '.join(peakless)}."] * bool(peakless)
    return Findings(
        [Table("bumps", "The largest bump on the mass spectrum of tagged jets (GeV)", rows)],
        [
            Plot("bumps", _MASS, _DENSITY, panels, log_y=True, log_x=True),
            Plot("bumps_excess", _MASS, "Excess over the fit (σ)", excesses, log_x=True),
        ],
        notes,
    )


def _rounded(window: Window) -> str:
    return spelled((round(window[0]), round(window[1])))


def _not_run(what: str, jets: JetSet, kind: str) -> Findings:
    worth = effective_rows(jets.weight)
    remedy = f" Give {math.ceil(1.3 * FEWEST_JETS / worth)} times as many events." if worth else ""
    lack = f"{FEWEST_JETS} {kind} of equal weight, spread in mass"
    return Findings([], [], [f"Not run, for lack of the statistics of {lack}: {what}.{remedy}"])


def _peak(masses: NDArray) -> float:
    """The mass that has most jets near it, or 0 if it is no peak."""
    if len(masses) < _FEWEST_IN_SIGNAL:
        return 0.0
    ranked = np.sort(masses)
    starts, stops = (np.searchsorted(ranked, ranked * (1 + side * _PEAK_WIDTH)) for side in (-1, 1))
    at = np.argmax(stops - starts)
    near = ranked[starts[at] : stops[at]]
    return float(np.median(near)) if len(near) >= _LEAST_IN_PEAK * len(masses) else 0.0
