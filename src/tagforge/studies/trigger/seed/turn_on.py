"""Each signal's efficiency per event, and its turn-on curves."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from tagforge.studies.estimates import Estimate, binned, efficiency, efficiency_in_bins, estimate, spread
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Row, Table
from tagforge.studies.jets import JetSet, inside
from tagforge.studies.signals import described
from tagforge.studies.trigger.seed.seeds import LOOKS, Seeds

_MOST_BINS, _FEWEST_EVENTS = 20, 20


def efficiencies(seeds: Seeds, signals: JetSet) -> Findings:
    rows: list[Row] = []
    panels = []
    for name in signals.processes:
        events, fires = seeds.events(signals.of([name]))
        row: Row = {"signal": name, "events": len(events)}
        row |= {seed: estimate(efficiency(events, fired)) for seed, fired in fires.items()}
        if len(edges := _edges(events.parton_pt)) > 2:
            curves = {
                seed: efficiency_in_bins(events, fired, events.parton_pt, edges)
                for seed, fired in fires.items()
            }
            row |= {f"{seed} 95% at GeV": _point(events, each, edges) for seed, each in curves.items()}
            drawn = [
                Curve(seed, edges, each[0], spread(each), edges=True, **LOOKS[seed])
                for seed, each in curves.items()
            ]
            title = ": ".join(dict.fromkeys((name, described(name))))
            panels.append(Panel(title, drawn, marks=(seeds.tag_pt, seeds.plain_pt)))
        rows.append(row)
    if not rows:
        return Findings([], [], ["Not run, for lack of signal jets: efficiencies and injected peaks."])
    plot = Plot("efficiency", "pT of the resonance (GeV)", "Efficiency per event", panels, y_range=(0, 1.05))
    notes = [
        "Efficiencies are among the events that have a jet in the tables.",
        "At its 95% point a turn-on curve reaches 95% of its plateau. One that starts above has none.",
    ]
    return Findings([Table("efficiency", "Efficiency per event", rows)], [plot] * bool(panels), notes)


def _edges(pt: NDArray) -> NDArray:
    """Of equal steps, joined until each bin has enough events."""
    steps = np.linspace(pt.min(), np.quantile(pt, 0.99), _MOST_BINS + 1)
    edges = [steps[0]]
    for edge in steps[1:]:
        edges += [edge] * bool(np.count_nonzero(inside(pt, (edges[-1], edge))) >= _FEWEST_EVENTS)
    return np.array(edges)


def _point(events: JetSet, replicas: NDArray, edges: NDArray) -> Estimate | None:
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
