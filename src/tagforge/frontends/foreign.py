"""Model formats that are not read, each with its name and the way in from it."""

import re
from pathlib import Path

from tagforge.errors import InputError

_HEAD_BYTES = 1 << 16
_FROM_TORCH = "Export the model with torch.onnx.export, or from Brevitas with export_qonnx."
_FROM_KERAS = "Load the Keras model and call save('model.keras')."
# By a pattern of the file's beginning. The first that matches counts.
_FILES = {
    rb"PK\x03\x04.{26}[^\x00]{0,200}?/(data\.pkl|data/|archive_format)|\x80\x02\x8a\x0a": (
        f"this is a PyTorch file, and loading one would run code. {_FROM_TORCH}"
    ),
    rb".{4}\x00{4}\{.*\"data_offsets\"": f"this is a safetensors file, which has only weights. {_FROM_TORCH}",
    rb".{4}TFL3": f"this is a TensorFlow Lite model. {_FROM_KERAS}",
    rb"\x08\x01\x12.*\x05serve": f"this is part of a TensorFlow SavedModel. {_FROM_KERAS}",
    rb"\n.{1,3}\n.{1,400}?\x12(\x0bPlaceholder|\x05Const)": (
        "this is a frozen TensorFlow graph. Convert it with python -m tf2onnx.convert --graphdef FILE "
        "--inputs NAME:0 --outputs NAME:0 --output model.onnx."
    ),
    rb"CBM1|\s*\{.*\"oblivious_trees\"": (
        "this is a CatBoost model. Export it with save_model('model.onnx', format='onnx')."
    ),
    rb"\x80": (
        "this is a pickle, and loading one would run code. "
        "Load it yourself and save it with save_model('model.json') or save('model.keras'), "
        "or give the loaded model to tagforge.build in Python."
    ),
    rb"binf|CONFIG-offset:|(?!\x89HDF|PK|\x08)(?=.{0,72}\x00{64}).{136,254}gb": (
        "this is XGBoost's old binary format. Load it with the XGBoost that wrote it "
        "and call save_model('model.json')."
    ),
}
# By a file that the folder holds.
_FOLDERS = {
    "saved_model.pb": f"is a TensorFlow SavedModel. {_FROM_KERAS}",
    "hls4ml_config.yml": "is a project that hls4ml wrote. Give the file of hls_model.save('model.fml').",
}


def refuse_foreign_file(data: bytes) -> None:
    for pattern, message in _FILES.items():
        if re.match(pattern, data[:_HEAD_BYTES], re.S):
            raise InputError(message)


def refuse_folder(folder: Path) -> None:
    known = (message for name, message in _FOLDERS.items() if (folder / name).exists())
    raise InputError(f"{folder}: {next(known, 'is a folder, not a model file. Give the file in it.')}")
