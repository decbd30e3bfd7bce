"""A model is refused without being compiled only if it cannot fit the device."""

from dataclasses import replace

import numpy as np
import pytest
from random_cores import deep_sets_core, forest_core, network_core

from tagforge.compiler.cost import core_cost
from tagforge.flow.build.size import fits_no_core, least_luts, suits_a_twin
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.target import Target


def layer(input_bits, weight_bits):
    builder = Builder([Port(f"x{k}", FixedType(True, input_bits, 0)) for k in range(640)])
    weights = np.random.default_rng(0).integers(-(1 << weight_bits - 1), 1 << weight_bits - 1, (320, 640))
    return builder.finish("layer", scores(builder.dense(builder.inputs, weights, [0] * 320), 0))


@pytest.mark.parametrize(
    ("model", "ii"),
    [(network_core(0, 8), 1), (forest_core(0, 20), 1), (deep_sets_core(4), 1), (deep_sets_core(16), 4)],
)
def test_no_core_is_smaller_than_the_bound(model, ii):
    assert 0 < least_luts(model, Target(ii=ii)) < core_cost(model, Target(ii=ii)).lut


def test_the_part_decides_whether_a_large_layer_is_built():
    narrow, wider, wide, target = layer(8, 4), layer(12, 6), layer(18, 14), Target()
    assert suits_a_twin(narrow, target) and suits_a_twin(wider, target)
    assert fits_no_core(wider, replace(target, part="xcku15p-ffva1760-2-e"))
    assert fits_no_core(wide, target) and fits_no_core(wide, replace(target, part="xc7k325tffg900-2"))
    # In 18 cycles the DSPs could do all of its products.
    assert not fits_no_core(wide, replace(target, ii=18)) and not suits_a_twin(
        wide, target=replace(target, ii=18)
    )
