"""A tagger behind a feature extractor. It learns from the very integers that the extractor computes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.ir.builder import Builder
from tagforge.ir.emulator import Emulator
from tagforge.ir.model import Model
from tagforge.taggers.quantized import Tagger


def features_of(extractor: Model, table: Dataset) -> Dataset:
    values = Emulator(extractor).predict(table.columns(extractor.features)).astype(np.float32)
    return replace(table, features=tuple(output.name for output in extractor.outputs), values=values)


@dataclass(frozen=True)
class ConstituentTagger:
    """The float tagger as seen from the extractor's ports."""

    extractor: Model
    tagger: Tagger
    is_classifier = True

    @property
    def features(self) -> tuple[str, ...]:
        return self.extractor.features

    @property
    def jet_definition(self) -> Mapping[str, str]:
        return self.tagger.jet_definition

    def margins(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        features = features_of(self.extractor, Dataset(self.features, values, None, np.ones(len(values))))
        return self.tagger.margins(features.columns(self.tagger.features))


def narrowed(extractor: Model, features: Collection[str]) -> Model:
    builder = Builder(extractor.inputs)
    wires = zip(extractor.outputs, builder.include(extractor, builder.inputs), strict=True)
    return builder.finish(
        extractor.name, [replace(out, wire=wire) for out, wire in wires if out.name in features]
    )


def joined(extractor: Model, tagger: Model, shown: Sequence[str] = ()) -> Model:
    """One model without the features that the tagger does not read. Those `shown` become outputs too."""
    builder = Builder(extractor.inputs)
    wires = builder.include(extractor, builder.inputs)
    features = {out.name: replace(out, wire=wire) for out, wire in zip(extractor.outputs, wires, strict=True)}
    results = builder.include(tagger, [features[name].wire for name in tagger.features])
    outputs = [replace(output, wire=wire) for output, wire in zip(tagger.outputs, results, strict=True)]
    return builder.finish(tagger.name, [*outputs, *(features[name] for name in shown)], tagger.jet_definition)
