"""A chain of layers as stages: one linear map each, then at most a ReLU or a quantizer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.frontends import checks
from tagforge.frontends.neural.quantizers import Grid
from tagforge.taggers.floats import FloatLayer

Array = NDArray[np.float64]
MAX_WIDTH = 4096


@dataclass(frozen=True)
class Stage:
    """`inputs @ levels * gains + biases`. Scales stay apart in `gains`, so that `levels` stay short."""

    name: str
    levels: Array
    gains: Array
    biases: Array
    relu: bool = False
    ceiling: float = np.inf
    grid: Grid | None = None

    @property
    def layer(self) -> FloatLayer:
        return FloatLayer(self.levels * self.gains, self.biases, self.relu, self.ceiling)

    @property
    def is_linear(self) -> bool:
        return not self.relu and self.grid is None

    @property
    def only_scales(self) -> bool:
        """Whether the linear map multiplies every input by one number."""
        is_diagonal = np.array_equal(self.levels, np.eye(len(self.levels)))
        return is_diagonal and not self.biases.any() and not np.ptp(self.gains)

    @property
    def only_quantizes(self) -> bool:
        return self.grid is not None and self.only_scales and self.gains[0] == 1

    def apply(self, inputs: Array) -> Array:
        sums = inputs @ self.levels * self.gains + self.biases
        if self.grid:
            return np.ldexp(self.grid.words(sums), -self.grid.frac)
        return np.clip(sums, 0, self.ceiling) if self.relu else sums


class Chain:
    """Folds each operation into the last stage where that changes no value."""

    def __init__(self, width: int) -> None:
        self.width = checks.count(width, "features", MAX_WIDTH)
        self.stages: list[Stage] = []

    def dense(self, name: str, levels: Any, gains: Any, biases: Any) -> None:
        levels = checks.finite(levels, "its weights")
        if levels.ndim != 2 or len(levels) != self.width:
            raise ValueError(f"layer {name!r} does not take {self.width} inputs")
        self.width = checks.count(levels.shape[1], "neurons in a layer", MAX_WIDTH)
        gains, biases = self._per_neuron(gains), self._per_neuron(biases)
        if self.stages and self.stages[-1].is_linear:
            last = self.stages.pop()
            if last.only_scales:
                gains = gains * last.gains[0]
            else:
                levels, biases = last.layer.weights @ levels, last.biases @ levels * gains + biases
        self.stages.append(Stage(name, levels, gains, biases))

    def scale(self, name: str, gains: Any, offsets: Any = 0.0) -> None:
        gains, offsets = self._per_neuron(gains), self._per_neuron(offsets)
        if (gains != 1).any() or offsets.any():
            last = self._take_last(name, bool(self.stages) and self.stages[-1].is_linear)
            self.stages.append(replace(last, gains=last.gains * gains, biases=last.biases * gains + offsets))

    def relu(self, name: str, ceiling: float) -> None:
        grid = self.stages[-1].grid if self.stages else None
        last = self._take_last(name, bool(self.stages) and (grid is None or ceiling == np.inf))
        if last.grid:
            self.stages.append(replace(last, grid=replace(last.grid, low=max(last.grid.low, 0))))
        else:
            self.stages.append(replace(last, relu=True, ceiling=min(last.ceiling, ceiling)))

    def quantize(self, name: str, grid: Grid) -> None:
        last = self._take_last(name, bool(self.stages) and self.stages[-1].grid is None)
        if last.relu:
            grid = Grid(grid.frac, max(grid.low, 0), int(grid.words(np.array(last.ceiling))))
        self.stages.append(replace(last, relu=False, ceiling=np.inf, grid=grid))

    def _take_last(self, name: str, can_extend: bool) -> Stage:
        if can_extend:
            return self.stages.pop()
        return Stage(name, np.eye(self.width), np.ones(self.width), np.zeros(self.width))

    def _per_neuron(self, values: Any) -> Array:
        return np.broadcast_to(checks.finite(values, "its scales or offsets").ravel(), self.width).copy()


def apply_stages(stages: Sequence[Stage], values: NDArray[np.floating]) -> Array:
    signals = np.asarray(values, dtype=np.float64)
    for stage in stages:
        signals = stage.apply(signals)
    return signals


def unrounded_layers(stages: Sequence[Stage]) -> tuple[FloatLayer, ...]:
    """Each quantizer keeps its limits but does not round. One on the inputs is left to the ports."""
    chain = Chain(len(stages[0].levels))
    for stage in stages[1:] if len(stages) > 1 and stages[0].only_quantizes else stages:
        chain.dense(stage.name, stage.levels, stage.gains, stage.biases)
        if stage.grid:
            low, high = np.ldexp([stage.grid.low, stage.grid.high], -stage.grid.frac)
            chain.scale(stage.name, 1.0, -low)
            chain.relu(stage.name, high - low)
            chain.scale(stage.name, 1.0, low)
        elif stage.relu:
            chain.relu(stage.name, stage.ceiling)
    return tuple(stage.layer for stage in chain.stages)
