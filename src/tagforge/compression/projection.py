"""Splits a decorrelated network into a stage on the chip and a plain network that any method compresses.

A whole matrix takes a multiplier for each of its entries. The network reads its inputs mostly along a few
directions, so the stage computes only those, each as precisely as it matters.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tagforge.compiler.cost import core_cost
from tagforge.compression.job import Candidate, CompressionJob
from tagforge.compression.training_set import TrainingSet
from tagforge.dataset import Dataset
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model, Output, Port
from tagforge.taggers.floats import FloatNetwork, chain_view
from tagforge.taggers.graph.chain import Chain
from tagforge.taggers.pca.circuit import Array, append_map
from tagforge.taggers.stages import features_of

_MOST_ROWS = 32_768
_GRADIENT_ROWS = 4096
# Shares of the allowed loss of AUC: for the directions left out, and for the rounding of the others.
_TRUNCATION_SHARE, _ROUNDING_SHARE = 0.4, 0.2
# One direction may do for the table's signals, but the core is to follow the network on others too.
_KEPT_GAIN = 0.9
# Noise of this variance in the margins costs about 1 of AUC, in proportion.
_VARIANCE_PER_AUC = 25
_WHOLE_BITS = 5
_UNSATURATED = 0.999
_FEWEST_LUTS, _MOST_LUTS = 150, 1000
_FEWEST_CYCLES = 5
_SHORTLIST = 3


def split(job: CompressionJob) -> tuple[Model, CompressionJob]:
    """The stage, and the job of compressing what follows it."""
    teacher = chain_view(job.teacher)
    assert teacher and teacher.decorrelation
    rows = Dataset(teacher.features, job.values, None, job.weights).rows(slice(_MOST_ROWS))
    inputs = teacher.first_layer_inputs(rows.values)
    plain = replace(teacher, features=teacher.features[:-2], decorrelation=None)
    gains, directions = _principal_directions(plain, inputs[:_GRADIENT_ROWS])
    fewest = int(np.searchsorted(np.cumsum(gains**2), _KEPT_GAIN * gains @ gains)) + 1
    rank = _rank(job, plain, directions, inputs, fewest)
    noise = math.sqrt(_VARIANCE_PER_AUC * _ROUNDING_SHARE * max(job.max_auc_loss, 1e-4))
    while True:
        fracs = np.round(np.log2(gains[:rank] * math.sqrt(rank) / noise)).clip(1, 12).astype(np.int64)
        stage = _stage(job, teacher, directions[:, :rank], fracs, rows)
        cost = core_cost(stage, replace(job.target, latency_cycles=None))
        room = (job.max_luts or math.inf) - cost.lut
        if room >= _FEWEST_LUTS or rank == 1:
            break
        rank, noise = rank - max(rank // 4, 1), 1.3 * noise
    cycles = max(job.max_cycles - cost.latency_cycles + 1, _FEWEST_CYCLES)
    return stage, replace(
        job,
        teacher=FloatNetwork.of(
            _along(plain, directions[:, :rank], inputs), is_classifier=job.teacher.is_classifier
        ),
        ports=tuple(Port(output.name, stage.output_type(output)) for output in stage.outputs),
        values=features_of(stage, rows).values,
        # The table's weights may be 0 at the very masses where the decorrelation must hold too.
        weights=np.ones(len(rows)),
        max_luts=int(np.clip(room, _FEWEST_LUTS, _MOST_LUTS)) if job.max_luts else None,
        max_auc_loss=job.max_auc_loss * _TRUNCATION_SHARE,
        target=replace(job.target, budget_ns=cycles * job.target.clock_ns, latency_cycles=None),
    )


def shortlist(candidates: list[Candidate], job: CompressionJob) -> list[Candidate]:
    """Of the second job's candidates, the few best that fit. Beside the stage, their sizes hardly differ."""
    rows = TrainingSet.of(job, 0, _MOST_ROWS, np.random.default_rng(job.seed))

    def rank(candidate: Candidate) -> tuple[float, ...]:
        model = candidate.model
        cost = job.cost_of(model)
        return (
            max(cost.latency_cycles - job.max_cycles, 0),
            max(cost.lut - (job.max_luts or math.inf), 0),
            rows.loss(rows.margins_of(model)),
        )

    return sorted(candidates, key=rank)[:_SHORTLIST]


def _principal_directions(network: Chain, inputs: Array) -> tuple[Array, Array]:
    """How much the margins move along each direction, and the directions, the strongest first."""
    nudge, margins = 0.25, network.margins(inputs)
    slopes = [
        (network.margins(inputs + nudge * axis) - margins).ravel() / nudge for axis in np.eye(inputs.shape[1])
    ]
    directions, sizes, _ = np.linalg.svd(np.array(slopes), full_matrices=False)
    return np.maximum(sizes / math.sqrt(margins.size), 1e-9), directions


def _along(network: Chain, directions: Array, inputs: Array) -> Chain:
    """The network on the projections alone, from which it guesses the rest of its inputs."""
    guess = np.linalg.lstsq(np.column_stack([inputs @ directions, np.ones(len(inputs))]), inputs)[0]
    first, *others = network.layers
    first = replace(
        first, weights=guess[:-1] @ first.weights, biases=first.biases + guess[-1] @ first.weights
    )
    names = tuple(f"projection_{k}" for k in range(directions.shape[1]))
    return replace(network, features=names, layers=(first, *others))


def _rank(job: CompressionJob, plain: Chain, directions: Array, inputs: Array, fewest: int) -> int:
    margins = plain.margins(inputs)
    allowed = _VARIANCE_PER_AUC * _TRUNCATION_SHARE * job.max_auc_loss
    for rank in range(fewest, len(directions)):
        kept = directions[:, :rank]
        if np.mean((_along(plain, kept, inputs).margins(inputs @ kept) - margins) ** 2) <= allowed:
            return rank
    return len(directions)


def _stage(
    job: CompressionJob, teacher: Chain, directions: Array, fracs: NDArray[np.int64], rows: Dataset
) -> Model:
    binned, builder = teacher.decorrelation, Builder(job.ports)
    assert binned is not None
    words = np.abs([port.type.to_words(rows.values[:, k]) for k, port in enumerate(job.ports[:-2])]).T
    bins = binned.bins(rows.values)
    # A bin that these rows leave empty still holds four times its mean.
    largest = np.abs([port.type.to_words(4 * binned.means[:, k]) for k, port in enumerate(job.ports[:-2])]).T
    for number in np.unique(bins):
        largest[number] = np.quantile(words[bins == number], _UNSATURATED, axis=0, method="higher")
    wires = append_map(builder, binned, directions, fracs, largest)
    with builder.part("decorrelation"):
        outputs = [
            Output(f"projection_{k}", builder.requantize(wire, 0, True, _WHOLE_BITS + frac), frac)
            for k, (wire, frac) in enumerate(zip(wires, fracs.tolist(), strict=True))
        ]
    return builder.finish(job.name, outputs, job.teacher.jet_definition)
