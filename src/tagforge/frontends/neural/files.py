"""The chain of layers in a Keras 2 or Keras 3 model, each with its settings and weights."""

import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.frontends import checks

MAX_WEIGHTS = 1 << 24
MAX_LAYERS = 1000

Weights = dict[str, NDArray[np.float32]]
Spec = dict[str, Any]
LIBRARIES = ("keras", "tf_keras", "tensorflow", "qkeras", "tensorflow_model_optimization")
_MODELS = ("Sequential", "Functional", "Model")
_ROLES = {"kernel", "bias", "gamma", "beta", "moving_mean", "moving_variance", "mean", "variance"}
_UNSAVED_OPTIONS = ("scale_axis", "elements_per_scale", "min_po2_exponent", "max_po2_exponent")


@dataclass(frozen=True)
class Layer:
    """`weights` are read on demand, by role: kernel, bias, mask, gamma, …"""

    kind: str
    config: dict[str, Any]
    weights: Callable[[], Weights]

    def __str__(self) -> str:
        return f"layer {self.config.get('name')!r} ({self.kind})"


@dataclass(frozen=True)
class KerasModel:
    layers: list[Layer]
    loss: str


def read_archive(data: bytes) -> KerasModel:
    """A `.keras` file."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not {"config.json", "model.weights.h5"} <= set(archive.namelist()):
            raise InputError("this archive is not a Keras model. Save one with model.save('model.keras').")
        if sum(member.file_size for member in archive.infolist()) > checks.MAX_FILE_BYTES:
            raise InputError("it unpacks to more than 1 GiB. Train a smaller network.")
        model = json.loads(archive.read("config.json"))
        stored = _datasets(h5py.File(io.BytesIO(archive.read("model.weights.h5")), "r"))
    # Keras 2 wrote the path separator of its platform, and until 2.13 another name for the list of layers.
    stored = {
        path.replace("\\", "/").replace("_layer_checkpoint_dependencies/", "layers/"): dataset
        for path, dataset in stored.items()
    }

    def weights(lineage: list[tuple[Spec, str]]) -> Weights:
        spec, folder = lineage[-1][0], "".join(f"layers/{key}/" for _, key in lineage)
        return {role: _array(stored[folder + path]) for role, path in _archive_paths(spec).items()}

    return KerasModel(list(_layers(model, weights, [])), _loss(model.get("compile_config")))


def read_hdf5(data: bytes) -> KerasModel:
    """A `.h5` file."""
    file = h5py.File(io.BytesIO(data), "r")
    if "model_config" not in file.attrs:
        raise InputError(
            "this HDF5 file has no architecture, as after save_weights. Use model.save('model.keras')."
        )
    stored = _datasets(file)

    def weights(lineage: list[tuple[Spec, str]]) -> Weights:
        outer, own = (lineage[end][0]["config"]["name"] for end in (0, -1))
        found = [
            (path, dataset)
            for path, dataset in stored.items()
            if path.startswith(f"model_weights/{outer}/")
            and (len(lineage) == 1 or f"/{own}/" in path.removeprefix(f"model_weights/{outer}"))
        ]
        return _by_role(found)

    model = json.loads(file.attrs["model_config"])
    return KerasModel(
        list(_layers(model, weights, [])), _loss(json.loads(file.attrs.get("training_config", "{}")))
    )


def read_object(model: Any) -> KerasModel:
    """A model in memory."""

    def weights(lineage: list[tuple[Spec, str]]) -> Weights:
        layer = model
        for spec, _ in lineage:
            layer = layer.get_layer(spec["config"]["name"])
        for quantizer in getattr(layer, "quantizers", []):
            for option in _UNSAVED_OPTIONS:
                if getattr(quantizer, option, None) is not None:
                    raise InputError(f"QKeras does not save a quantizer's {option}. Train without it.")
        return _by_role([(variable.name, variable.numpy()) for variable in layer.weights])

    if not model.built:
        raise InputError("it has no weights yet. Build or fit it first.")
    return KerasModel(list(_layers(_architecture(model), weights, [])), str(getattr(model, "loss", "")))


def _architecture(model: Any) -> Spec:
    """With the flag that QKeras leaves out when it saves a ReLU."""
    architecture = json.loads(model.to_json())
    for spec in architecture["config"].get("layers", ()):
        saved = spec["config"].get("activation")
        if isinstance(saved, dict) and "relu_upper_bound" in saved["config"]:
            layer = model.get_layer(spec["config"]["name"])
            saved["config"]["is_quantized_clip"] = getattr(
                layer, "quantizer", layer.activation
            ).is_quantized_clip
    return architecture


def _datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    """`visititems` follows no link to another file."""
    found: dict[str, Any] = {}
    file.visititems(found.__setitem__)
    return {path: item for path, item in found.items() if isinstance(item, h5py.Dataset)}


def _array(stored: Any) -> NDArray[np.float32]:
    if isinstance(stored, h5py.Dataset) and (stored.is_virtual or stored.external):
        raise InputError("its weights lie in another file. Save the model again with model.save.")
    if stored.size > MAX_WEIGHTS:
        raise InputError(f"it has more than {MAX_WEIGHTS:,} weights. Train a smaller network.")
    if stored.dtype.kind != "f":
        raise InputError(f"its weights are stored as {stored.dtype}. Save the model with float32 weights.")
    return checks.finite(stored[()], "its weights").astype(np.float32)


def _by_role(variables: list[tuple[str, Any]]) -> Weights:
    weights = {}
    for path, stored in variables:
        name = path.rpartition("/")[2].partition(":")[0]
        role = "mask" if "mask" in name else re.sub(r"_\d+$", "", name)
        if "lora" in name:
            raise InputError("its LoRA weights are not merged. Save it as a .keras file, which merges them.")
        if role in weights:
            raise ValueError(f"a layer has two sets of {role} weights")
        if role in _ROLES or role == "mask":
            weights[role] = _array(stored)
    return weights


def _archive_paths(spec: Spec) -> dict[str, str]:
    """A `.keras` file numbers a layer's weights in the order of their making."""
    kind, config = class_name(spec), spec["config"]
    dense = ["kernel", "bias"][: 1 + bool(config.get("use_bias", True))]
    batch_norm = ["gamma"] * bool(config.get("scale", True)) + ["beta"] * bool(config.get("center", True))
    batch_norm += ["moving_mean", "moving_variance"]
    own = dense if "Dense" in kind else ["mean", "variance"] if kind == "Normalization" else batch_norm
    paths = {role: f"vars/{k}" for k, role in enumerate(own)}
    if kind == "QDenseBatchnorm":
        paths |= {role: f"batchnorm/vars/{k}" for k, role in enumerate(batch_norm)}
    if config.get("kernel_pruner"):
        paths["mask"] = "pruning_mask_holder/vars/0"
    return paths


def class_name(spec: Spec) -> str:
    """A registered class is saved as package>Name. Another library's keeps that prefix."""
    name, module = str(spec["class_name"]), spec.get("module") or "keras"
    package = str(spec.get("registered_name") or name).rpartition(">")[0]
    library = (package or module).partition(".")[0]
    return name.rpartition(">")[2] if library in LIBRARIES else f"{library}>{name.rpartition('>')[2]}"


def _loss(training: dict[str, Any] | None) -> str:
    return json.dumps((training or {}).get("loss") or "")


def _layers(
    model: Spec, weights: Callable[[list[tuple[Spec, str]]], Weights], lineage: list[tuple[Spec, str]]
) -> Iterator[Layer]:
    if class_name(model) not in _MODELS:
        raise InputError(
            f"{class_name(model)} is a subclassed model, whose layers are joined by code. "
            "Rebuild it as a Sequential or functional model."
        )
    config = model["config"]
    specs = config if isinstance(config, list) else config["layers"]
    checks.count(len(specs), "layers", MAX_LAYERS)
    seen: Counter[str] = Counter()
    keyed = []
    for spec in specs:
        key = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", class_name(spec)).lower()
        keyed.append((spec, f"{key}_{seen[key]}" if seen[key] else key))
        seen[key] += 1
    if class_name(model) != "Sequential":
        keyed = [keyed[k] for k in _chain_order(config)]
    for spec, key in keyed:
        own = [*lineage, (spec, key)]
        if class_name(spec) in _MODELS:
            yield from _layers(spec, weights, own)
        else:
            yield Layer(class_name(spec), spec["config"], lambda own=own: weights(own))  # type: ignore[misc]


def _chain_order(config: dict[str, Any]) -> list[int]:
    """The positions of a functional model's layers, from its input to its output."""
    specs = config["layers"]
    position = {spec.get("name", spec["config"]["name"]): k for k, spec in enumerate(specs)}
    names = list(_sources(config["output_layers"]))
    if len(names) != 1:
        raise InputError(f"the model has {len(names)} outputs. Give a plain chain of layers with one.")
    order = []
    while names:
        order.append(position[names[0]])
        spec = specs[order[-1]]
        names = list(_sources(spec["inbound_nodes"]))
        layer = f"layer {spec['config']['name']!r} ({class_name(spec)})"
        if len(names) > 1 or len(order) > len(specs):
            raise InputError(f"{layer} joins branches or is used twice. Give a plain chain of layers.")
        if '"training": true' in json.dumps(spec["inbound_nodes"]):
            raise InputError(f"{layer} is called with training=True. Build the model without that.")
    return order[::-1]


def _sources(value: Any) -> Iterator[str]:
    """The layer names in every [name, node, tensor] reference, however Keras has wrapped it."""
    if (
        isinstance(value, list)
        and len(value) >= 3
        and isinstance(value[0], str)
        and isinstance(value[1], int)
    ):
        yield value[0]
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _sources(item)
