"""Times the whole build, with every check, of a random forest that becomes a very large core."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import TAGFORGE, measure
from benchmarks.results import store
from tagforge.flow.build.size import count_terms
from tagforge.ir import storage
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tests.support.random_models import random_tree


def random_forest(n_trees):
    rng, builder = (
        np.random.default_rng(0),
        Builder([Port(f"x{k}", FixedType(False, 12, 0)) for k in range(19)]),
    )
    trees = [random_tree(rng, builder.ranges, 0, 7) for _ in range(n_trees)]
    return builder.finish("large", scores(builder.forest(builder.inputs, trees, [0]), 4))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", type=int, nargs="?", default=1000, help="each has about 50 leaves")
    n_trees = parser.parse_args().trees
    model = random_forest(n_trees)
    with tempfile.TemporaryDirectory() as scratch:
        path, core = Path(scratch, "model.json"), Path(scratch, "core")
        path.write_text(storage.dumps(model), encoding="utf-8")
        figures = measure([*TAGFORGE, "build", path, "-o", core], TAGFORGE_CACHE=Path(scratch, "cache"))
        report = json.loads((core / "report.json").read_text(encoding="utf-8"))
    figures |= {"leaves": count_terms(model), "lut": report["results"][0]["lut"], "checks": report["checks"]}
    store("compiler/large_core", f"{n_trees} trees", figures, "CPU time")
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
