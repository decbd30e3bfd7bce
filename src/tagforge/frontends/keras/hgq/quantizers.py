"""HGQ2's quantizers, in which each weight and each signal may have its own type."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.keras.files import NumberedWeights, Single, Spec, Weights
from tagforge.frontends.keras.layer import Layer, handles, plain
from tagforge.frontends.network import Network
from tagforge.ir.fixed import Rounding, rounded
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, require_size, scaled
from tagforge.taggers.graph.nodes import fitted

COMMON = "enable_iq enable_oq iq_conf iq_confs oq_conf enable_ebops ebops_factor beta0 parallelization_factor"
# The saved weights of each kind of quantizer: those that it trains, then the others.
_PARAMETERS = {"kbi": "bik", "kif": "ifk", "kbi WRAP": "bki", "kif WRAP": "fki"}
_QUANTIZER_SETTINGS = {
    *("q_type", "place", "scaler", "affine", "round_mode", "overflow_mode", "is_weight", "trainable"),
    *("homogeneous_axis", "heterogeneous_axis", "qnoise_factor", "i_decay_speed"),
    *(letter + ending for letter in "kbif" for ending in "0cr"),
}
# Some releases saved no overflow mode for the inputs of a table layer.
_DEFAULTS = {"overflow_mode": "WRAP"}
_TABLE_ROWS = 256


@dataclass(frozen=True)
class Quantizer:
    """`fracs`, `low` and `high` are arrays, and None where nothing is rounded to fixed point."""

    config: Spec
    fracs: Any = None
    low: Any = None
    high: Any = None

    @property
    def rounding(self) -> Rounding:
        return Rounding[self.config["round_mode"].upper().removeprefix("S_")]

    @property
    def wraps(self) -> bool:
        return self.config["overflow_mode"].upper() == "WRAP"

    def of_numbers(self, values: Single) -> Single:
        values = values / np.float32(self.config.get("scaler") or 1)
        if self.fracs is not None:
            shifted = np.ldexp(values, self.fracs)
            words = (
                np.floor(shifted + np.float32(0.5))
                if self.rounding is Rounding.RND
                else rounded(shifted, self.rounding)
            )
            # A weight that is still being trained is never wrapped, as its integer bits lag behind.
            is_free = self.wraps and self.config.get("is_weight") and self.config.get("trainable", True)
            if not is_free or (self.config["q_type"] == "kbi" and self.rounding is not Rounding.RND):
                words = fitted(words.astype(np.float64), self.low, self.high, self.wraps)
            values = np.ldexp(words, -self.fracs)
        gain, offset = self._after
        return (values * gain + offset).astype(np.float32)

    def of_signals(self, graph: Network, x: Tensor) -> Tensor:
        x = layers.divide(graph, x, np.float32(self.config.get("scaler") or 1))
        if self.fracs is not None:
            x = graph.quantize(x, self.fracs, self.low, self.high, self.rounding, self.wraps)
        return scaled(x, *self._after)

    def tabulate(self, graph: Network, x: Tensor, function: Callable[[Single], Single]) -> Tensor:
        """`function` of the quantized `x`, which it takes with rows of arguments in place of the batch."""
        if self.fracs is None:
            raise InputError("a table needs a fixed-point quantizer on its input. Set enable_iq=True.")
        count = int(np.max(self.high - self.low)) + 1
        require_size(count, x.size)
        words = np.minimum(self.low + np.arange(count).reshape(-1, *[1] * (x.ndim - 1)), self.high)
        arguments = np.broadcast_to(np.ldexp(words, -self.fracs), (count, *x.shape[1:]))
        gain, offset = self._after
        blocks = np.array_split((arguments * gain + offset).astype(np.float32), -(-count // _TABLE_ROWS))
        levels = np.concatenate(list(map(function, blocks))).reshape(count, -1).T.astype(np.float64)
        words_only = replace(self, config=self.config | {"affine": None})
        quantized = layers.divide(graph, words_only.of_signals(graph, x), words_only._after[0])
        return graph.steps(quantized.reshape(-1, 1), arguments.reshape(count, -1).T[:, 1:], levels).reshape(
            x.shape
        )

    @property
    def _after(self) -> tuple[np.float32, np.float32]:
        gain, offset = np.array(plain(self.config.get("affine")) or (1, 0), np.float32)
        return gain * np.float32(self.config.get("scaler") or 1), offset


def check_quantizer(saved: Spec) -> None:
    config = _DEFAULTS | saved["config"]
    if config["q_type"] not in ("kbi", "kif", "dummy"):
        raise InputError(f"the quantizer {config['q_type']!r} is not supported. Use kif or kbi.")
    if unknown := sorted(key for key in config.keys() - _QUANTIZER_SETTINGS if config[key] is not None):
        raise InputError(f"its quantizer's setting {', '.join(unknown)} is not understood. Leave it out.")
    if config["q_type"].startswith("k") and config["overflow_mode"].upper() not in ("WRAP", "SAT", "SAT_SYM"):
        raise InputError(
            f"the overflow mode {config['overflow_mode']} is not supported. Use WRAP, SAT or SAT_SYM."
        )


def saved_quantizer(saved: Spec | None, weights: Weights) -> Quantizer:
    if saved is None or (config := _DEFAULTS | saved["config"])["q_type"] == "dummy":
        return Quantizer({} if saved is None else config)
    quantizer = Quantizer(config)
    names = _PARAMETERS[config["q_type"] + " WRAP" * quantizer.wraps]
    found = dict(zip(names, map(np.round, weights.child("quantizer").arrays(*names)), strict=True))
    fracs = found["f"] if "f" in found else found["b"] - found["i"]
    return replace(quantizer, **_words(found["k"], found["i"] + fracs, fracs, config["overflow_mode"]))


def _words(signs: Single, bits: Single, fracs: Single, overflow: str) -> dict[str, Any]:
    """`bits` do not count the sign. A word of no bits is always 0."""
    top = np.exp2(np.maximum(bits, 0).astype(np.float64))
    low = -signs * (top - (overflow.upper() == "SAT_SYM")) * (signs + bits > 0)
    return {"fracs": fracs.astype(np.int32), "low": low, "high": top - 1}


def own_quantizer(layer: Layer, role: str) -> Quantizer:
    """`role` is iq, oq, kq, bq or toq."""
    saved = layer.config.get(f"{role}_conf") if layer.get(f"enable_{role}", True) else None
    return saved_quantizer(saved, layer.weights.child(role))


def quantized_layer(
    kinds: str, settings: str = "", keeps_mask: bool = False, quantizes_inputs: bool = True
) -> Callable:
    """Enter a handler between the layer's input and output quantizers."""

    def around(compute: Callable[[Layer, Any], Tensor], layer: Layer, x: Any) -> Tensor:
        if not isinstance(layer.weights, NumberedWeights):
            raise InputError("HGQ2's layers are not read from a .h5 file. Use model.save('model.keras').")
        graph, layer.weights = layer.graph, replace(layer.weights, skips_scalars=True)
        graph.mark_quantized()
        if isinstance(x, list) and layer.get("enable_iq", True):
            folders = (f"iq/quantizers/quantizer{f'_{k}' * (k > 0)}" for k in range(len(x)))
            own = map(saved_quantizer, layer["iq_confs"], map(layer.weights.child, folders))
            x = [quantizer.of_signals(graph, each) for quantizer, each in zip(own, x, strict=True)]
        elif quantizes_inputs and not isinstance(x, list):
            x = own_quantizer(layer, "iq").of_signals(graph, x)
        return own_quantizer(layer, "oq").of_signals(graph, compute(layer, x))

    def enter(compute: Callable[[Layer, Any], Tensor]) -> Callable[[Layer, Any], Tensor]:
        named = " ".join(f"hgq>{kind}" for kind in kinds.split())
        handles(named, f"{COMMON} {settings}", keeps_mask)(partial(around, compute))
        return compute

    return enter


@quantized_layer("Quantizer", "config", keeps_mask=True)
def _quantizer_layer(layer: Layer, x: Tensor) -> Tensor:
    return saved_quantizer(layer["config"], layer.weights).of_signals(layer.graph, x)


@handles("FixedPointQuantizer HGQ>FixedPointQuantizer", "RND SAT shape overrides fusible")
def _proxy_quantizer(layer: Layer, x: Tensor) -> Tensor:
    """Of the first HGQ's proxy models, whose bits count the sign."""
    signs, bits, integers = layer.arrays("keep_negative", "bits", "integers")
    config = {"q_type": "kif", "round_mode": layer["RND"], "overflow_mode": layer["SAT"]}
    check_quantizer({"config": config})
    return Quantizer(config, **_words(signs, bits - signs, bits - integers, layer["SAT"])).of_signals(
        layer.graph, x
    )
