"""The float tagger inside a build folder, with which a study compares the core."""

from pathlib import Path

from tagforge.frontends import QuantizedTagger, Tagger, load_tagger, save_float_model
from tagforge.ir import storage
from tagforge.ir.model import Model
from tagforge.taggers.constituents import ConstituentTagger

_TAGGER, _EXTRACTOR = "float/tagger.json", "float/stage.json"


def save_float_tagger(tagger: Tagger | ConstituentTagger | Model, folder: Path) -> None:
    if isinstance(tagger, ConstituentTagger):
        save_float_tagger(tagger.tagger, folder)
        (folder / _EXTRACTOR).write_text(storage.dumps(tagger.extractor), encoding="utf-8")
    elif not isinstance(tagger, Model):
        save_float_model(
            tagger.float_model if isinstance(tagger, QuantizedTagger) else tagger, folder / _TAGGER
        )


def load_float_tagger(folder: Path) -> Tagger | ConstituentTagger | None:
    """None if the build started from an integer model."""
    if not (folder / _TAGGER).exists():
        return None
    tagger = load_tagger(folder / _TAGGER)
    return (
        ConstituentTagger(storage.load(folder / _EXTRACTOR), tagger)
        if (folder / _EXTRACTOR).exists()
        else tagger
    )
