"""Hands a trained HGQ2 network to alkaid.

These are the operations that `alkaid.converter.trace_model` replays for `QDense`, with two exact rewrites
that save the peer adders: the inputs' centres and each rounding's half step go into the biases.
"""

import numpy as np
from alkaid.trace import FVArray, trace
from alkaid.types import CombLogic

from benchmarks.frontier.peers.sweeps import NetworkSweep

# `hard_dc`: how many adders deeper than the shallowest tree a shared sum may be. alkaid's default is 5.
OPTIONS = ({"hard_dc": 5}, {"hard_dc": 0})


def traced(
    sweep: NetworkSweep, arrays: dict[str, np.ndarray], training_signals: np.ndarray, options: dict
) -> CombLogic:
    """Like `hgq.utils.trace_minmax`, this sizes wires by the training rows. They wrap beyond."""
    n_layers = sum(name.startswith("kernel") for name in arrays)
    scales = 2.0 ** -arrays["shifts"]
    frac = np.minimum(arrays["frac0"].astype(int), arrays["shifts"])
    rows = _truncate(training_signals * scales, frac)
    ports = FVArray.new(len(scales), solver_options=options)
    wires = ports.quantize(0, _whole_bits(training_signals), frac - arrays["shifts"]) * scales
    for k in range(n_layers):
        kernel, bias = arrays[f"kernel{k}"].astype(float), arrays[f"bias{k}"].astype(float)
        if k == 0:
            bias -= arrays["centres"] @ kernel
        if k == n_layers - 1:
            break
        frac = arrays[f"frac{k + 1}"].astype(int)
        sums = wires @ kernel
        # Bias bits below those of both the sum and the result cannot change the result.
        finest = np.maximum([-np.log2(getattr(wire, "step", 1)) for wire in np.asarray(sums)], frac)
        bias = _truncate(bias + 2.0 ** (-frac - 1), finest)
        rows = _truncate(np.maximum(rows @ kernel + bias, 0), frac)
        wires = (sums + bias).relu().quantize(0, _whole_bits(rows), frac)
    return trace(ports, wires @ kernel + bias)


def _truncate(values: np.ndarray, frac: np.ndarray) -> np.ndarray:
    return np.floor(values * 2.0**frac) / 2.0**frac


def _whole_bits(rows: np.ndarray) -> np.ndarray:
    top = rows.max(axis=0)
    return np.where(top > 0, np.frexp(top)[1], -32)
