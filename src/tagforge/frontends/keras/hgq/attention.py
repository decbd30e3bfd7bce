"""HGQ2's softmax, which is two tables and a product, and the attention that is built on it."""

from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.keras.hgq.quantizers import COMMON, own_quantizer, quantized_layer, saved_quantizer
from tagforge.frontends.keras.layer import HANDLERS, Layer, handles
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, scaled

_EPSILON = np.float32(1e-7)
_TABLES = ["exp_iq", "exp_oq", "inv_iq", "inv_oq"]
_ATTENTION = (
    "num_heads key_dim value_dim dropout use_bias output_shape attention_axes fuse stable_softmax "
    "softmax_allow_heterogeneous_table lin_kv_proj_dim share_kv_proj lin_kv_proj_mode use_gate "
    + " ".join(f"qkvo_{role}_conf" for role in ("iq", "kq", "bq", "oq"))
    + "".join(f" softmax_{role}_conf" for role in ("iq", "oq", *_TABLES))
)


@quantized_layer(
    "QSoftmax",
    "axes axis stable allow_heterogeneous_table input_scaler" + "".join(f" {role}_conf" for role in _TABLES),
    quantizes_inputs=False,
)
def _softmax(layer: Layer, logits: Tensor) -> Tensor:
    graph, axes = layer.graph, np.ravel(layer.get("axes", layer.get("axis", -1))).tolist()
    x, gain = own_quantizer(layer, "iq").of_signals(graph, logits), np.float32(layer.get("input_scaler", 1))
    exp_in, exp_out, inverse_in, inverse_out = (
        saved_quantizer(layer.config.get(f"{role}_conf"), layer.weights.child(role.replace("_", "_table/")))
        for role in _TABLES
    )
    if layer["stable"]:
        below = layers.subtract(graph, layers.largest(graph, x, axes, True), x)
        powers = exp_in.tabulate(graph, below, lambda values: exp_out.of_numbers(np.exp(-values * gain)))
    else:
        powers = exp_out.of_signals(graph, graph.function(scaled(x, gain), "exp"))
    sums = layers.total(graph, powers, axes, True)
    inverses = inverse_in.tabulate(
        graph, sums, lambda values: inverse_out.of_numbers(1 / (values + _EPSILON))
    )
    return graph.shares(logits, graph.product(powers, inverses))


@handles("hgq>QMultiHeadAttention hgq>QLinformerAttention", f"{COMMON} {_ATTENTION}")
def _attention(layer: Layer, query: Tensor) -> Tensor:
    graph, (value, key) = layer.graph, (*layer.others, None, None)[:2]
    value = query if value is None else value
    key = value if key is None else key
    is_plain = query.ndim == 3 and len(layer.others) <= 2 and layer.mask is None
    is_plain &= not (layer["enable_oq"] or layer.get("use_gate"))
    if (
        not is_plain
        or layer.get("fuse", "none") != "none"
        or layer.get("lin_kv_proj_mode", "dense") != "dense"
    ):
        raise InputError(
            "only attention along one axis is supported. Leave out masks, gates, fuse, tables and enable_oq."
        )

    def inner(kind: str, folder: str, prefix: str, x: Tensor, **settings: Any) -> Tensor:
        own = {
            key.removeprefix(prefix): saved for key, saved in layer.config.items() if key.startswith(prefix)
        }
        part = Layer(graph, kind, own | settings, layer.weights.child(folder), False)
        return HANDLERS[f"hgq>{kind}"].compute(part, x)

    def dense(folder: str, equation: str, x: Tensor, use_bias: bool = False, **switches: bool) -> Tensor:
        switches = {"enable_iq": layer["enable_iq"]} | switches
        return inner("QEinsumDense", folder, "qkvo_", x, equation=equation, use_bias=use_bias, **switches)

    if "lin_kv_proj_dim" in layer.config:
        folders = "_lin_k_proj", "_lin_k_proj" if layer.get("share_kv_proj") else "_lin_v_proj"
        key, value = (
            dense(folder, "anc,nm->amc", x, enable_iq=True, enable_oq=False)
            for folder, x in zip(folders, (key, value), strict=True)
        )
    query, key, value = (
        dense(f"{role}_dense", "anc,chd->anhd", x, layer["use_bias"] and role != "key")
        for role, x in (("query", query), ("key", key), ("value", value))
    )
    scores = layers.einsum(graph, "amhd,anhd->ahnm", key, query)
    settings = {
        "stable": layer["stable_softmax"],
        "input_scaler": layer["key_dim"] ** -0.5,
        "enable_iq": False,
    }
    shares = inner("QSoftmax", "_softmax", "softmax_", scores, **settings)
    mixed = layers.einsum(graph, "ahnm,amhd->anhd", shares, value)
    return dense("output_dense", "anhd,hdc->anc", mixed, layer["use_bias"], enable_iq=True, enable_oq=False)
