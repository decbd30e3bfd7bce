"""Times the whole build, with every check, of random models that become very large cores."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import TAGFORGE, measure
from benchmarks.results import store
from tagforge.flow.build.size import count_terms, least_luts
from tagforge.ir import storage
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType, Rounding
from tagforge.ir.model import Port
from tagforge.target import Target
from tests.support.random_models import random_tree


def ports(count, bits):
    return Builder([Port(f"x{k}", FixedType(False, bits, 0)) for k in range(count)])


def forest(n_trees, n_features=19):
    rng, builder = np.random.default_rng(0), ports(n_features, 12)
    trees = [random_tree(rng, builder.ranges, 0, 7) for _ in range(n_trees)]
    return builder.finish("large", scores(builder.forest(builder.inputs, trees, [0]), 4))


def network(n_inputs, *widths, input_bits=8, weight_bits=6):
    rng, builder = np.random.default_rng(0), ports(n_inputs, input_bits)
    wires, limit = builder.inputs, 1 << weight_bits - 1
    for width in widths:
        weights = np.clip(np.rint(rng.normal(0, limit / 4, (width, len(wires)))), -limit, limit - 1)
        sums = builder.dense(wires, weights, rng.integers(-99, 99, width))
        wires = [builder.requantize(wire, weight_bits + 1, False, 6, Rounding.RND) for wire in sums]
    return builder.finish("large", scores(sums, 4))


CASES = {
    "5 trees on 2,000 features": lambda: forest(5, 2000),
    "1,000 trees": lambda: forest(1000),
    "network 64-112-80-5": lambda: network(64, 112, 80, 5),
    "network 128-384-256-5": lambda: network(128, 384, 256, 5),
    "network 640-320, refused": lambda: network(640, 320, input_bits=18, weight_bits=16),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the cases' names")
    only = parser.parse_args().only
    for name in (name for name in CASES if only in name):
        model = CASES[name]()
        with tempfile.TemporaryDirectory() as scratch:
            path, core = Path(scratch, "model.json"), Path(scratch, "core")
            path.write_text(storage.dumps(model), encoding="utf-8")
            command, status = [*TAGFORGE, "build", path, "-o", core], int("refused" in name)
            figures = measure(command, status=status, TAGFORGE_CACHE=Path(scratch, "cache"))
            report = json.loads((core / "report.json").read_text(encoding="utf-8"))
        figures |= {"terms": count_terms(model), "least_luts": least_luts(model, Target())}
        figures["lut"] = report["results"][0]["lut"] if report["results"] else None
        figures["checks"] = {check: state for check, state in report["checks"].items() if state != "not run"}
        store("compiler/large_core", name, figures, "CPU time")
        print(name, json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
