"""A cut on the score as one more output of the core."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model, Output
from tagforge.ir.ops import Wire, Words


@dataclass(frozen=True)
class Trigger:
    """Fires where the word of `score_0` is at least `cut`."""

    cut: int

    @staticmethod
    def loosest(scores: Words, table: Dataset, efficiency: float) -> "Trigger":
        """The lowest cut that passes at most this weighted share of the background. Ties pass together."""
        assert table.labels is not None
        background = table.labels == table.labels.min()
        words, which = np.unique(scores[background], return_inverse=True)
        passing = np.cumsum(np.bincount(which, table.weights[background])[::-1])[::-1]
        too_loose = words[passing > efficiency * passing[0] * (1 + 1e-12)]
        return Trigger(int(too_loose[-1]) + 1)

    def added_to(self, model: Model) -> Model:
        builder = Builder(model.inputs)
        wires = builder.include(model, builder.inputs)
        with builder.part("trigger"):
            fires = builder.less(builder.constant(self.cut - 1), wires[0])
        return with_trigger(builder, model, wires, fires)


def with_trigger(builder: Builder, model: Model, wires: list[Wire], fires: Wire) -> Model:
    """The model's outputs, which are on `wires`, with `fires` in place of any earlier trigger."""
    pairs = zip(model.outputs, wires, strict=True)
    outputs = [replace(output, wire=wire) for output, wire in pairs if output.name != "trigger"]
    return builder.finish(model.name, [*outputs, Output("trigger", fires, 0)], model.jet_definition)


def efficiencies(fires: NDArray[np.bool_], table: Dataset) -> dict[str, float]:
    assert table.labels is not None
    background = table.labels == table.labels.min()
    return {
        name: float(np.average(fires[rows], weights=table.weights[rows]))
        for name, rows in (("background_efficiency", background), ("signal_efficiency", ~background))
    }
