"""hls4ml models, with every rounding, overflow and table of the C++ that hls4ml writes for AMD's tools."""

import io
import json
import tarfile
from dataclasses import replace
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.frontends.hls4ml.arithmetic import Layer, Typed
from tagforge.frontends.hls4ml.layers import LAYERS
from tagforge.frontends.network import Network
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.graph import Arithmetic
from tagforge.taggers.graph.builder import require_size
from tagforge.taggers.quantized import QuantizedTagger

_BACK_ENDS = ("vivado", "vitis", "vivadoaccelerator")
_ARRAY = "@ndarray:"


def looks_like_tar(data: bytes) -> bool:
    return data[257:262] == b"ustar"


def read_hls4ml(data: bytes) -> FloatNetwork | QuantizedTagger:
    """The archive in the `.fml` file of `ModelGraph.save`."""
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        files = {entry.name: data[entry.offset_data : entry.offset_data + entry.size] for entry in archive}
    if "model_arch.json" not in files:
        raise InputError(
            "this archive is not a saved hls4ml model. Unpack it, or use hls_model.save('model.fml')."
        )

    def with_arrays(entries: dict[str, Any]) -> dict[str, Any]:
        return {
            key: _array(files[value.removeprefix(_ARRAY)]) if str(value).startswith(_ARRAY) else value
            for key, value in entries.items()
        }

    specs = json.loads(files["model_arch.json"], object_hook=with_arrays)
    return _tagger(specs, json.loads(files["graph_state.json"]), json.loads(files["config.json"])["config"])


def from_hls4ml(model: Any) -> FloatNetwork | QuantizedTagger:
    """A `ModelGraph` in memory."""
    with checks.reading("The hls4ml model"):
        specs = {name: layer.serialize() for name, layer in model.graph.items()}
        return _tagger(specs, {"inputs": model.inputs, "outputs": model.outputs}, model.config.config)


def _array(data: bytes) -> np.ndarray:
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    require_size(*np.lib.format.read_array_header_1_0(stream)[0])
    return np.load(io.BytesIO(data), allow_pickle=False)


def _tagger(
    specs: dict[str, Any], ends: dict[str, Any], config: dict[str, Any]
) -> FloatNetwork | QuantizedTagger:
    if str(backend := config.get("Backend", "Vivado")).lower() not in _BACK_ENDS:
        raise InputError(
            f"the bits of hls4ml's {backend} back end are not known. Convert it with backend='Vitis'."
        )
    shapes = {name: specs[name]["state"]["attributes"]["input_shape"] for name in ends["inputs"]}
    graph = Network({name: [*shape] for name, shape in shapes.items()}, Arithmetic.FIXED)
    values: dict[str, Typed | None] = {}
    for name, spec in specs.items():
        kind, state = spec["class_name"].rpartition(".")[2], spec["state"]
        layer = Layer(graph, kind, state["attributes"], config.get("IOType") == "io_stream")
        values |= dict.fromkeys(state["outputs"])
        try:
            if kind != "Input" and (kind not in LAYERS or not spec["class_name"].startswith("hls4ml.")):
                raise InputError("its bits are not known. Give the model from which hls4ml converted it.")
            operands = [] if kind == "Input" else [values[key] for key in state["inputs"]]
            if any(x is None for x in operands):
                continue
            with graph.layer(name):
                x = (
                    graph.inputs[ends["inputs"].index(name)]
                    if kind == "Input"
                    else LAYERS[kind](layer, *operands)
                )
                result = layer.cast(x, word := layer.word("result"))
            for output in state["outputs"]:
                # A layer named "activation" has lost its output's entry to the attribute of that name.
                shape = layer[output]["state"]["shape"] if isinstance(layer[output], dict) else x.shape[1:]
                values[output] = Typed(result.reshape(1, *shape), word)
        except InputError as error:
            graph.causes.append(f"layer {name!r} ({kind}): {error}")
    graph.note("hls4ml's arithmetic is kept, with the tables of any final sigmoid or softmax.")
    outputs = [value for name in ends["outputs"] if (value := values[name])]
    tagger, types = (
        graph.tagger([value.tensor for value in outputs]),
        {value.word.port_type for value in outputs},
    )
    assert isinstance(tagger, QuantizedTagger)
    return replace(tagger, score_type=types.pop() if len(types) == 1 else None)
