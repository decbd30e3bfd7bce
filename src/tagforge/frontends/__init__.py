"""Model files, read as data: no library that wrote one is imported and no code in one is run."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from tagforge.errors import InputError
from tagforge.frontends import checks, saved, ubjson
from tagforge.frontends.conifer_model import read_conifer
from tagforge.frontends.keras_model import append_qkeras, from_keras, looks_like_keras, read_keras
from tagforge.frontends.saved import float_model_text, save_float_model
from tagforge.frontends.xgboost_model import from_xgboost, read_xgboost
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.quantized import QuantizedTagger, Tagger

__all__ = [
    "QuantizedTagger",
    "Tagger",
    "append_qkeras",
    "float_model_text",
    "from_xgboost",
    "load_tagger",
    "name_features",
    "read_tagger",
    "save_float_model",
]

_T = TypeVar("_T", bound=FloatModel | QuantizedTagger)
_ACCEPTED = (
    "Give an XGBoost .json or .ubj from save_model, a conifer .json, a Keras .keras or .h5, "
    "or a file from tagforge train."
)


def load_tagger(source: str | Path | Any) -> Tagger:
    """A model file of any supported kind, told by its content, or an XGBoost or Keras model in memory."""
    if isinstance(source, FloatModel):
        return source
    if hasattr(source, "get_booster") or hasattr(source, "save_raw"):
        return from_xgboost(source)
    if hasattr(source, "to_json") and hasattr(source, "layers"):
        return from_keras(source)
    if not isinstance(source, str | Path):
        raise InputError(f"A {type(source).__name__} is not a model that tagforge reads. {_ACCEPTED}")
    return read_tagger(checks.file_bytes(Path(source)), source)


def read_tagger(data: bytes, source: object) -> Tagger:
    with checks.reading(source):
        return _read(data)


def name_features(tagger: _T, columns: Sequence[str]) -> _T:
    """Give a tagger that was saved without names one of a table's columns for each feature."""
    if tuple(columns) == tagger.features:
        return tagger
    note = f"The model has no feature names, so it takes the table's columns in order: {', '.join(columns)}."
    return replace(tagger, features=tuple(columns), named=True, notes=(*tagger.notes, note))


def _read(data: bytes) -> Tagger:
    if looks_like_keras(data):
        return read_keras(data)
    if data.startswith(b"\x80"):
        raise InputError(
            "this is a pickle, and loading one would run code. "
            "Load it yourself and save it with save_model('model.json') or save('model.keras')."
        )
    if data.startswith((b"binf", b"CONFIG-offset:")) or (b"\0" * 64 in data[:136] and b"gb" in data[136:256]):
        raise InputError(
            "this is XGBoost's old binary format. Load it with the XGBoost that wrote it "
            "and call save_model('model.json')."
        )
    if ubjson.looks_like_ubjson(data):
        return _read_document(ubjson.loads(data))
    try:
        document = json.loads(data)
    except ValueError as error:
        if data.lstrip().startswith(b"{"):
            raise
        raise InputError(f"this is not a model file. {_ACCEPTED}") from error
    return _read_document(document)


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
    if {"class_name", "config"} <= keys:
        raise InputError("this is a Keras architecture without weights. Use model.save('model.keras').")
    raise InputError(f"this JSON file is not a model that tagforge reads. {_ACCEPTED}")
