"""The float tagger inside a build folder, with which a study compares the core."""

from pathlib import Path

from tagforge.frontends import load_tagger, save_float_model
from tagforge.ir import storage
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.quantized import teacher_of
from tagforge.taggers.stages import behind

# Older builds kept a stage in a file of its own.
_TAGGER, _STAGE = "float/tagger.json", "float/stage.json"


def save_float_tagger(tagger: FloatModel, folder: Path) -> None:
    save_float_model(tagger, folder / _TAGGER)


def load_float_tagger(folder: Path) -> FloatModel | None:
    """None if the build started from an integer model."""
    if not (folder / _TAGGER).exists():
        return None
    tagger = teacher_of(load_tagger(folder / _TAGGER))
    return behind(storage.load(folder / _STAGE), tagger) if (folder / _STAGE).exists() else tagger
