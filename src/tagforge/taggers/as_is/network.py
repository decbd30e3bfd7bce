"""Networks as integer models: exact where they are quantized, and elsewhere as coarse as the tolerance lets.

The noise of rounding is lowered until the integer model agrees with the graph on the trial rows.
"""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagforge.circuits.signals import aligned
from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.ir.builder import Builder, scores
from tagforge.ir.emulator import Emulator
from tagforge.ir.model import Port, values_on, word_limits, words_on
from tagforge.ir.ops import Words
from tagforge.taggers.as_is.precision import precision_for
from tagforge.taggers.as_is.wiring import Wiring
from tagforge.taggers.graph import Arithmetic, Graph
from tagforge.taggers.graph.nodes import Quantize, Steps
from tagforge.taggers.quantized import Scores

# The rest of the tolerance is left for rows that were not tried.
_SHARE, _SHARE_OF_STEP = 0.6, 0.3
_FEWEST_STEPS = 256
_GENERATED_ROWS, _QUICK_ROWS = 8192, 16_384
_VALUES_AT_ONCE = 1 << 22
_MOST_TRIALS, _PATIENCE = 40, 3
_FIRST_GUARD_BITS, _MOST_GUARD_BITS = 4, 22
_NOTES = {
    "rescaled": "a float scale, bias or batch normalisation precedes the quantizer. The core takes the "
    "step that exact arithmetic gives; the library, in single precision, differs in rare rows.",
    "wide": "sums can exceed 24 bits. The core keeps every bit, where the library rounds such a sum to "
    "single precision.",
    "scaled": "no fixed-point word holds its float scale. Each score is within half of its own step, so "
    "that none of its bits is lost.",
    "approximated": "float weights, scales or functions cannot be kept bit for bit. Scores are within "
    "{tolerance:g} in {good:,} of {rows:,} trial rows. Quantizing every weight and signal gives an exact "
    "and smaller core.",
}


class _Trial(NamedTuple):
    """`error` is the worst of the rows that take the graph's steps. `flipped` others are beyond tolerance."""

    noise: float
    guard_bits: int
    finer_outputs: int = 0
    error: float = 0.0
    flipped: int = 0
    rows: int = 0


def append_network(builder: Builder, dataset: Dataset | None, graph: Graph, tolerance: float) -> Scores:
    """The notes name whatever of a quantized graph is not its library's, bit for bit."""
    search = _Search(builder, graph, dataset, tolerance)
    trial = search.coarsest()
    wiring = search.wire(builder, trial)
    figures = {"tolerance": tolerance, "good": trial.rows - trial.flipped, "rows": trial.rows}
    noted = {Arithmetic.FLOAT: (), Arithmetic.FIXED: ("approximated",)}.get(graph.arithmetic, _NOTES)
    notes = tuple(
        f"Layer{'s' * (len(names) > 1)} {', '.join(map(repr, names))}: {_NOTES[kind].format(**figures)}"
        for kind in noted
        if (names := wiring.layers[kind])
    )
    return Scores(*aligned(builder, [wiring.signals[value] for value in graph.outputs]), notes)


class _Search:
    def __init__(self, builder: Builder, graph: Graph, dataset: Dataset | None, tolerance: float) -> None:
        self._builder, self._graph, self._tolerance = builder, graph, tolerance
        if graph.decorrelation and not dataset:
            raise InputError(
                "The words of a decorrelated network are sized on jets. Give a table with --data."
            )
        # Behind a decorrelation, rows that are no jets lie thousands of standard deviations out.
        self._words = _trial_words(builder.ports, dataset, 0 if graph.decorrelation else _GENERATED_ROWS)
        self._at_once = int(np.clip(_VALUES_AT_ONCE // graph.n_values, 128, _GENERATED_ROWS))
        self._profile = graph.values(values_on(builder.ports, self._words[: self._at_once]))
        if not np.isfinite(self._profile).all():
            raise InputError("The network's outputs overflow. Narrow the ports or rescale the inputs.")
        span = float(np.ptp(self._profile[graph.outputs], axis=1).max())
        self._allowed = min(tolerance * _SHARE, max(span / _FEWEST_STEPS, 2.0**-40) if span else tolerance)

    def coarsest(self) -> _Trial:
        trial = _Trial(2 * self._allowed / math.sqrt(self._graph.n_weights + 1), _FIRST_GUARD_BITS)
        best, errors = None, [math.inf] * _PATIENCE
        for _ in range(_MOST_TRIALS):
            try:
                trial = self._measured(trial)
            except InputError:
                # Words can grow no further. If only rows that take another step were left, those stay.
                if best is None:
                    raise
                break
            if trial.error <= self._allowed:
                best = trial
                if not trial.flipped or trial.guard_bits == _MOST_GUARD_BITS:
                    break
            lower = max(1.25, math.sqrt(trial.error / self._allowed)) if trial.error > self._allowed else 1
            more = (
                max(2, (trial.flipped * _GENERATED_ROWS // trial.rows).bit_length() // 2)
                if trial.flipped
                else 0
            )
            # Values on their way to an output get its step whatever the noise, and their errors add up.
            is_stuck = trial.error > max(self._allowed, 0.9 * errors[-_PATIENCE])
            errors += [math.inf] * _PATIENCE if is_stuck else [trial.error]
            guard_bits = min(trial.guard_bits + more, _MOST_GUARD_BITS)
            trial = _Trial(trial.noise / lower, guard_bits, trial.finer_outputs + is_stuck)
        if best is None:
            raise InputError(
                f"No word lengths keep the network within {self._tolerance:g}. "
                "Narrow the ports or rescale the inputs."
            )
        return best

    def wire(self, builder: Builder, trial: _Trial) -> Wiring:
        output_frac = math.ceil(-math.log2(self._allowed / 1.5)) + trial.finer_outputs
        precision = precision_for(self._graph, self._profile, trial.noise, trial.guard_bits, output_frac)
        return Wiring(builder, self._graph, precision)

    def _measured(self, trial: _Trial) -> _Trial:
        graph, builder = self._graph, copy.deepcopy(self._builder)
        wiring = self.wire(builder, trial)
        if not (wiring.layers["approximated"] or wiring.layers["scaled"]):
            return trial
        if (finer := wiring.finest_scaled_step * _SHARE_OF_STEP) < self._allowed:
            trial, self._allowed = trial._replace(noise=trial.noise * finer / self._allowed), finer
            return self._measured(trial)
        steps = [np.r_[results] for node, results in graph.steps() if isinstance(node, Quantize | Steps)]
        wanted, count = (
            np.concatenate([graph.outputs, *(own[wiring.is_read[own]] for own in steps)]),
            len(graph.outputs),
        )
        model = builder.finish("trial", scores([wiring.signals[value].wire for value in wanted], 0))
        sizes = np.array([2.0 ** -wiring.signals[value].frac for value in wanted])
        emulator, worst, flipped, rows = Emulator(model, threads=1), 0.0, 0, 0
        for at in range(0, len(self._words), self._at_once):
            words = self._words[at : at + self._at_once]
            errors = np.abs(
                emulator.run(words) * sizes - graph.evaluate(values_on(model.inputs, words), wanted)
            )
            flips, errors = (errors > 0.75 * sizes)[:, count:].any(axis=1), errors[:, :count].max(axis=1)
            worst, rows = max(worst, errors[~flips].max(initial=0)), rows + len(words)
            flipped += int((errors[flips] > self._tolerance).sum())
            is_clear = worst > self._allowed or flipped > 20
            if (is_clear and rows >= _QUICK_ROWS // 8) or (len(wanted) > count and rows >= _QUICK_ROWS):
                break
        return trial._replace(error=worst, flipped=flipped, rows=rows)


def _trial_words(ports: Sequence[Port], dataset: Dataset | None, generated: int) -> Words:
    """The table's rows and others that recombine its values, shuffled. Without one, rows of every size."""
    rng, shape = np.random.default_rng(0), (generated, len(ports))
    if dataset:
        table = words_on(ports, dataset.columns([port.name for port in ports]))
        parts = [table, np.take_along_axis(table, rng.integers(len(table), size=shape), 0)]
    else:
        (low, high), bits = word_limits(ports), np.array([port.type.bits for port in ports])
        shifts = (np.zeros(shape), rng.random(shape), rng.random((generated, 1)))
        parts = [rng.integers(low, high + 1, size=shape) >> (shift * bits).astype(int) for shift in shifts]
        parts.append(np.where(rng.random(shape) < 0.5, low, high))
    return rng.permutation(np.concatenate(parts))
