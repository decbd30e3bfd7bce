"""What a collaboration's review asks of a Level-1 seed, from the core's own bits."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from tagforge.errors import InputError
from tagforge.studies.analysis import Analysis
from tagforge.studies.catalogue import LEVEL_1_SAMPLES
from tagforge.studies.cuts import Cut, trigger_bits
from tagforge.studies.estimates import Estimate, binned, efficiency, efficiency_in_bins, estimate, spread
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Row, Table
from tagforge.studies.jets import JetSet, inside, spelled
from tagforge.studies.trigger import bumps
from tagforge.studies.trigger.rates import by_conditions, frozen_cut, khz, pt_thresholds, rates

_PLAIN, _TAGGED, _EITHER, _ADDED = "plain seed", "tagged seed", "either", "added to the plain seed"
_SHOWN_STEP_GEV, _TURN_ON_BINS = 50, 20
_INJECTED_SIGMAS, _FOUND_BELOW = 5, 0.01
# A peak holds at least this share of a signal's tagged jets within this relative distance of its mass.
_LEAST_IN_PEAK, _PEAK_WIDTH = 0.3, 0.15
_FEWEST_EVENTS = 10


@dataclass(frozen=True)
class _Seeds:
    """Both fire on one jet: the plain seed on its pT, and the tagged one on the core's decision too."""

    cut: Cut
    plain_pt: float
    tag_pt: float
    luminosity: float

    def tagged(self, jets: JetSet) -> NDArray[np.bool_]:
        return self.cut.passes(jets) & (jets.pt >= self.tag_pt)

    def rates(self, qcd: JetSet, thresholds: NDArray) -> dict[str, NDArray]:
        tagged, is_taken = self.cut.passes(qcd), np.isin(qcd.event, qcd.event[qcd.pt >= self.plain_pt])
        passing = {_PLAIN: np.ones(len(qcd), bool), _TAGGED: tagged, _ADDED: tagged & ~is_taken}
        return {name: rates(qcd, passes, thresholds, self.luminosity) for name, passes in passing.items()}

    def events(self, jets: JetSet) -> tuple[JetSet, dict[str, NDArray[np.bool_]]]:
        """Each event's hardest jet, and whether each seed fires on any jet of the event."""
        ranked = jets[np.argsort(-jets.pt, kind="stable")]
        events = ranked[np.unique(ranked.event, return_index=True)[1]]
        plain, tagged = events.pt >= self.plain_pt, np.isin(events.event, jets.event[self.tagged(jets)])
        return events, {_PLAIN: plain, _TAGGED: tagged, _EITHER: plain | tagged}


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
    if core.has_trigger and options.threshold is None:
        (cut,), origin = trigger_bits([core]), "A jet is tagged where the core's output `trigger` is 1."
    else:
        cut, origin = frozen_cut(analysis, core, qcd)
    seeds = _Seeds(cut, options.pt_threshold, max(options.tag_pt, float(thresholds[0])), options.luminosity)
    notes = [
        f"Every figure comes from the bits of the core whose model.json has the SHA-256 hash {core.sha256}.",
        origin + (f" Its threshold is {cut.threshold:g}." if cut.threshold is not None else ""),
        f"The plain seed fires on a jet from {seeds.plain_pt:g} GeV, and the other on a tagged jet from "
        f"{seeds.tag_pt:g} GeV. Rates are at {seeds.luminosity:.3g} cm^-2 s^-1, and count each event once.",
        "Efficiencies are among the events that have a jet in the tables. Errors are statistical.",
    ]
    parts = [_rates(seeds, qcd, thresholds), _efficiencies(seeds, jets.signal), _bump_hunt(seeds, jets)]
    parts.append(_pileup(analysis, seeds, groups))
    return Findings(
        [table for part in parts for table in part.tables],
        [plot for part in parts for plot in part.plots],
        [*notes, *(note for part in parts for note in part.notes)],
        title=f"Level-1 seed of {core.name}, {core.sha256[:12]}",
    )


def _rates(seeds: _Seeds, qcd: JetSet, thresholds: NDArray) -> Findings:
    thresholds = np.union1d(thresholds[thresholds <= 2 * seeds.plain_pt], [seeds.tag_pt])
    spent = seeds.rates(qcd, thresholds)
    is_round = (thresholds % _SHOWN_STEP_GEV == 0) & (thresholds <= seeds.plain_pt)
    rows: list[Row] = [
        {"pt_threshold": float(thresholds[at]), **{name: khz(each[:, at]) for name, each in spent.items()}}
        for at in np.flatnonzero(is_round | np.isin(thresholds, (seeds.tag_pt, seeds.plain_pt)))
    ]
    panel = Panel("", [Curve(name, thresholds, each[0], spread(each)) for name, each in spent.items()])
    plot = Plot("rate", "Jet pT threshold (GeV)", "Rate (kHz)", [panel], log_y=True, columns=1)
    return Findings([Table("rate", "Rate in kHz against the pT threshold", rows)], [plot])


def _efficiencies(seeds: _Seeds, signals: JetSet) -> Findings:
    rows: list[Row] = []
    panels = []
    for name in signals.processes:
        events, fires = seeds.events(signals.of([name]))
        row: Row = {"signal": name, "events": len(events)}
        row |= {seed: estimate(efficiency(events, fired)) for seed, fired in fires.items()}
        if len(edges := _turn_on_edges(events.parton_pt)) > 2:
            curves = {
                seed: efficiency_in_bins(events, fired, events.parton_pt, edges)
                for seed, fired in fires.items()
            }
            row |= {
                f"{seed} 95% at GeV": _turn_on_point(events, each, edges) for seed, each in curves.items()
            }
            drawn = [
                Curve(seed, edges, each[0], spread(each), dashed=seed == _EITHER, edges=True)
                for seed, each in curves.items()
            ]
            panels.append(Panel(name, drawn))
        rows.append(row)
    if not rows:
        return Findings([], [], ["Not run, for lack of signal jets: efficiencies and injected peaks."])
    plot = Plot(
        "efficiency",
        "pT of the resonance (GeV)",
        "Efficiency per event",
        panels,
        legend="below",
        y_range=(0, 1.05),
    )
    note = "At its 95% point a turn-on curve reaches 95% of its plateau. One that starts above has none."
    return Findings([Table("efficiency", "Efficiency per event", rows)], [plot] * bool(panels), [note])


def _turn_on_edges(pt: NDArray) -> NDArray:
    """Of equal steps, joined until each bin has enough events."""
    steps = np.linspace(pt.min(), np.quantile(pt, 0.99), _TURN_ON_BINS + 1)
    edges = [steps[0]]
    for edge in steps[1:]:
        edges += [edge] * bool(np.count_nonzero(inside(pt, (edges[-1], edge))) >= _FEWEST_EVENTS)
    return np.array(edges)


def _peak(masses: NDArray) -> float:
    """The mass that has most jets near it, or 0 if it is no peak."""
    if len(masses) < 2 * _FEWEST_EVENTS:
        return 0.0
    ranked = np.sort(masses)
    starts, stops = (np.searchsorted(ranked, ranked * (1 + side * _PEAK_WIDTH)) for side in (-1, 1))
    at = np.argmax(stops - starts)
    near = ranked[starts[at] : stops[at]]
    return float(np.median(near)) if len(near) >= _LEAST_IN_PEAK * len(masses) else 0.0


def _turn_on_point(events: JetSet, replicas: NDArray, edges: NDArray) -> Estimate | None:
    """On the closest curve that never falls, whose plateau is the mean of the highest quarter of the bins."""
    histogram = binned(events.parton_pt, edges)
    sizes = histogram(np.ones(len(events)))
    centres = histogram(events.parton_pt) / sizes

    def point(curve: NDArray) -> float:
        rising = isotonic_regression(np.nan_to_num(curve), weights=sizes).x
        level = 0.95 * rising[-max(len(rising) // 4, 1) :].mean()
        at = int(np.argmax(rising >= level))
        return float(np.interp(level, rising[max(at - 1, 0) : at + 1], centres[max(at - 1, 0) : at + 1]))

    points = np.array([*map(point, replicas)])
    return Estimate(float(points[0]), float(spread(points))) if points[0] > centres[0] else None


def _bump_hunt(seeds: _Seeds, jets: JetSet) -> Findings:
    jets = jets.within(pt=(seeds.tag_pt, np.inf))
    qcd = replace(jets.qcd, weight=jets.qcd.cross_section_pb.astype(np.float64))
    passing = qcd[seeds.tagged(qcd)]
    if not bumps.Spectrum.can_hold(passing):
        lack = f"{bumps.FEWEST_JETS} passing QCD jets of equal weight"
        return Findings(
            [], [], [f"Not run, for lack of the statistics of {lack}: the mass spectrum and its bump hunt."]
        )
    before, after = bumps.Spectrum(qcd), bumps.Spectrum(passing)
    widths, errors = np.diff(after.edges), np.sqrt(after.variances)

    def hunt(name: str, untagged: NDArray | float, tagged: NDArray | float, peak: float | None) -> Row:
        contents = after.contents + tagged
        bump = after.largest_bump(contents)
        shown = {"tagged jets": (contents, errors / widths), "smooth fit": (after.fit(contents), None)}
        curves = [
            Curve(label, after.edges, y / widths, error, edges=True) for label, (y, error) in shown.items()
        ]
        panels.append(Panel(f"Injected: {name}", curves))
        is_there = peak is None or bump.window[0] / 1.1 <= peak < bump.window[1] * 1.1
        return {
            "injected": name,
            "peak": peak,
            "sigmas_untagged": before.largest_bump(before.contents + untagged).sigmas,
            "sigmas": bump.sigmas,
            "window": spelled(bump.window),
            "global_p": bump.p_value,
            "found": "yes" if bump.p_value < _FOUND_BELOW and is_there else "no",
        }

    panels: list[Panel] = []
    rows = [hunt("nothing", 0, 0, None)]
    for name in jets.signal.processes:
        signal = jets.signal.of([name])
        tagged = signal[seeds.tagged(signal)]
        if after.edges[0] < (peak := _peak(tagged.mass)) < after.edges[-1]:
            window = ((1 - _PEAK_WIDTH) * peak, (1 + _PEAK_WIDTH) * peak)
            error = np.linalg.norm(qcd.weight[inside(qcd.mass, window)])
            scale = _INJECTED_SIGMAS * error / signal.weight[inside(signal.mass, window)].sum()
            named = f"{name} ({signal.label[0]} prongs)"
            rows.append(hunt(named, scale * before.of(signal), scale * after.of(tagged), peak))
    plot = Plot("bumps", "Jet mass (GeV)", "Cross section (pb per GeV)", panels, log_y=True)
    note = (
        f"The bump hunt is only as sensitive as the {len(passing):,} simulated QCD jets that pass. Each "
        f"signal with a peak is injected at {_INJECTED_SIGMAS} standard errors of the untagged QCD within "
        f"{_PEAK_WIDTH:.0%} of its mass. A bump is found at a global p-value below {_FOUND_BELOW:g}."
    )
    return Findings(
        [Table("bumps", "Mass spectrum of passing QCD, and the largest bump on it", rows)], [plot], [note]
    )


def _pileup(analysis: Analysis, seeds: _Seeds, groups: list[JetSet]) -> Findings:
    rows: list[Row] = []
    for jets in groups:
        qcd, table = jets.qcd, analysis.table_of(jets.qcd)
        pt_thresholds(qcd, seeds.plain_pt)
        spent = seeds.rates(qcd, np.array([seeds.plain_pt, seeds.tag_pt]))
        row: Row = {
            "table": Path(table.name).name,
            "pileup": table.definition("none").get("pileup", "not stated"),
        }
        row |= {f"{name} kHz": khz(each[:, int(name != _PLAIN)]) for name, each in spent.items()}
        for name in jets.signal.processes:
            events, fires = seeds.events(jets.signal.of([name]))
            row[name] = estimate(efficiency(events, fires[_TAGGED]))
        rows.append(row)
    title = "Rates, and the tagged seed's efficiency per event, at each pile-up with the threshold frozen"
    note = "Not run, for lack of tables with QCD at another pile-up: the comparison of pile-ups."
    return Findings([Table("pileup", title, rows)], [], [note] * (len(groups) == 1))
