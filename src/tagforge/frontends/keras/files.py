"""A Keras model's architecture and weights, from each of the forms in which Keras saves them."""

import io
import json
import re
import sys
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.system.files import scratch_folder
from tagforge.taggers.graph.builder import require_size

ZIP, HDF5 = b"PK\x03\x04", b"\x89HDF"
Single = NDArray[np.float32]
Spec = dict[str, Any]
_STOCK_LIBRARIES = ("keras", "tf_keras", "tensorflow", "qkeras", "tensorflow_model_optimization")
# QKeras leaves these out when it saves a quantizer.
UNSAVED_SETTINGS = (
    *("is_quantized_clip", "scale_axis", "elements_per_scale", "min_po2_exponent", "max_po2_exponent"),
)


def class_name(spec: Spec) -> str:
    """With `library>` before it, unless that is Keras or QKeras. Keras's functions are the library `ops`."""
    name, module = str(spec["class_name"]), str(spec.get("module") or "keras")
    package = str(spec.get("registered_name") or name).rpartition(">")[0]
    library = "ops" if module.startswith("keras.src.ops") else (package or module).partition(".")[0]
    prefix = "" if library in _STOCK_LIBRARIES else "hgq>" if library == "hgq2" else f"{library}>"
    return prefix + name.rpartition(">")[2]


@dataclass(frozen=True)
class NumberedWeights:
    """The layout of `.keras` and `.weights.h5`: layers go by their class, and weights by their order."""

    datasets: dict[str, h5py.Dataset]
    folder: str = ""
    skips_scalars: bool = False
    wrapper: "NumberedWeights | None" = None

    def of_layer(self, name: str, key: str) -> "NumberedWeights":
        return self.child(f"layers/{key}")

    def child(self, attribute: str) -> "NumberedWeights":
        return replace(self, folder=f"{self.folder}{attribute}/")

    def pruned(self) -> "NumberedWeights":
        """Those of the layer inside this pruning wrapper."""
        return replace(self.child("layer"), wrapper=self)

    def exists(self) -> bool:
        return any(path.startswith(self.folder) for path in self.datasets)

    def stored(self) -> list[h5py.Dataset]:
        found: list[h5py.Dataset] = []
        while (dataset := self.datasets.get(f"{self.folder}vars/{len(found)}")) is not None:
            found.append(dataset)
        return [dataset for dataset in found if dataset.ndim or not self.skips_scalars]

    def arrays(self, *roles: str) -> list[Single]:
        if len(stored := self.stored()) < len(roles):
            raise ValueError(f"a layer lacks its {roles[len(stored)]}")
        return list(map(_array, stored[: len(roles)]))

    def masks(self) -> list[Single]:
        if self.wrapper is None:
            return [_array(mask) for mask in self.child("pruning_mask_holder").stored() if mask.ndim]
        # A wrapper holds the pruned weights, and then each one's mask with its threshold.
        return [
            _array(mask) for mask, after in pairwise(self.wrapper.stored()) if mask.ndim and not after.ndim
        ]


@dataclass(frozen=True)
class NamedWeights:
    """The layout of `.h5`: each outer layer lists its weights by their names."""

    layers: dict[str, list[tuple[str, h5py.Dataset]]]
    entries: Sequence[tuple[str, h5py.Dataset]] | None = None

    def of_layer(self, name: str, key: str) -> "NamedWeights":
        if self.entries is None:
            return replace(self, entries=self.layers.get(name, ()))
        own = [entry for entry in self.entries if f"/{name}/" in f"/{entry[0]}"]
        return replace(
            self,
            entries=[entry for entry in own if f"/{entry[0]}".rpartition("/")[0].endswith(f"/{name}")] or own,
        )

    def child(self, attribute: str) -> "NamedWeights":
        return self

    def pruned(self) -> "NamedWeights":
        return self

    def arrays(self, *roles: str) -> list[Single]:
        if any("lora" in role for role, _ in self._by_role()):
            raise InputError("its LoRA weights are not merged. Save it as a .keras file, which merges them.")
        found = []
        for wanted in roles:
            names = ("depthwise_kernel", "kernel") if wanted == "depthwise_kernel" else (wanted,)
            if len(matches := [dataset for role, dataset in self._by_role() if role in names]) != 1:
                raise ValueError(f"a layer has {len(matches)} sets of {wanted} weights")
            found.append(_array(matches[0]))
        return found

    def masks(self) -> list[Single]:
        return [_array(dataset) for role, dataset in self._by_role() if "mask" in role]

    def _by_role(self) -> Iterator[tuple[str, h5py.Dataset]]:
        for path, dataset in self.entries or ():
            yield re.sub(r"(_\d+)?(:\d+)?$", "", path.rpartition("/")[2]), dataset


Weights = NumberedWeights | NamedWeights


@dataclass(frozen=True)
class KerasModel:
    architecture: Spec
    weights: Weights
    loss: str = ""


def read_archive(data: bytes) -> KerasModel:
    """A `.keras` file."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not {"config.json", "model.weights.h5"} <= set(archive.namelist()):
            raise InputError("this archive is not a Keras model. Save one with model.save('model.keras').")
        if sum(member.file_size for member in archive.infolist()) > checks.MAX_FILE_BYTES:
            raise InputError("it unpacks to more than 1 GiB. Train a smaller network.")
        return with_weights(json.loads(archive.read("config.json")), archive.read("model.weights.h5"))


def read_hdf5(data: bytes) -> KerasModel:
    """A `.h5` file."""
    file = h5py.File(io.BytesIO(data), "r")
    if "model_config" not in file.attrs:
        raise InputError(
            "this HDF5 file has no architecture, as after save_weights. Give the architecture's JSON file "
            "and this one with --weights, or use model.save('model.keras')."
        )
    training = json.loads(file.attrs.get("training_config", "{}"))
    return KerasModel(json.loads(file.attrs["model_config"]), _weights(file), _loss(training))


def with_weights(architecture: Spec, data: bytes) -> KerasModel:
    """The result of `to_json`, and the file of `save_weights`."""
    if not data.startswith(HDF5):
        raise InputError("its weights are not an HDF5 file. Save them with save_weights('model.weights.h5').")
    weights = _weights(h5py.File(io.BytesIO(data), "r"))
    return KerasModel(architecture, weights, _loss(architecture.get("compile_config")))


def read_object(model: Any) -> KerasModel:
    """A model in memory."""
    if not model.built:
        raise InputError("it has no weights yet. Build or fit it first.")
    architecture = json.loads(model.to_json())
    _add_unsaved_settings(architecture, model)
    with scratch_folder() as folder:
        model.save_weights(str(folder / "model.weights.h5"))
        saved = with_weights(architecture, (folder / "model.weights.h5").read_bytes())
    return replace(saved, loss=str(getattr(model, "loss", "")))


def _add_unsaved_settings(spec: Spec, layer: Any) -> None:
    config = spec["config"]
    for inner in config.get("layers", ()):
        for own in layer.layers:
            if own.name == inner["config"]["name"]:
                _add_unsaved_settings(inner, own)
    if isinstance(config.get("layer"), dict):
        _add_unsaved_settings(config["layer"], layer.layer)
    for key in [key for key in config if key == "activation" or key.endswith("_quantizer")]:
        quantizer: Any = getattr(
            layer, "quantizer" if key == "activation" else f"{key}_internal", getattr(layer, key, None)
        )
        if type(quantizer).__module__.startswith("qkeras") and hasattr(quantizer, "get_config"):
            unsaved = {
                name: getattr(quantizer, name) for name in UNSAVED_SETTINGS if hasattr(quantizer, name)
            }
            settings = quantizer.get_config() | unsaved | _chosen_sigmoid(quantizer)
            config[key] = {"class_name": type(quantizer).__name__, "config": settings}


def _chosen_sigmoid(quantizer: Any) -> dict[str, str]:
    """QKeras's choice holds for the whole process, and shows only in what its quantizers compute."""
    at_one = np.asarray(sys.modules[type(quantizer).__module__].quantized_sigmoid(8)(np.ones(1, np.float32)))[
        0
    ]
    return {} if at_one > 0.9 else {"sigmoid": "real_sigmoid" if at_one > 0.7 else "smooth_sigmoid"}


def _weights(file: h5py.File) -> Weights:
    # `visititems` follows no link to another file.
    found: dict[str, Any] = {}
    file.visititems(found.__setitem__)
    datasets = {path: item for path, item in found.items() if isinstance(item, h5py.Dataset)}
    root = "model_weights/" if "model_weights" in found else ""
    layers = {
        path.removeprefix(root): [
            (name, datasets[f"{path}/{name}"])
            for name in np.asarray(item.attrs["weight_names"]).astype(object).tolist()
            for name in [name.decode() if isinstance(name, bytes) else name]
        ]
        for path, item in found.items()
        if path.startswith(root) and "weight_names" in item.attrs
    }
    if layers:
        return NamedWeights(layers)
    # Keras 2 wrote the path separator of its platform, and until 2.14 another name for the list of layers.
    return NumberedWeights(
        {
            path.replace("\\", "/").replace("_layer_checkpoint_dependencies/", "layers/"): dataset
            for path, dataset in datasets.items()
        }
    )


def _array(stored: h5py.Dataset) -> Single:
    if stored.is_virtual or stored.external:
        raise InputError("its weights lie in another file. Save the model again with model.save.")
    require_size(stored.size)
    if stored.dtype.kind not in "fiub":
        raise InputError(f"its weights are stored as {stored.dtype}. Save the model with float32 weights.")
    return checks.finite(stored[()], "its weights").astype(np.float32)


def _loss(training: dict[str, Any] | None) -> str:
    return json.dumps((training or {}).get("loss") or "")
