"""The seeds at each pile-up, with their thresholds frozen."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tagforge.studies.analysis import Analysis
from tagforge.studies.estimates import Estimate, efficiency, estimate
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Row, Table
from tagforge.studies.jets import JetSet
from tagforge.studies.trigger.rates import khz, pt_thresholds
from tagforge.studies.trigger.seed.seeds import LOOKS, PLAIN, TAGGED, Seeds

_COLLISIONS = "Pile-up collisions"


def against_pileup(analysis: Analysis, seeds: Seeds, groups: Sequence[JetSet]) -> Findings:
    rows: list[Row] = []
    for jets in groups:
        qcd, table = jets.qcd, analysis.table_of(jets.qcd)
        pt_thresholds(qcd, seeds.plain_pt)
        spent = seeds.rates(qcd, np.array([seeds.plain_pt, seeds.tag_pt]))
        row: Row = {
            "table": Path(table.name).name,
            "pileup": table.definition("none").get("pileup", "not stated"),
        }
        row |= {f"{name} kHz": khz(each[:, int(name != PLAIN)]) for name, each in spent.items()}
        for name in jets.signal.processes:
            events, fires = seeds.events(jets.signal.of([name]))
            row[name] = estimate(efficiency(events, fires[TAGGED]))
        rows.append(row)
    title = "Rates, and the tagged seed's efficiency per event, at each pile-up with the threshold frozen"
    note = "Not run, for lack of tables with QCD at another pile-up: the comparison of pile-ups."
    plots = _plots(rows, JetSet.joined(groups).signal.processes)
    return Findings([Table("pileup", title, rows)], plots, [note] * (len(groups) == 1))


def _plots(rows: Sequence[Row], signals: Sequence[str]) -> list[Plot]:
    """Of the tables that state their pile-up, as in `200 with PUPPI`."""
    stated = [(str(row["pileup"]).partition(" ")[0], row) for row in rows]
    by_pileup = {float(mean): row for mean, row in stated if mean.replace(".", "", 1).isdecimal()}
    if len(by_pileup) < 2:
        return []

    def curve(label: str, column: str, look: dict) -> Curve:
        cells = {mean: by_pileup[mean].get(column) for mean in sorted(by_pileup)}
        known = [(mean, cell.value, cell.error) for mean, cell in cells.items() if isinstance(cell, Estimate)]
        x, y, error = np.reshape(known, (-1, 3)).T
        return Curve(label, x, y, error, points=True, **look)

    rates = [curve(name, f"{name} kHz", LOOKS[name]) for name in (PLAIN, TAGGED)]
    panels = [Panel("QCD", rates, [Curve("", rates[0].x, 0 * rates[0].x)], y_label="Rate (kHz)")]
    panels += [Panel("Tagged seed", [curve(name, name, {}) for name in signals])] * bool(signals)
    return [Plot("pileup", _COLLISIONS, "Efficiency per event", panels)]
