"""Our logarithms, as the helped peers get them."""

import numpy as np

from tagforge.circuits.logarithm import segment_log_code, segment_logarithm
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Model, Output, Port

_OCTAVES = 2
_MOST_SEGMENTS = 4


def shapes(training_words: np.ndarray, index_bits: int) -> list[tuple[int, ...]]:
    """Each port's arguments to `segment_logarithm`, covering the bulk of the training rows."""
    chosen = []
    for low, high in np.quantile(training_words, [0.02, 0.998], axis=0).T.astype(int).tolist():
        top = max(high.bit_length(), index_bits)
        wanted = -((low.bit_length() - 1 - top) // _OCTAVES)
        segments = min(wanted, _MOST_SEGMENTS, (top - index_bits) // _OCTAVES + 1)
        drop = top - index_bits - _OCTAVES * (segments - 1)
        chosen.append((index_bits, drop, segments, _OCTAVES, index_bits))
    return chosen


def codes(words: np.ndarray, port_shapes: list[tuple[int, ...]]) -> np.ndarray:
    columns = zip(words.T, port_shapes, strict=True)
    return np.stack([segment_log_code(column, *shape) for column, shape in columns], axis=1)


def model(port_shapes: list[tuple[int, ...]], used: list[tuple[int, int]]) -> Model:
    """Only the bits that the peer reads: `used` holds each code's lowest bit and width."""
    builder = Builder([Port(f"word_{k}", FixedType(False, 16, 16)) for k in range(len(port_shapes))])
    outputs = [
        Output(f"code_{k}", builder.bit_field(segment_logarithm(builder, k, *shape), lowest, width), -lowest)
        for k, (shape, (lowest, width)) in enumerate(zip(port_shapes, used, strict=True))
        if width
    ]
    return builder.finish("front_end", outputs)
