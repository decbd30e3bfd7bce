"""A cut on the score as one more output of the core."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tagforge import metrics
from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model, Output, Port
from tagforge.ir.ops import Wire, Words

# So many passing rows fix an efficiency to a third of itself.
FEWEST_PASSING = 10


@dataclass(frozen=True)
class Trigger:
    """Fires where the word of `score_0` is at least `cut`."""

    cut: int

    @staticmethod
    def fitted(scores: Words, weights: NDArray, efficiency: float) -> "Trigger":
        """The lowest cut that passes at most this weighted share of the background. Ties pass together."""
        return Trigger(int(metrics.threshold_for(scores, weights, efficiency)) + 1)

    def fires(self, scores: Words, rows: Dataset) -> NDArray[np.bool_]:
        return scores >= self.cut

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


def with_pt_threshold(model: Model, port: Port, word: int) -> Model:
    """`trigger` also needs at least this word on the port, which the model gains if it lacks it."""
    ports = model.inputs if port in model.inputs else (*model.inputs, port)
    builder = Builder(ports)
    wires = builder.include(model, builder.inputs[: len(model.inputs)])
    fired = wires[[output.name for output in model.outputs].index("trigger")]
    with builder.part("trigger"):
        is_above = builder.less(builder.constant(word - 1), builder.inputs[ports.index(port)])
        fires = builder.select(is_above, fired, builder.constant(0))
    return with_trigger(builder, model, wires, fires)


def efficiencies(fires: NDArray[np.bool_], table: Dataset) -> dict[str, float]:
    """Of the kinds of rows that the table has."""
    background, figures = table.is_background, {}
    for name, rows in (("background_efficiency", background), ("signal_efficiency", ~background)):
        if table.weights[rows].any():
            figures[name], figures[f"{name}_error"] = metrics.efficiency(fires[rows], table.weights[rows])
    return figures


def require_resolved(weights: NDArray, efficiency: float, table_rows: int, flag: str) -> None:
    """`weights` are those of the table's background rows that set the cut."""
    passing = metrics.effective_rows(weights) * min(efficiency, 1 - efficiency)
    if passing < FEWEST_PASSING:
        needed = math.ceil(1.05 * table_rows * FEWEST_PASSING / max(passing, efficiency))
        raise InputError(
            f"{flag} {efficiency:g} would rest on about {passing:.1f} background rows, and a cut needs "
            f"{FEWEST_PASSING}. Give a table of {needed:,} rows like these {table_rows:,}, or a looser cut."
        )
