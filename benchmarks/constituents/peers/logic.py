"""Compiles a trained peer with alkaid."""

from unittest.mock import patch

import numpy as np
from alkaid.converter import trace_model
from alkaid.trace import FVariable, FVArray, trace
from alkaid.types import CombLogic

from benchmarks.constituents.peers.inputs import wires
from benchmarks.constituents.peers.network import signals
from benchmarks.constituents.peers.sweeps import Sweep

_quantize, _new_array = FVariable.quantize, FVArray.__new__


def _rounding_before_relu(wire, k, i, f, overflow_mode="WRAP", round_mode="TRN"):
    """The same result as alkaid's, with the half step where it joins the bias and needs no adder."""
    if wire.opr == "relu" and round_mode == "RND" and wire.step < 2.0**-f and k + i + f > 0:
        (sums,) = wire._from
        scaled = sums * (wire._factor / abs(sums._factor))
        wire, round_mode = (scaled + 2.0 ** (-f - 1)).relu(), "TRN"
    return _quantize(wire, k, i, f, overflow_mode, round_mode)


def to_logic(sweep: Sweep, model, free: tuple[str, ...] = ()) -> CombLogic:
    """The `free` inputs arrive on ports, without the logic that computes them."""
    ports, fields = wires(free)

    def new_array(cls, values, solver_options=None, hwconf=None):
        """alkaid takes these settings from a variable, and a slot that is pruned whole has none."""
        return _new_array(cls, values, solver_options, hwconf or ports.hwconf)

    with (
        patch.object(FVariable, "quantize", _rounding_before_relu),
        patch.object(FVArray, "__new__", new_array),
    ):
        _, score = trace_model(model, inputs=tuple(signals(sweep, fields)))
    return trace(ports, score)


def emulate(logic: CombLogic, words: np.ndarray) -> np.ndarray:
    return logic.predict(np.float64(words), n_threads=1)[:, 0]
