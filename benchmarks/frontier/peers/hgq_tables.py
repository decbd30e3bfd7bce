"""HGQ-LUT (arXiv:2604.22293): trains HGQ2's table layers under a rising price on bits, and traces them."""

from collections.abc import Iterator
from functools import cache

from benchmarks.frontier.peers.hgq_descent import compiled, descend_on

# isort: split
import jax.numpy as jnp
import keras
import numpy as np
from alkaid.converter import trace_model
from alkaid.trace import FVArray, trace
from alkaid.types import CombLogic
from hgq.config import QuantizerConfig
from hgq.constraints import MinMax
from hgq.layers import QDenseT
from hgq.utils import trace_minmax

from benchmarks.frontier.peers.problem import Problem, load
from benchmarks.frontier.peers.sweeps import TableSweep

OPTIONS = ({},)
_FINEST_FRACTION = 8
# HGQ2 does not price the logic that saturates an address.
_LUTS_PER_SATURATED_BIT = 0.6


@cache
def _network(sweep: TableSweep) -> keras.Model:
    """The sum of the sweep's branches. Each is a chain of table layers that starts at the ports."""
    keras.utils.set_random_seed(sweep.seed)
    problem = load(sweep.table)
    ports = keras.Input(problem.words["train"].shape[1:])
    scores = []
    for hidden in sweep.branches:
        signals = ports
        for width in (*hidden, problem.n_scores):
            signals = _table_layer(sweep, problem, signals, width, signals is ports)
        scores.append(signals)
    return keras.Model(ports, sum(scores[1:], scores[0]))


def _table_layer(sweep: TableSweep, problem: Problem, signals, width: int, reads_ports: bool):
    address = {"k0": True, "i0": 2, "f0": 3, "overflow_mode": "WRAP"}
    if reads_ports:
        finest = min(_FINEST_FRACTION, int(problem.standardisation(0)[0].min()))
        address |= {"k0": False, "f0": min(4, finest), "fc": MinMax(-8, finest), "round_mode": "TRN"}
        address |= {"overflow_mode": "SAT"} if sweep.saturate else {}
    layer = QDenseT(
        width,
        d_hl=sweep.units,
        iq_conf=QuantizerConfig("kif", "datalane", **address),
        toq_conf=QuantizerConfig("kbi", "table", b0=7, i0=2, homogeneous_axis=(0,)),
        beta0=1.0,
    )
    sums = layer(signals)
    start_spread_out(layer, reads_ports, np.random.default_rng([sweep.seed, width]))
    avoid_einsum(layer.module)
    return sums


def start_spread_out(layer: QDenseT, reads_ports: bool, rng: np.random.Generator) -> None:
    """Behind a port's table, the tanh units differ in slope, so that they sum to curves like a logarithm.

    Behind any other table, they differ in where they bend.
    """
    hidden, last = layer.module.layers
    ranks = np.broadcast_to(np.linspace(-1, 1, layer.d_hl), hidden.bias.shape)
    slopes = 0.55 * 5.5**ranks if reads_ports else rng.uniform(0.4, 1.2, ranks.shape)
    hidden.kernel.assign(np.broadcast_to(slopes[:, :, None] / hidden.kernel.shape[2], hidden.kernel.shape))
    hidden.bias.assign(0 * ranks if reads_ports else 2 * slopes * ranks)
    last.kernel.assign(rng.normal(0, 0.3 / np.sqrt(layer.n_in), last.kernel.shape))


def avoid_einsum(module: keras.Sequential) -> None:
    """The same function as a plain sum, which trains several times faster on a CPU."""
    hidden, last = module.layers

    def entries(addresses, training=None, mask=None):
        # With the units on the leading axis, XLA vectorises over the rows and tables.
        weights = (hidden.kernel.value.sum(axis=2), hidden.bias.value, last.kernel.value)
        rows = tuple(range(1, addresses.ndim - 2))
        slopes, offsets, heights = (jnp.expand_dims(weight.transpose(2, 0, 1), rows) for weight in weights)
        return last.bias.value + jnp.sum(heights * jnp.tanh(slopes * addresses[..., 0] + offsets), axis=0)

    module.call = entries


def _scaled(problem: Problem, words: np.ndarray) -> np.ndarray:
    return np.float32(words / 2.0 ** problem.standardisation(0)[0])


def checkpoints(sweep: TableSweep, problem: Problem) -> Iterator[tuple[dict, np.ndarray, int]]:
    """Yields (weights, validation margins, a rough count of LUTs)."""
    model, examples = _network(sweep), problem.examples(sweep.teacher)
    layers = [layer for layer in model.layers if isinstance(layer, QDenseT)]
    validation = _scaled(problem, problem.words["validation"])

    def saturation():
        saturating = (layer for layer in layers if layer.iq.quantizer.overflow_mode == "SAT")
        bits = sum((layer.iq.quantizer.bits * (layer.toq.quantizer.bits > 0)).sum() for layer in saturating)
        return _LUTS_PER_SATURATED_BIT * bits

    # Outside training, wires would wrap at the range of the last few batches.
    snapshot = compiled(
        model, lambda: (model(validation, training=True), sum(layer.ebops for layer in layers) + saturation())
    )
    for _ in descend_on(model, sweep, _scaled(problem, examples.words), examples, saturation):
        margins, luts = snapshot()
        weights = {f"weight{k}": weight for k, weight in enumerate(model.get_weights())}
        yield weights, np.asarray(margins), int(luts)


def traced(sweep: TableSweep, arrays: dict[str, np.ndarray], signals: np.ndarray, options: dict) -> CombLogic:
    """Wires are sized by the training rows, and wrap beyond."""
    model, problem = _network(sweep), load(sweep.table)
    model.set_weights(list(arrays.values()))
    trace_minmax(model, _scaled(problem, signals), batch_size=len(signals))
    ports = FVArray.new(signals.shape[1])
    words = ports.quantize(0, np.frexp(signals.max(axis=0))[1], 0)
    _, scores = trace_model(model, inputs=words * 2.0 ** -problem.standardisation(0)[0])
    return trace(ports, scores)
