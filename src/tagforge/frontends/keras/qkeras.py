"""QKeras's quantizers: on weights in NumPy, in single precision as there, and on signals as nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.keras.files import UNSAVED_SETTINGS, Single
from tagforge.frontends.network import Network
from tagforge.ir.fixed import Rounding
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, scaled
from tagforge.taggers.graph.layers import Kernel

_EPSILON = np.float32(1e-7)
_SCALE_ROUNDS = 5

_STOCHASTIC = {"use_stochastic_rounding": False}
_PO2 = {**_STOCHASTIC, "quadratic_approximation": False, "log2_rounding": "rnd"}
_WORD = {"bits": 8, "integer": 0}
# Positional parameters in order, with their defaults.
SIGNATURES: dict[str, dict[str, Any]] = {
    "quantized_bits": {**_WORD, "symmetric": 0, "keep_negative": True, "alpha": None, **_STOCHASTIC},
    "quantized_linear": {**_WORD, "symmetric": 1, "keep_negative": True, "alpha": None, **_STOCHASTIC},
    "quantized_relu": {
        **_WORD,
        "use_sigmoid": 0,
        "negative_slope": 0.0,
        **_STOCHASTIC,
        "relu_upper_bound": None,
    },
    "quantized_hswish": {**_WORD, "symmetric": 0, "alpha": None, **_STOCHASTIC},
    "quantized_ulaw": {**_WORD, "symmetric": 0, "u": 255.0},
    "quantized_tanh": {"bits": 8, **_STOCHASTIC, "symmetric": False, "use_real_tanh": False},
    "quantized_sigmoid": {"bits": 8, "symmetric": False, "use_real_sigmoid": False, **_STOCHASTIC},
    "quantized_po2": {"bits": 8, "max_value": None, **_PO2},
    "quantized_relu_po2": {"bits": 8, "max_value": None, "negative_slope": 0, **_PO2},
    "binary": {"use_01": False, "alpha": None},
    "ternary": {"alpha": None, "threshold": None, **_STOCHASTIC, "number_of_unrolls": 5},
    "stochastic_binary": {"alpha": None, "temperature": 6.0, "use_real_sigmoid": True},
    "stochastic_ternary": {"alpha": None, "threshold": None, "temperature": 8.0, "use_real_sigmoid": True},
}
_KEYWORDS = {
    "quantized_bits": {"post_training_scale"},
    "quantized_hswish": {"keep_negative", "post_training_scale", "relu_shift", "relu_upper_bound"},
    "quantized_tanh": {"integer"},
    "stochastic_ternary": {"number_of_unrolls"},
}
_TRAINING_SETTINGS = {"use_stochastic_rounding", "var_name", "use_ste", "use_variables", "qnoise_factor"}
# The slopes of QKeras's own activations, which are straight lines between two limits.
SIGMOIDS = {
    **dict.fromkeys(("hard_sigmoid", "binary_sigmoid", "binary_tanh"), 0.5),
    **dict.fromkeys(("smooth_sigmoid", "smooth_tanh"), 0.1875),
}


@dataclass(frozen=True)
class Function:
    """An activation or a quantizer, by name."""

    name: str
    settings: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.settings[key]


def checked(name: str, given: dict[str, Any]) -> Function:
    known = {*SIGNATURES[name], *_KEYWORDS.get(name, ()), *_TRAINING_SETTINGS, *UNSAVED_SETTINGS}
    if unknown := sorted(given.keys() - known - {"sigmoid"}):
        raise InputError(
            f"{name} has the setting {', '.join(unknown)}, which is not understood. Leave it out."
        )
    if given.get("qnoise_factor", 1) != 1:
        raise InputError(f"{name} with qnoise_factor={given['qnoise_factor']} quantizes only in part. Use 1.")
    if isinstance(given.get("alpha"), str) and given["alpha"] not in ("auto", "auto_po2"):
        raise ValueError(f"a quantizer has alpha={given['alpha']!r}")
    return Function(name, SIGNATURES[name] | given)


def quantize_weights(graph: Network, function: Function, values: Single, scaled_by_default: bool) -> Kernel:
    """QKeras reads alpha=None as "auto_po2" for kernels, which are `scaled_by_default`, and else as 1."""
    if function.name == "linear":
        return Kernel(values)
    if function.name not in SIGNATURES:
        raise InputError(f"{function.name} is not a quantizer of weights. Use one such as quantized_bits.")
    graph.mark_quantized()
    if scaled_by_default and function.settings.get("alpha", 1) is None:
        function = Function(function.name, function.settings | {"alpha": "auto_po2", "symmetric": True})
    levels, scale = _formula(function, values)
    # QKeras adds the difference back to the float weight, which need not give the level exactly.
    if (values + (levels * scale - values) != levels * scale).any():
        graph.note(
            f"QKeras's {function.name} gives some weights only to single precision. The core has their "
            "exact levels, so a sum that falls midway between two steps may round the other way."
        )
    return Kernel(levels, scale)


def quantize_signals(graph: Network, function: Function, x: Tensor) -> Tensor:
    name, settings, alpha = function.name, function.settings, function.settings.get("alpha")
    if isinstance(alpha, str):
        raise InputError(f"{name} with alpha={alpha!r} scales each batch by its own values. Use alpha=1.")
    graph.mark_quantized()
    alpha = np.float32(1 if alpha is None else alpha)
    if name == "quantized_hswish":
        x = layers.hard_swish(graph, x, settings.get("relu_shift", 3), settings.get("relu_upper_bound", 6))
    is_signed = name in ("quantized_bits", "quantized_linear", "quantized_hswish")
    if is_signed and (limits := _word_limits(function))[2] > 0:
        x = layers.divide(graph, x, alpha) if name == "quantized_linear" else x
        return scaled(graph.quantize(x, *limits, Rounding.RND_CONV), alpha)
    if name == "quantized_relu" and not function["use_sigmoid"]:
        return _relu_signals(graph, function, x)
    is_hard = "sigmoid" not in settings
    if name == "quantized_tanh" and "integer" not in settings and is_hard:
        top, y = 1 << function["bits"] - 1, graph.function(x, "tanh") if function["use_real_tanh"] else x
        return graph.quantize(
            y, function["bits"] - 1, function["symmetric"] - top, top - 1, Rounding.RND_CONV
        )
    if name == "quantized_sigmoid":
        slope = (
            None if function["use_real_sigmoid"] else SIGMOIDS.get(settings.get("sigmoid", "hard_sigmoid"))
        )
        y = scaled(x, slope, 0.5) if slope else graph.function(x, "sigmoid")
        y = graph.quantize(
            y, function["bits"], function["symmetric"], (1 << function["bits"]) - 1, Rounding.RND_CONV
        )
        return graph.probabilities(x, y, name)
    if any(np.size(settings.get(key, 0)) > 1 for key in ("alpha", "integer")):
        raise InputError(f"this form of {name} is not supported. Give it one alpha and one integer.")
    formula = Function(name.replace("hswish", "bits"), settings)
    scale = _formula(formula, np.ones(1, np.float32))[1]
    return scaled(graph.staircase(x, lambda values: _formula(formula, values)[0]), scale)


def sigmoid(graph: Network, name: str, x: Tensor) -> Tensor:
    if name.startswith("binary"):
        graph.mark_quantized()
    y = (
        layers.is_positive(graph, x)
        if name.startswith("binary")
        else layers.hard_sigmoid(graph, x, SIGMOIDS[name])
    )
    return scaled(y, 2.0, -1.0) if name.endswith("tanh") else graph.probabilities(x, y, name)


def _relu_signals(graph: Network, function: Function, x: Tensor) -> Tensor:
    (frac, _, high), slope = _word_limits(function), function["negative_slope"]
    y = graph.quantize(x, frac, 0, high, Rounding.RND_CONV)
    if slope:
        lowest = slope * (high + 1)
        below = graph.quantize(scaled(x, slope), frac, -np.ceil(lowest), 0, Rounding.RND_CONV)
        y = layers.add(graph, y, graph.clip(below, np.ldexp(-lowest, -frac)) if lowest % 1 else below)
    if (cap := function["relu_upper_bound"]) and not function.settings.get("is_quantized_clip"):
        if "is_quantized_clip" not in function.settings:
            graph.note(
                "A quantized_relu has a relu_upper_bound, which counts only with is_quantized_clip=False. "
                "QKeras does not save that flag. The core keeps the bound; QKeras drops it on loading."
            )
        return graph.clip(y, -np.inf, np.float32(cap))
    return y


def _formula(function: Function, values: Single) -> tuple[Single, Single]:
    """Levels, and the scale that multiplies them: one, or one for each place on the last axis."""
    alpha = function.settings.get("alpha")
    levels, scale = _FORMULAS[function.name](function, values, 1 if alpha is None else alpha)
    return np.asarray(levels, np.float32), np.asarray(scale, np.float32)


def _word_limits(function: Function) -> tuple[Any, int, int]:
    signed = bool(function.settings.get("keep_negative", function.name != "quantized_relu"))
    is_leaky = bool(function.settings.get("negative_slope"))
    bits, integer = function["bits"], np.asarray(function["integer"])
    if bits not in range(1, 33) or (integer % 1).any() or np.abs(integer).max() > 64:
        raise InputError(f"{function.name}({bits}, {integer}) is not supported. Use 1 to 32 whole bits.")
    top = 1 << int(bits) - signed - is_leaky
    return (
        int(bits) - signed - is_leaky - integer.astype(int),
        (bool(function["symmetric"]) - top) if signed else 0,
        top - 1,
    )


def _columns(function: Function, values: Single) -> tuple[int, ...]:
    """The axes that share one scale."""
    if (own := function.settings.get("scale_axis")) is None or values.ndim == 1:
        return tuple(range(max(values.ndim - 1, 1)))
    return tuple(axis for axis in range(values.ndim) if axis not in np.ravel(own))


def _largest(function: Function, values: Single) -> Single:
    return values.max(_columns(function, values), keepdims=True)


def _means(function: Function, values: Single) -> Single:
    """Over all that share a scale, which may be several neighbours along its axes."""
    means = values.mean(_columns(function, values), keepdims=True)
    if counts := function.settings.get("elements_per_scale"):
        for axis, count in np.broadcast(function["scale_axis"], counts):
            sums = np.add.reduceat(means, np.arange(0, means.shape[axis], count), axis)
            means = np.repeat(sums / np.float32(count), count, axis)
    return means


def _power_of_two(scale: Single) -> Single:
    return np.exp2(np.round(np.log(scale + _EPSILON) / np.float32(np.log(2))))


def _fitted_scale(function: Function, values: Single, levels: Single) -> Single:
    products, squares = values * levels, levels * levels
    if values.ndim > 1:
        products, squares = _means(function, products), _means(function, squares)
    scale = products / (squares + _EPSILON)
    if function["alpha"] != "auto_po2":
        return scale
    ends = (function.settings.get(f"{end}_po2_exponent") for end in ("min", "max"))
    return np.clip(_power_of_two(scale), *(None if end is None else 2.0**end for end in ends))


def _signs(values: Single) -> Single:
    return np.where(values < 0, np.float32(-1), np.float32(1))


def _quantized_bits(function: Function, values: Single, alpha: Any) -> tuple[Single, Any]:
    frac, low, high = _word_limits(function)
    if not isinstance(alpha, str):
        if high == 0:
            return _signs(values), alpha
        return np.clip(np.round(np.ldexp(values, frac)), low, high), np.ldexp(np.float32(alpha), -frac)
    whole = np.exp2(np.float32(function["integer"]))
    values, top = values / whole, np.float32(2 ** (function["bits"] - 1) - 1)
    if top == 0:
        raise InputError("quantized_bits of one bit has no automatic scale. Use binary.")

    def levels_at(scale: Single) -> Single:
        return np.sign(values) * np.fmin(np.floor(np.abs(values) / scale + np.float32(0.5)), top)

    if (frozen := function.settings.get("post_training_scale")) is not None:
        scale = np.asarray(frozen, dtype=np.float32) / np.float32(high + 1)
        return levels_at(scale), scale * whole
    scale = rounded_at = _largest(function, np.abs(values)) / top
    if alpha == "auto_po2":
        scale = _power_of_two(scale)
        for _ in range(_SCALE_ROUNDS):
            rounded_at, scale = scale, _fitted_scale(function, values, levels_at(scale))
    # Releases after QKeras 0.9, which save `post_training_scale`, round once more at the final scale.
    return levels_at(scale if "post_training_scale" in function.settings else rounded_at), scale * whole


def _quantized_linear(function: Function, values: Single, alpha: Any) -> tuple[Single, Any]:
    frac, low, high = _word_limits(function)
    shift = np.float32(0.5 if high == 0 else 0)
    limits = np.array([-0.5, 0.5] if high == 0 else [low, high], dtype=np.float32)

    def levels_at(scale: Single) -> Single:
        return np.round(np.clip(values / scale, *limits) - shift) + shift

    if not isinstance(alpha, str):
        scale = np.ldexp(np.float32(alpha), -frac)
        return levels_at(scale), scale
    reach = 2 * np.abs(values) if function["keep_negative"] else values
    scale = np.maximum((_largest(function, reach) if values.ndim > 1 else reach) / np.ptp(limits), _EPSILON)
    if alpha == "auto_po2":
        scale = _power_of_two(scale)
        for _ in range(1 if high == 0 else _SCALE_ROUNDS):
            scale = _fitted_scale(function, values, levels_at(scale))
    return levels_at(scale), scale


def _quantized_po2(function: Function, values: Single, alpha: Any) -> tuple[Single, Any]:
    signed, largest = function.name == "quantized_po2", function["max_value"]
    exponent_bits = min(function["bits"], 32) - signed - (largest is None or largest > 1)
    least, most = -(2.0**exponent_bits), 2.0**exponent_bits - 1
    factor = 2 if function["quadratic_approximation"] else 1
    slope = np.float32(1 if signed else function["negative_slope"])
    sizes = np.where(values < 0, -slope * values, values)
    clipped = np.clip(sizes, _EPSILON, largest)
    logs = np.log(np.sqrt(clipped) if factor == 2 else clipped) / np.float32(np.log(2))
    logs = np.floor(logs) if function["log2_rounding"] == "floor" else np.round(logs)
    exponents = np.where(sizes < _EPSILON, least, factor * np.clip(logs, least, most // factor * factor))
    # QKeras's stand-in for 0 is so small that it vanishes in any sum.
    powers = np.exp2(exponents).astype(np.float32)
    return (_signs(values) if slope else 1) * powers * (powers >= _EPSILON / 2), 1


def _binary(function: Function, values: Single, alpha: Any) -> tuple[Single, Any]:
    levels = np.maximum(_signs(values), 0) if function.settings.get("use_01") else _signs(values)
    return levels, _fitted_scale(function, values, levels) if isinstance(alpha, str) else alpha


def _ternary(function: Function, values: Single, alpha: Any) -> tuple[Single, Any]:
    if not isinstance(alpha, str):
        threshold = np.float32(0.33 if function["threshold"] is None else function["threshold"])
        return np.sign(values) * (np.abs(values) >= threshold), alpha
    scale = 2 * _largest(function, np.abs(values)) / np.float32(3)
    scale = _power_of_two(scale) if alpha == "auto_po2" else scale
    for _ in range(min(max(function.settings.get("number_of_unrolls", 5), 1), 100)):
        levels = np.sign(values) * (np.abs(np.round(values / scale)) >= 1)
        scale = _fitted_scale(function, values, levels)
    return levels, scale


def _sigmoid(function: Function, values: Single) -> Single:
    """That of `set_internal_sigmoid`, unless the quantizer asks for the real one."""
    slope = SIGMOIDS.get(function.settings.get("sigmoid", "hard_sigmoid"))
    if not slope or function.settings.get("use_real_sigmoid"):
        return 1 / (1 + np.exp(-values))
    return np.clip(values * np.float32(slope) + np.float32(0.5), 0, 1)


def _quantized_relu(function: Function, values: Single, alpha: Any) -> tuple[Single, Any]:
    (frac, _, high), slope = _word_limits(function), np.float32(function["negative_slope"])
    top, whole = np.float32(high + 1), np.ldexp(np.float32(high + 1), -frac)
    if function["use_sigmoid"]:
        steps = _sigmoid(function, values / whole) * top
        above, below = 2 * np.round(steps) - top, 2 * np.round(steps * slope) - slope * top
    else:
        above, below = np.round(np.ldexp(values, frac)), np.round(np.ldexp(values, frac) * slope)
    levels = np.clip(above, 0, high) + np.clip(below, -slope * top, 0)
    if function["relu_upper_bound"] and not function.settings.get("is_quantized_clip"):
        levels = np.minimum(levels, np.ldexp(np.float32(function["relu_upper_bound"]), frac))
    return levels, np.ldexp(np.float32(1), -frac)


def _quantized_squashing(function: Function, values: Single, alpha: Any) -> tuple[Single, Any]:
    settings, is_sigmoid = function.settings, function.name == "quantized_sigmoid"
    top, whole = (
        np.float32(2 ** (function["bits"] - (not is_sigmoid))),
        np.float32(2.0 ** settings.get("integer", 0)),
    )
    if is_sigmoid:
        y = np.round(_sigmoid(function, values) * top)
    elif "integer" in settings:
        # The μ-law, and the tanh of releases before 0.9, round half as finely.
        y = 2 * np.round(_sigmoid(function, values / whole) * top) - top
    else:
        y = np.round(
            (np.tanh(values) if function["use_real_tanh"] else 2 * _sigmoid(function, values) - 1) * top
        )
    if function.name == "quantized_ulaw":
        u = np.float32(function["u"])
        y = np.sign(y) * np.log(1 + u * np.abs(y / top)) / np.log(1 + u) * top
    return np.clip(y, function["symmetric"] - (0 if is_sigmoid else top), top - 1), whole / top


def _quantized_hswish(function: Function, values: Single, alpha: Any) -> tuple[Single, Any]:
    shift, ceiling = (
        np.float32(function.settings.get(*pair)) for pair in (("relu_shift", 3), ("relu_upper_bound", 6))
    )
    return _quantized_bits(function, values * np.clip(values + shift, 0, ceiling) / ceiling, alpha)


_FORMULAS: dict[str, Callable[[Function, Single, Any], tuple[Single, Any]]] = {
    "quantized_bits": _quantized_bits,
    "quantized_linear": _quantized_linear,
    "quantized_relu": _quantized_relu,
    "quantized_hswish": _quantized_hswish,
    **dict.fromkeys(("quantized_ulaw", "quantized_tanh", "quantized_sigmoid"), _quantized_squashing),
    **dict.fromkeys(("quantized_po2", "quantized_relu_po2"), _quantized_po2),
    **dict.fromkeys(("binary", "stochastic_binary"), _binary),
    **dict.fromkeys(("ternary", "stochastic_ternary"), _ternary),
}
