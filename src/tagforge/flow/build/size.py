"""How large a model may be before building it takes too long."""

import math

import numpy as np

from tagforge.ir import ops
from tagforge.ir.model import Model
from tagforge.taggers.floats import FloatForest, FloatModel, FloatNetwork, members_of
from tagforge.tools.csim import too_big_to_simulate

# Either makes a core of about half a million LUTs. Each thousand take 0.7 s to compile and prove.
MOST_TERMS = 250_000
# A network with more bits to add can use DSPs in its HLS core, which is still quick to write.
MOST_ADDED_BITS = 1_500_000
_MOST_RIVAL_TERMS = 24_000


def count_terms(model: Model) -> int:
    """Leaves, and weights other than 0."""
    forests = (node for node in model.nodes if isinstance(node, ops.Forest))
    layers = (node for node in model.nodes if isinstance(node, ops.Dense))
    leaves = sum(tree.feature.count(ops.LEAF) for forest in forests for tree in forest.trees)
    return leaves + sum(len(row) - row.count(0) for layer in layers for row in layer.weights)


def count_added_bits(model: Model) -> int:
    """In the dense layers: an input's bits, once for each signed digit of each of its weights."""
    return sum(
        (3 * abs(weight) ^ abs(weight)).bit_count() * model.ranges[wire].bits
        for layer in model.nodes
        if isinstance(layer, ops.Dense)
        for row in layer.weights
        for weight, wire in zip(row, layer.operands, strict=True)
    )


def is_far_too_large(tagger: object) -> bool:
    """To rival a compressed core: pricing it would take a minute, and it could not win."""
    members = members_of(tagger) if isinstance(tagger, FloatModel) else ()
    return sum(map(_float_terms, members)) > _MOST_RIVAL_TERMS


def _float_terms(tagger: FloatForest | FloatNetwork) -> int:
    if isinstance(tagger, FloatForest):
        return sum(int(np.sum(tree.feature == ops.LEAF)) for tree in tagger.trees)
    return tagger.graph.n_weights


def suits_a_twin(model: Model, most_terms: float = math.inf) -> bool:
    """A model whose C++ is refused gets no firmware, so it is not compiled either."""
    is_small = (
        count_terms(model) <= min(most_terms, MOST_TERMS) and count_added_bits(model) <= MOST_ADDED_BITS
    )
    return is_small and not too_big_to_simulate(model)
