"""CPU time and memory of the C simulation, by model size, form and optimisation level.

python -m benchmarks.speed.csim
"""

import resource
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.measuring import cpu_seconds
from benchmarks.results import store
from tagforge.backends.hls import hls_project
from tagforge.circuits.logarithm import logarithm
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType, Rounding
from tagforge.ir.model import Port
from tagforge.target import Target
from tagforge.tools import csim
from tests.support.random_models import random_tree, random_words

VECTORS = 2000
PORTS = [Port(f"x{k}", FixedType(False, 16, 16)) for k in range(19)]


def forest(n_trees, depth):
    rng, builder = np.random.default_rng(0), Builder(PORTS)
    trees = [random_tree(rng, builder.ranges, 0, depth) for _ in range(n_trees)]
    return builder.finish(
        f"{n_trees} trees of depth {depth}", scores(builder.forest(builder.inputs, trees, [0]), 4)
    )


def network(*widths):
    rng, builder = np.random.default_rng(0), Builder(PORTS)
    wires = [logarithm(builder, wire, 3, 2, 12) for wire in builder.inputs]
    for width in widths:
        shape = (width, len(wires))
        sums = builder.dense(wires, rng.integers(-31, 32, shape) * (rng.random(shape) < 0.6), np.ones(width))
        wires = [builder.requantize(wire, 6, False, 6, Rounding.RND) for wire in sums]
    return builder.finish("network 19-" + "-".join(map(str, widths)), scores(sums, 4))


def measure(model, form, level):
    words = random_words(model, VECTORS)
    expected = model.evaluate(words)
    flags = [level if flag.startswith("-O") else flag for flag in csim.CSIM_FLAGS]
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(csim, "CSIM_FLAGS", flags):
        started = cpu_seconds()
        hls_project(model, Target(), words, expected, form).write(Path(folder))
        write_s, before = cpu_seconds() - started, cpu_seconds()
        with csim.hls_simulator(Path(folder), model) as simulator:
            compiled = cpu_seconds()
            assert np.array_equal(simulator.run(words), expected)
    seconds = {"write_s": write_s, "compile_s": compiled - before, "run_s": cpu_seconds() - compiled}
    return {"model": model.name, "form": form, "level": level} | {k: round(v, 2) for k, v in seconds.items()}


def main():
    usual = [forest(100, 4), network(64, 32, 1)]
    cases = [(model, "library", level) for model in usual for level in ("-O0", "-Og", "-O1")]
    cases += [(model, "flat", "-Og") for model in usual]
    cases += [(model, "library", "-Og") for model in (forest(200, 7), network(128, 128, 1))]
    print(f"{'model':<24}{'form':<9}{'level':<6}{'write s':>9}{'compile s':>11}{'run s':>8}")
    rows = []
    for case in cases:
        rows.append(measure(*case))
        print(
            "{model:<24}{form:<9}{level:<6}{write_s:>9}{compile_s:>11}{run_s:>8}".format(**rows[-1]),
            flush=True,
        )
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
    print(f"The largest compilation took {peak_mb} MB.")
    store("speed/csim", "compilations", {"vectors": VECTORS, "peak_mb": peak_mb, "cases": rows}, "CPU time")


if __name__ == "__main__":
    main()
