"""Model files, read as data: no library that wrote one is imported and no code in one is run."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from tagforge.errors import InputError
from tagforge.frontends import checks, saved
from tagforge.frontends.foreign import refuse_foreign_file
from tagforge.frontends.forests import ubjson
from tagforge.frontends.forests.conifer_model import read_conifer
from tagforge.frontends.forests.lightgbm_model import from_lightgbm, looks_like_lightgbm, read_lightgbm
from tagforge.frontends.forests.onnx_model import is_onnx_forest, read_onnx_forest
from tagforge.frontends.forests.pipeline import from_pipeline
from tagforge.frontends.forests.sklearn_model import from_sklearn
from tagforge.frontends.forests.tmva_model import looks_like_tmva, read_tmva
from tagforge.frontends.forests.xgboost_model import from_xgboost, read_xgboost
from tagforge.frontends.forests.ydf_model import from_ydf, is_ydf_folder, read_ydf
from tagforge.frontends.hls4ml import from_hls4ml, looks_like_tar, read_hls4ml
from tagforge.frontends.keras import files as keras_files
from tagforge.frontends.keras import from_keras, read_keras
from tagforge.frontends.onnx import read_onnx_network
from tagforge.frontends.saved import float_model_text, save_float_model
from tagforge.system.model_files import companions, is_keras_architecture
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.quantized import QuantizedTagger, Tagger

__all__ = [
    "QuantizedTagger",
    "Tagger",
    "float_model_text",
    "from_xgboost",
    "load_tagger",
    "name_features",
    "read_tagger",
    "save_float_model",
]

_T = TypeVar("_T", bound=FloatModel | QuantizedTagger)
# A class may derive from scikit-learn's as well as its own library's, which comes first.
_IN_MEMORY = {"lightgbm": from_lightgbm, "ydf": from_ydf, "sklearn": from_sklearn}
_MOST_NAMED = 24
_ACCEPTED = (
    "Give an XGBoost .json or .ubj from save_model, a conifer .json, a TMVA .xml, a LightGBM .txt, "
    "a YDF folder, an .onnx, a Keras .keras or .h5, an hls4ml .fml, or a file from tagforge train."
)


def load_tagger(source: str | Path | Any, weights: str | Path | None = None) -> Tagger:
    """A model file of any supported kind, told by its content, or a model in memory.

    `weights` is the file that goes with a Keras architecture, if it has not the usual name.
    """
    if weights is not None and not (isinstance(source, str | Path) and is_keras_architecture(Path(source))):
        raise InputError("--weights goes with the JSON file of a Keras architecture. Leave it out.")
    if isinstance(source, FloatModel):
        return source
    if hasattr(source, "best_estimator_"):
        return load_tagger(source.best_estimator_)
    if hasattr(source, "named_steps"):
        return from_pipeline(source, load_tagger)
    if hasattr(source, "get_booster") or hasattr(source, "save_raw"):
        return from_xgboost(source)
    if hasattr(source, "to_json") and hasattr(source, "layers"):
        return from_keras(source)
    if hasattr(source, "get_input_variables") and hasattr(source, "graph"):
        return from_hls4ml(source)
    if hasattr(source, "SerializeToString") and hasattr(source, "graph"):
        return read_tagger(source.SerializeToString(), "The ONNX model")
    for kind in type(source).__mro__:
        if reader := _IN_MEMORY.get(kind.__module__.partition(".")[0]):
            return reader(source)
    if not isinstance(source, str | Path):
        raise InputError(f"A {type(source).__name__} is not a model that tagforge reads. {_ACCEPTED}")
    if is_ydf_folder(Path(source)):
        return read_ydf(Path(source))
    data = checks.file_bytes(Path(source))
    with checks.reading(source):
        return _read(data, Path(source), weights)


def read_tagger(data: bytes, source: object) -> Tagger:
    with checks.reading(source):
        return _read(data)


def name_features(tagger: _T, columns: Sequence[str]) -> _T:
    """Give a tagger that was saved without names one of a table's columns for each feature."""
    if tuple(columns) == tagger.features:
        return tagger
    shown = columns if len(columns) <= _MOST_NAMED else [*columns[: _MOST_NAMED - 1], "…", columns[-1]]
    note = f"The model has no feature names, so it takes the table's columns in order: {', '.join(shown)}."
    return replace(tagger, features=tuple(columns), named=True, notes=(*tagger.notes, note))


def _read(data: bytes, path: Path | None = None, weights: str | Path | None = None) -> Tagger:
    data = checks.unpacked(data)
    refuse_foreign_file(data)
    if data.startswith(keras_files.ZIP):
        return read_keras(keras_files.read_archive(data))
    if data.startswith(keras_files.HDF5):
        return read_keras(keras_files.read_hdf5(data))
    if looks_like_tar(data):
        return read_hls4ml(data)
    if looks_like_tmva(data):
        return read_tmva(data)
    if looks_like_lightgbm(data):
        return read_lightgbm(data.decode(errors="replace"))
    # An ONNX file begins with the number of its version.
    if data.startswith(b"\x08"):
        return _read_onnx(data, path and path.parent)
    if ubjson.looks_like_ubjson(data):
        return _read_document(ubjson.loads(data))
    try:
        document = json.loads(data)
    except ValueError as error:
        if data.lstrip().startswith(b"{"):
            raise
        raise InputError(f"this is not a model file. {_ACCEPTED}") from error
    if isinstance(document, dict) and {"class_name", "config"} <= document.keys():
        if not (beside := companions(path, weights) if path else []):
            raise InputError(
                "this is a Keras architecture without weights. Give them with --weights, "
                "or use model.save('model.keras')."
            )
        return read_keras(keras_files.with_weights(document, checks.file_bytes(beside[0])))
    return _read_document(document)


def _read_onnx(data: bytes, folder: Path | None) -> Tagger:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(data)
    except DecodeError as error:
        raise ValueError(str(error)) from None
    if is_onnx_forest(model):
        return read_onnx_forest(model)
    return read_onnx_network(model, folder)


def _read_document(document: Any) -> Tagger:
    if isinstance(document, list):
        raise InputError(
            "this is a list, as XGBoost's dump_model writes, without the base score. Use save_model."
        )
    keys = document.keys() if isinstance(document, dict) else set()
    if saved.FORMAT_KEY in keys:
        return saved.read_saved(document)
    if "learner" in keys:
        return read_xgboost(document)
    if {"Model", "Config"} <= keys:
        return read_xgboost(document["Model"])
    if {"trees", "init_predict"} <= keys:
        return read_conifer(document)
    if "tree_info" in keys:
        raise InputError("this is the output of LightGBM's dump_model. Use save_model('model.txt').")
    raise InputError(f"this JSON file is not a model that tagforge reads. {_ACCEPTED}")
