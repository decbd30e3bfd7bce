"""QKeras's quantizers in NumPy, in single precision as there."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.frontends.neural.files import class_name

Single = NDArray[np.float32]
_EPSILON = np.float32(1e-7)
_SCALE_ROUNDS = 5

# Positional parameters in order, with their defaults.
_SIGNATURES: dict[str, dict[str, Any]] = {
    "quantized_bits": {"bits": 8, "integer": 0, "symmetric": 0, "keep_negative": True, "alpha": None},
    "quantized_linear": {"bits": 8, "integer": 0, "symmetric": 1, "keep_negative": True, "alpha": None},
    "quantized_relu": {"bits": 8, "integer": 0, "use_sigmoid": 0, "negative_slope": 0.0},
    "quantized_po2": {
        "bits": 8,
        "max_value": None,
        "use_stochastic_rounding": False,
        "quadratic_approximation": False,
        "log2_rounding": "rnd",
    },
    "quantized_relu_po2": {
        "bits": 8,
        "max_value": None,
        "negative_slope": 0,
        "use_stochastic_rounding": False,
        "quadratic_approximation": False,
        "log2_rounding": "rnd",
    },
    "binary": {"use_01": False, "alpha": None},
    "ternary": {"alpha": None, "threshold": None, "use_stochastic_rounding": False, "number_of_unrolls": 5},
}
# Settings that change the result, with the only value supported.
_FIXED_SETTINGS = {
    "qnoise_factor": 1,
    "use_sigmoid": 0,
    "negative_slope": 0,
    "scale_axis": None,
    "elements_per_scale": None,
    "min_po2_exponent": None,
    "max_po2_exponent": None,
}
_OTHER_SETTINGS = {
    *("use_stochastic_rounding", "var_name", "use_ste", "use_variables"),
    *("post_training_scale", "relu_upper_bound", "is_quantized_clip"),
}


@dataclass(frozen=True)
class Function:
    """An activation or a quantizer, by name."""

    name: str
    settings: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.settings[key]


@dataclass(frozen=True)
class Grid:
    """Rounds to a multiple of 2**-frac, ties to even, between the words `low` and `high`."""

    frac: int
    low: int
    high: int

    def words(self, values: NDArray[np.floating]) -> NDArray[np.floating]:
        return np.clip(np.round(np.ldexp(values, self.frac)), self.low, self.high)


def plain(value: Any) -> Any:
    """A saved setting without Keras's wrapping of tuples, arrays and tensors."""
    if isinstance(value, dict) and value.get("class_name") in ("__numpy__", "__tensor__", "__tuple__"):
        return value["items"] if "items" in value else value["config"]["value"]
    return value


def parse_function(saved: Any) -> Function:
    """From a saved object, or from text such as "quantized_relu(6, 2)", which is parsed and never run."""
    if isinstance(saved, dict) and saved["class_name"] == "function":
        saved = saved["config"]
    if isinstance(saved, dict):
        name = class_name(saved)
        given = {key: plain(value) for key, value in saved["config"].items()}
    elif "(" in (saved or ""):
        try:
            call: Any = ast.parse(saved.strip(), mode="eval").body
            name, arguments = call.func.id, [ast.literal_eval(argument) for argument in call.args]
            given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
            if name in _SIGNATURES:
                given |= dict(zip(list(_SIGNATURES[name])[: len(arguments)], arguments, strict=True))
        except (SyntaxError, ValueError, AttributeError, MemoryError):
            raise InputError(f"{saved[:80]!r} is not understood. Give its settings by keyword.") from None
    else:
        name, given = saved or "linear", {}
    if name in _SIGNATURES:
        if unknown := sorted(given.keys() - {*_SIGNATURES[name], *_FIXED_SETTINGS, *_OTHER_SETTINGS}):
            raise InputError(f"{name} has the setting {unknown[0]}, which is not understood. Leave it out.")
        for key, supported in _FIXED_SETTINGS.items():
            if given.get(key, supported) != supported:
                raise InputError(f"{name} with {key}={given[key]} is not supported. Use {key}={supported}.")
    return Function(name, _SIGNATURES.get(name, {}) | given)


def activation_grid(function: Function) -> tuple[Grid, float, float] | None:
    """The grid of a quantized activation, with the factors applied before and after it."""
    if function.name not in ("quantized_bits", "quantized_linear", "quantized_relu"):
        return None
    alpha: Any = function.settings.get("alpha")
    if isinstance(alpha, str):
        raise InputError(
            f"{function.name} with alpha={alpha!r} scales each batch by its own values. Use alpha=1."
        )
    frac, low, high = _word_limits(function)
    if np.size(frac) != 1 or np.size(alpha) != 1 or high < 1:
        raise InputError(f"this form of {function.name} is not supported. Use one type of 2 bits or more.")
    alpha = 1.0 if alpha is None else float(np.ravel(alpha)[0])
    if (cap := function.settings.get("relu_upper_bound")) and not function.settings.get("is_quantized_clip"):
        if (top := np.ldexp(cap, frac)) % 1:
            raise InputError(f"relu_upper_bound={cap} lies between two steps. Give a multiple of the step.")
        high = min(high, int(top))
    before = 1 / alpha if function.name == "quantized_linear" else 1.0
    return Grid(int(np.ravel(frac)[0]), low, high), before, alpha


def quantize(function: Function, values: Single, scaled_by_default: bool) -> tuple[Single, Single]:
    """Levels, and the scale (one per column) that multiplies them.

    QKeras reads alpha=None as "auto_po2" for kernels, which are `scaled_by_default`, and else as 1.
    """
    if function.name == "linear":
        return values, np.ones(1, dtype=np.float32)
    if function.name not in _QUANTIZERS:
        raise InputError(f"the quantizer {function.name} is not supported. Use {', '.join(_QUANTIZERS)}.")
    if scaled_by_default and function.settings.get("alpha", 1) is None:
        function = Function(function.name, function.settings | {"alpha": "auto_po2", "symmetric": True})
    alpha = function.settings.get("alpha")
    if isinstance(alpha, str) and alpha not in ("auto", "auto_po2"):
        raise ValueError(f"a quantizer has alpha={alpha!r}")
    levels, scale = _QUANTIZERS[function.name](function, values, 1 if alpha is None else alpha)
    return levels, np.asarray(scale, dtype=np.float32).ravel()


def _word_limits(function: Function) -> tuple[Any, int, int]:
    signed = bool(function.settings.get("keep_negative", False))
    bits, integer = function["bits"], np.asarray(function["integer"])
    if bits not in range(1, 33) or (integer % 1).any() or np.abs(integer).max() > 64:
        raise InputError(f"{function.name}({bits}, {integer}) is not supported. Use 1 to 32 whole bits.")
    top = 1 << int(bits) - signed
    return (
        int(bits) - signed - integer.astype(int),
        (bool(function["symmetric"]) - top) if signed else 0,
        top - 1,
    )


def _power_of_two(scale: Single) -> Single:
    return np.exp2(np.round(np.log(scale + _EPSILON) / np.float32(np.log(2))))


def _fitted_scale(alpha: str, values: Single, levels: Single) -> Single:
    products, squares = values * levels, levels * levels
    if values.ndim > 1:
        products, squares = products.mean(axis=0), squares.mean(axis=0)
    scale = products / (squares + _EPSILON)
    return _power_of_two(scale) if alpha == "auto_po2" else scale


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
    scale = rounded_at = np.abs(values).max(axis=0) / top
    if alpha == "auto_po2":
        scale = _power_of_two(scale)
        for _ in range(_SCALE_ROUNDS):
            rounded_at, scale = scale, _fitted_scale(alpha, values, levels_at(scale))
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
    scale = np.maximum((reach.max(axis=0) if values.ndim > 1 else reach) / np.ptp(limits), _EPSILON)
    if alpha == "auto_po2":
        scale = _power_of_two(scale)
        for _ in range(1 if high == 0 else _SCALE_ROUNDS):
            scale = _fitted_scale(alpha, values, levels_at(scale))
    return levels_at(scale), scale


def _quantized_po2(function: Function, values: Single, alpha: Any) -> tuple[Single, Any]:
    signed, largest = function.name == "quantized_po2", function["max_value"]
    exponent_bits = min(function["bits"], 32) - signed - (largest is None or largest > 1)
    least, most = -(2.0**exponent_bits), 2.0**exponent_bits - 1
    factor = 2 if function["quadratic_approximation"] else 1
    sizes = np.abs(values) if signed else np.maximum(values, 0)
    clipped = np.clip(sizes, _EPSILON, largest)
    logs = np.log(np.sqrt(clipped) if factor == 2 else clipped) / np.float32(np.log(2))
    logs = np.floor(logs) if function["log2_rounding"] == "floor" else np.round(logs)
    exponents = np.where(sizes < _EPSILON, least, factor * np.clip(logs, least, most // factor * factor))
    return (_signs(values) if signed else 1) * np.exp2(exponents).astype(np.float32), 1


def _binary(function: Function, values: Single, alpha: Any) -> tuple[Single, Any]:
    levels = np.maximum(_signs(values), 0) if function["use_01"] else _signs(values)
    return levels, _fitted_scale(alpha, values, levels) if isinstance(alpha, str) else alpha


def _ternary(function: Function, values: Single, alpha: Any) -> tuple[Single, Any]:
    if not isinstance(alpha, str):
        threshold = 0.33 if function["threshold"] is None else function["threshold"]
        return np.sign(values) * (np.abs(values) >= threshold), alpha
    scale = 2 * np.abs(values).max(axis=0) / np.float32(3)
    scale = _power_of_two(scale) if alpha == "auto_po2" else scale
    for _ in range(min(max(function["number_of_unrolls"], 1), 100)):
        levels = np.sign(values) * (np.abs(np.round(values / scale)) >= 1)
        scale = _fitted_scale(alpha, values, levels)
    return levels, scale


_QUANTIZERS: dict[str, Callable[[Function, Single, Any], tuple[Single, Any]]] = {
    "quantized_bits": _quantized_bits,
    "quantized_linear": _quantized_linear,
    "quantized_relu": _quantized_bits,
    "quantized_po2": _quantized_po2,
    "quantized_relu_po2": _quantized_po2,
    "binary": _binary,
    "ternary": _ternary,
}
