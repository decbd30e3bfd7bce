"""Tells by counting, without compiling, whether a model could fit the device."""

import math
from collections.abc import Iterable

import numpy as np

from tagforge.compiler.lanes import distinct_nodes
from tagforge.compiler.lowering.sums import digit_counts
from tagforge.ir import ops
from tagforge.ir.model import Model
from tagforge.taggers.floats import FloatForest, FloatModel, FloatNetwork, members_of
from tagforge.target import Target
from tagforge.tools.csim import too_big_to_simulate

# Even random layers of hundreds of neurons, which share the most, take half as many again.
_LEAST_LUTS_PER_LEAF, _LEAST_LUTS_PER_ADDED_BIT = 0.5, 0.2
_MOST_RIVAL_TERMS = 24_000


def count_terms(model: Model) -> int:
    """Leaves, and weights other than 0."""
    return _leaves(model.nodes) + _weights(model.nodes)


def least_luts(model: Model, target: Target, with_dsps: bool = False) -> int:
    """Fewer than the core can have. An HLS tool may give each DSP one product in every cycle."""
    whole = _least_luts(model, model.nodes)
    if target.ii > 1:
        whole = max(whole / target.ii, _least_luts(model, distinct_nodes(model)))
    if with_dsps and (weights := _weights(model.nodes)):
        in_forests = _LEAST_LUTS_PER_LEAF * _leaves(model.nodes) / target.ii
        whole = max(whole * (1 - target.most_resources.dsp * target.ii / weights), in_forests)
    return math.floor(whole)


def fits_no_core(model: Model, target: Target) -> bool:
    return least_luts(model, target, with_dsps=True) > target.most_resources.lut


def _least_luts(model: Model, nodes: Iterable[ops.Node]) -> float:
    return sum(
        _LEAST_LUTS_PER_ADDED_BIT * _added_bits(model, node)
        if isinstance(node, ops.Dense)
        else _LEAST_LUTS_PER_LEAF * _leaves([node])
        for node in nodes
    )


def _leaves(nodes: Iterable[ops.Node]) -> int:
    forests = (node for node in nodes if isinstance(node, ops.Forest))
    return sum(tree.feature.count(ops.LEAF) for forest in forests for tree in forest.trees)


def _weights(nodes: Iterable[ops.Node]) -> int:
    layers = (node for node in nodes if isinstance(node, ops.Dense))
    return sum(len(row) - row.count(0) for layer in layers for row in layer.weights)


def _added_bits(model: Model, layer: ops.Dense) -> int:
    """An input's bits, once for each signed digit of each of its weights."""
    spans = (model.ranges[wire].high - model.ranges[wire].low for wire in layer.operands)
    digits = digit_counts(np.array(layer.weights, dtype=np.int64)).sum(axis=0)
    return int(digits @ [span.bit_length() for span in spans])


def is_far_too_large(tagger: object) -> bool:
    """To rival a compressed core: pricing it would take a minute, and it could not win."""
    members = members_of(tagger) if isinstance(tagger, FloatModel) else ()
    return sum(map(_float_terms, members)) > _MOST_RIVAL_TERMS


def _float_terms(tagger: FloatForest | FloatNetwork) -> int:
    if isinstance(tagger, FloatForest):
        return sum(int(np.sum(tree.feature == ops.LEAF)) for tree in tagger.trees)
    return tagger.graph.n_weights


def suits_a_twin(model: Model, target: Target, most_luts: float = math.inf) -> bool:
    """A model whose C++ is refused gets no firmware, so it is not compiled either."""
    fewest_luts = least_luts(model, target)
    is_small = max(count_terms(model), fewest_luts) <= most_luts and fewest_luts <= target.most_resources.lut
    return is_small and not too_big_to_simulate(model)
