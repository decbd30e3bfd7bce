"""The number of prongs as one more output of a four-class core, after arXiv:2305.04957.

The likeliest class has the probability 1 / (1 + sum of exp(-gap)), over the gaps from its score down to
the three others. The chip adds up rounded exponentials. Their precision is raised until no three gaps at
all are decided otherwise than in real numbers.
"""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cache, reduce
from itertools import count

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model, Output
from tagforge.ir.ops import Wire

LABELS = (0, 2, 3, 4)
UNDEFINED = -1
# Each further bit of the scores doubles the tables and widens them by three bits.
MOST_FRAC = 7


def decide(margins: NDArray[np.floating], p_min: float) -> NDArray[np.int64]:
    """The label of the likeliest class, the first of equals, or UNDEFINED if it falls short of `p_min`."""
    ranked = np.sort(margins.astype(np.float64), axis=1)
    others = np.exp(ranked[:, :-1] - ranked[:, -1:]).sum(axis=1)
    return np.where(others <= _most_odds(p_min), np.take(LABELS, margins.argmax(axis=1)), UNDEFINED)


def with_coarser_scores(model: Model, frac: int) -> Model:
    builder = Builder(model.inputs)
    outputs = []
    for output, wire in zip(model.outputs, builder.include(model, builder.inputs), strict=True):
        if (drop := output.frac - frac) > 0:
            with builder.part("prongs"):
                wire = builder.shift(builder.add(wire, builder.constant(1 << drop - 1)), -drop)
        outputs.append(Output(output.name, wire, min(output.frac, frac)))
    return builder.finish(model.name, outputs, model.jet_definition)


def with_prongs(model: Model, p_min: float) -> Model:
    """Adds the output `prongs`, which equals `decide` of the model's own scores."""
    frac = max(output.frac for output in model.outputs[: len(LABELS)])
    if frac > MOST_FRAC:
        raise InputError(
            f"--p-min decides exactly on scores of up to {MOST_FRAC} fractional bits, and the model's have "
            f"{frac}. Build from the float model, or compress with --max-auc-loss."
        )
    builder = Builder(model.inputs)
    wires = builder.include(model, builder.inputs)
    outputs = [replace(out, wire=wire) for out, wire in zip(model.outputs, wires, strict=True)]
    with builder.part("prongs"):
        scores = [builder.shift(out.wire, frac - out.frac) for out in outputs[: len(LABELS)]]
        top, label, others = _tournament(builder, scores)
        if _most_odds(p_min) < len(others):
            entries, limit = _exponentials(frac, _most_odds(p_min))
            terms = [builder.table(builder.subtract(top, other), entries) for other in others]
            is_defined = builder.less(reduce(builder.add, terms), builder.constant(limit + 1))
            label = builder.select(is_defined, label, builder.constant(UNDEFINED))
    kept = [output for output in outputs if output.name != "prongs"]
    return builder.finish(model.name, [*kept, Output("prongs", label, 0)], model.jet_definition)


def _most_odds(p_min: float) -> float:
    """Of the three other classes together against the likeliest. 0.4 means two fifths."""
    return float(1 / Fraction(max(p_min, 1 / len(LABELS))).limit_denominator(10**6) - 1)


def _tournament(builder: Builder, scores: list[Wire]) -> tuple[Wire, Wire, list[Wire]]:
    """The highest score, its label and the other scores."""
    others = []

    def match(a: tuple[Wire, Wire], b: tuple[Wire, Wire]) -> tuple[Wire, Wire]:
        b_wins = builder.less(a[0], b[0])
        others.append(builder.select(b_wins, a[0], b[0]))
        return builder.select(b_wins, b[0], a[0]), builder.select(b_wins, b[1], a[1])

    players = list(zip(scores, map(builder.constant, LABELS), strict=True))
    return *match(match(*players[:2]), match(*players[2:])), others


@cache
def _exponentials(frac: int, odds: float) -> tuple[tuple[int, ...], int]:
    """An entry for each gap, the last for all wider ones too, and the greatest sum of three that passes."""
    exact, first, second, third = _critical_gaps(frac, odds)
    some_pass, some_fail = third < len(exact), third > 0

    def extremes(values: NDArray) -> tuple[float, float]:
        pairs = values[first] + values[second]
        passing = pairs[some_pass] + values[third[some_pass]]
        return passing.max(), (pairs[some_fail] + values[third[some_fail] - 1]).min()

    highest_pass, lowest_fail = extremes(exact)
    bits = max(math.floor(-math.log2(lowest_fail - highest_pass)) - 3, 1)
    while True:
        entries = np.round(np.ldexp(exact, bits)).astype(np.int64)
        highest_pass, lowest_fail = extremes(entries)
        if highest_pass < lowest_fail:
            return tuple(entries.tolist()), int(highest_pass)
        bits += 1


def _critical_gaps(frac: int, odds: float) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """exp(-gap) up to a gap beyond which width no longer matters, all pairs of gaps, and for each pair the
    narrowest third gap that passes.
    """
    for reach in count(4, 2):
        exact = np.exp(-np.ldexp(np.arange(math.ceil(math.ldexp(reach, frac)) + 1.0), -frac))
        endless = np.append(exact[:-1], 0)
        first, second = np.triu_indices(len(exact))
        third = np.searchsorted(-exact, exact[first] + exact[second] - odds, "left")
        # No gap is endless, so a sum that only reaches the limit with such a term is already over it.
        if np.array_equal(third, np.searchsorted(-endless, endless[first] + endless[second] - odds, "right")):
            break
    return exact, first, second, third
