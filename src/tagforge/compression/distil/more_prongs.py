"""Invented jets with more prongs than any in the table.

A small student drops the inputs that its training jets can do without, and then misses signals that its
teacher finds. Scored by the teacher, these jets keep those inputs worth their LUTs.
"""

import re
from collections import defaultdict

import numpy as np

from tagforge.dataset import Dataset

_TAU = re.compile(r"tau(\d+)_b(\w+)")
_STRETCHES = (1.2, 1.9)
_FEWEST_RUNGS = 3


def with_more_prongs(table: Dataset, count: int, rng: np.random.Generator) -> Dataset | None:
    """Jets of the highest label, whose τ fall more slowly with N. None for a table without τ."""
    ladders: dict[str, dict[int, int]] = defaultdict(dict)
    for column, name in enumerate(table.features):
        if match := _TAU.fullmatch(name):
            ladders[match[2]][int(match[1])] = column
    if table.labels is None or max(map(len, ladders.values()), default=0) < _FEWEST_RUNGS:
        return None
    chances = table.weights * (table.labels == table.labels[table.weights > 0].max())
    jets = table.rows(rng.choice(len(table), count, p=chances / chances.sum()))
    stretches = rng.uniform(*_STRETCHES, (count, 1))
    for ladder in ladders.values():
        axes, columns = np.array(sorted(ladder.items())).T
        places = np.interp(1 + (axes - 1) / stretches, axes, np.arange(len(axes)))
        taus = np.maximum(jets.values[:, columns], 0)
        below, above = (np.take_along_axis(taus, end(places).astype(int), 1) for end in (np.floor, np.ceil))
        jets.values[:, columns] = below ** (1 - places % 1) * above ** (places % 1)
    return jets
