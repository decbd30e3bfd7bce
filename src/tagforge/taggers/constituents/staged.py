"""A tagger behind a feature stage. It learns from the very integers that the stage computes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.ir.builder import Builder
from tagforge.ir.emulator import Emulator
from tagforge.ir.model import Model
from tagforge.taggers.quantized import Tagger


def features_of(stage: Model, table: Dataset) -> Dataset:
    values = Emulator(stage).predict(table.values).astype(np.float32)
    return replace(table, features=tuple(output.name for output in stage.outputs), values=values)


@dataclass(frozen=True)
class StagedTagger:
    """The float tagger as seen from the stage's ports."""

    stage: Model
    tagger: Tagger
    is_classifier = True

    @property
    def features(self) -> tuple[str, ...]:
        return self.stage.features

    @property
    def jet_definition(self) -> Mapping[str, str]:
        return self.tagger.jet_definition

    def margins(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        features = features_of(self.stage, Dataset(self.stage.features, values, None, np.ones(len(values))))
        return self.tagger.margins(features.columns(self.tagger.features))


def narrowed(stage: Model, features: Collection[str]) -> Model:
    builder = Builder(stage.inputs)
    wires = zip(stage.outputs, builder.include(stage, builder.inputs), strict=True)
    return builder.finish(
        stage.name, [replace(out, wire=wire) for out, wire in wires if out.name in features]
    )


def joined(stage: Model, tagger: Model) -> Model:
    """One model from constituents to scores, without the features that the tagger does not read."""
    builder = Builder(stage.inputs)
    wires = builder.include(stage, builder.inputs)
    features = {output.name: wire for output, wire in zip(stage.outputs, wires, strict=True)}
    results = builder.include(tagger, [features[name] for name in tagger.features])
    outputs = [replace(output, wire=wire) for output, wire in zip(tagger.outputs, results, strict=True)]
    return builder.finish(tagger.name, outputs, tagger.jet_definition)
