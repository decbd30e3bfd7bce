"""A float tagger's own structure, with the shortest words that keep its margins within 0.01."""

import math

from tagforge.dataset import Dataset
from tagforge.ir.builder import Builder, scores
from tagforge.ir.model import Model, Port
from tagforge.taggers.as_is.forest import append_forest
from tagforge.taggers.as_is.network import append_network
from tagforge.taggers.as_is.ties import keep_ties
from tagforge.taggers.floats import FloatEnsemble, FloatForest, FloatModel
from tagforge.taggers.quantized import Scores

TOLERANCE = 0.01
# Shares are multiples of an eighth, or after retraining of its powers, and so stay exact.
_SHARE_BITS = 12


def convert(
    model: FloatModel,
    ports: tuple[Port, ...],
    name: str,
    dataset: Dataset | None = None,
    tolerance: float = TOLERANCE,
) -> Model:
    """A forest's limit holds for any port words. A network's is measured: on `dataset`, if there is one."""
    builder = Builder(ports)
    built = _append(builder, model, dataset, tolerance)
    return builder.finish(name, scores(built.wires, built.frac), model.jet_definition)


def _append(builder: Builder, model: FloatModel, dataset: Dataset | None, tolerance: float) -> Scores:
    if isinstance(model, FloatEnsemble):
        return _append_ensemble(builder, model, dataset, tolerance)
    if isinstance(model, FloatForest):
        return append_forest(builder, keep_ties(model, builder.ports, dataset), tolerance)
    return append_network(builder, dataset, model.graph, tolerance)


def _append_ensemble(
    builder: Builder, ensemble: FloatEnsemble, dataset: Dataset | None, tolerance: float
) -> Scores:
    """The members share the tolerance with the rounding of their sum."""
    each = tolerance / (1 + sum(map(abs, ensemble.shares)))
    members = [_append(builder, member, dataset, each) for member in ensemble.members]
    frac = max(member.frac for member in members) + _SHARE_BITS
    weights = [
        round(math.ldexp(share, frac - member.frac))
        for share, member in zip(ensemble.shares, members, strict=True)
    ]
    drop = max(frac + math.floor(math.log2(each)), 0)
    with builder.part("ensemble"):
        scored = zip(*(member.wires for member in members), strict=True)
        sums = [builder.dense(wires, [weights], [1 << drop >> 1])[0] for wires in scored]
        return Scores([builder.shift(wire, -drop) for wire in sums], frac - drop)
