"""The quantizers of QONNX and of ONNX itself."""

import re
from functools import partial
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.onnx.operation import Operation, Value, operator
from tagforge.ir.fixed import Range, Rounding, rounded
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, is_tensor, scaled
from tagforge.taggers.graph.layers import Kernel

_SHORT_STEPS, _SINGLE_ERROR = 16, 2.0**-22
_ROUNDINGS = {
    **dict.fromkeys(("ROUND", "HALF_EVEN"), Rounding.RND_CONV),
    **{
        "FLOOR": Rounding.TRN,
        "DOWN": Rounding.TRN_ZERO,
        "HALF_UP": Rounding.RND_INF,
        "HALF_DOWN": Rounding.RND_ZERO,
    },
}


def _quantized(op: Operation, x: Any, scale: Any, zero: Any, low: Any, high: Any, mode: str) -> Any:
    """round(x / scale + zero), between `low` and `high`."""
    op.graph.mark_quantized()
    if any(map(is_tensor, (scale, zero, low, high))):
        raise InputError("its scale is computed from the inputs. Export it as a constant.")
    if mode.upper() not in (*_ROUNDINGS, "CEIL"):
        raise InputError(f"the rounding mode {mode} is not supported. Use ROUND or FLOOR.")
    sign, rounding = -1 if mode.upper() == "CEIL" else 1, _ROUNDINGS.get(mode.upper(), Rounding.TRN)
    low, high = (low, high) if sign > 0 else (-high, -low)
    if not is_tensor(x):
        return sign * np.clip(rounded(sign * (x / scale + zero), rounding), low, high)
    shifted = scaled(layers.divide(op.graph, x, scale), sign, sign * zero)
    # The ratio of two scales may be meant to be 1/16, as behind a mean, and many values then lie on ties.
    mantissas, exponents = np.frexp(shifted["gain"])
    short = np.ldexp(np.round(mantissas * _SHORT_STEPS) / _SHORT_STEPS, exponents)
    if np.allclose(short, shifted["gain"], _SINGLE_ERROR, 0):
        shifted["gain"] = short
    return scaled(op.graph.quantize(shifted, 0, low, high, rounding), sign)


def _dequantized(words: Any, scale: Any, zero: Any) -> Value:
    zero = np.asarray(zero, np.float64)
    return scaled(scaled(words, 1.0, -zero), scale) if is_tensor(words) else Kernel(words - zero, scale)


def _signs(op: Operation, x: Any) -> Any:
    op.graph.mark_quantized()
    return op.graph.staircase(x, partial(_signs, op)) if is_tensor(x) else np.where(x >= 0, 1.0, -1.0)


def _word_limits(op: Operation, bits: Any) -> tuple[Any, Any]:
    signed, narrow = op.get("signed", 1), op.get("narrow", 0)
    top = 2.0 ** (np.asarray(op.given(bits, "bit width")) - signed)
    return (narrow - top) * signed, top - 1 - narrow * (not signed)


@operator("qonnx.Quant qonnx.IntQuant", "signed narrow rounding_mode")
def _quant(op: Operation, x: Any, scale: Any, zero: Any, bits: Any) -> Value:
    if np.all(bits == 1) and op.get("signed", 1):
        return _dequantized(
            _signs(op, scaled(x, 1 / scale, zero) if is_tensor(x) else x / scale + zero), scale, zero
        )
    words = _quantized(op, x, scale, zero, *_word_limits(op, bits), op.get("rounding_mode", "ROUND"))
    return _dequantized(words, scale, zero)


operator("qonnx.BipolarQuant")(lambda op, x, scale: _dequantized(_signs(op, x), scale, 0))


@operator("qonnx.Trunc", "signed narrow rounding_mode")
def _trunc(op: Operation, x: Any, scale: Any, zero: Any, bits: Any, *others: Any) -> Value:
    """Its first version has no scale for the result, and does not saturate."""
    words, mode = _quantized(op, x, scale, zero, -np.inf, np.inf, "ROUND"), op.get("rounding_mode", "FLOOR")
    if len(others) == 1:
        return _dequantized(
            _quantized(op, words, 2.0 ** (bits - others[0]), 0, -np.inf, np.inf, mode), scale, zero
        )
    step = 2 ** np.round(np.log2(others[0] / scale))
    return _dequantized(
        _quantized(op, words, step, 0, *_word_limits(op, others[1]), mode), others[0], zero / step
    )


@operator("qonnx.MultiThreshold", "out_dtype out_scale out_bias data_layout")
def _multi_threshold(op: Operation, x: Tensor, thresholds: Any) -> Tensor:
    op.graph.mark_quantized()
    axis = -1 if op.get("data_layout", "").endswith("C") else 1
    channels = np.moveaxis(x, axis, 0)
    edges = np.broadcast_to(np.sort(thresholds).astype(np.float64), (len(channels), thresholds.shape[1]))
    levels = np.tile(np.arange(edges.shape[1] + 1.0), (len(edges), 1))
    counts = op.graph.steps(channels.reshape(len(edges), -1), edges, levels).reshape(channels.shape)
    return scaled(np.moveaxis(counts, 0, axis), op.get("out_scale", 1.0), op.get("out_bias", 0.0))


@operator("QuantizeLinear DequantizeLinear", "axis saturate block_size output_dtype precision")
def _linear_quantizer(op: Operation, x: Any, scale: Any, zero: Any = None) -> Any:
    import onnx

    stated = op.get("output_dtype") if op.kind == "QuantizeLinear" else None
    if zero is None:
        zero = np.zeros((), onnx.helper.tensor_dtype_to_np_dtype(stated) if stated else np.uint8)
    if not (word := re.fullmatch(r"(u?)int(\d+)", zero.dtype.name)) or op.get("block_size"):
        raise InputError("only integers, with one scale for a tensor or a channel, are supported. Use those.")
    shape = [-1 if k == op.get("axis", 1) % max(x.ndim, 1) else 1 for k in range(x.ndim)]
    low, high = Range.of_word(not word[1], int(word[2]))
    scale, zero = (
        part.reshape(shape) if part.size > 1 else part.reshape(()) for part in (scale, zero.astype(float))
    )
    if op.kind == "DequantizeLinear":
        op.graph.mark_quantized()
        return _dequantized(x if is_tensor(x) else x.astype(float), scale, zero)
    words = _quantized(op, x, scale, 0, low - zero, high - zero, "ROUND")
    return scaled(words, 1.0, zero) if is_tensor(words) else words + zero
