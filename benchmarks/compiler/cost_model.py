"""The cost model beside Yosys: LUTs, flip-flops, the slowest path, and the CPU time of each.

python -m benchmarks.compiler.cost_model [--large] [--free] [BUILD/model.json ...]
"""

import argparse
import json
from pathlib import Path

from benchmarks.measuring import timed
from benchmarks.results import store
from tagforge.backends.names import interface
from tagforge.backends.project import Project
from tagforge.checks.closure import close_timing, map_project
from tagforge.compiler.cost import estimate
from tagforge.ir import storage
from tagforge.target import Target
from tagforge.tools.yosys import SYNTHESIS
from tests.random_cores import forest_core, lane_core, network_core, table_core

MOST_LUTS_TO_MAP_FREELY = 1200


def cores(large):
    """Each model with its interval."""
    yield from ((table_core(101, 4), 1), (table_core(102, 12), 1))
    yield from ((forest_core(103, 50), 1), (network_core(104, 16), 1))
    yield from ((lane_core(8, 1), ii) for ii in (1, 4))
    if large:
        yield from ((forest_core(105, 110, depth=6), 1), (network_core(106, 64), 1))


def measure(model, ii, free):
    target, runs = Target(ii=ii), []
    cost, estimate_s = timed(estimate, model, target.clock_ns, ii)
    twin, closure_s = timed(close_timing, model, target, lambda *given: runs.append(1) or map_project(*given))
    row = {
        "core": model.name,
        "ii": ii,
        "estimate": {
            "lut": cost.lut,
            "ff": cost.ff,
            "cycles": cost.latency_cycles,
            "cpu_s": round(estimate_s, 2),
        },
        "yosys": {
            "lut": twin.mapped.lut,
            "ff": twin.mapped.ff,
            "cycles": twin.cost.latency_cycles,
            "slowest_path_ns": twin.mapped.slowest_path_ns,
            "runs": len(runs),
            "cpu_s": round(closure_s, 2),
            "version": twin.mapped.version,
        },
        "lut_error": round(cost.lut / twin.mapped.lut - 1, 4),
    }
    if free and cost.lut <= MOST_LUTS_TO_MAP_FREELY:
        files = {name: f"`define TAGFORGE_FREE_MAPPING\n{text}" for name, text in twin.project.files.items()}
        mapped = map_project(Project(files), interface(model).top)
        row["free_mapping"] = {"lut": mapped.lut, "slowest_path_ns": mapped.slowest_path_ns}
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="integer models to measure as well")
    parser.add_argument("--large", action="store_true", help="add two cores of several thousand LUTs")
    parser.add_argument("--free", action="store_true", help="also map small cores with TAGFORGE_FREE_MAPPING")
    args = parser.parse_args()
    rows = []
    for model, ii in [*cores(args.large), *((storage.load(path), 1) for path in args.models)]:
        rows.append(measure(model, ii, args.free))
        print(json.dumps(rows[-1]), flush=True)
    store("compiler/cost_model", "cores", {"synthesis": SYNTHESIS, "cores": rows}, "yosys")


if __name__ == "__main__":
    main()
