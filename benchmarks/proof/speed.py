"""Times the proof of both Verilog files on cores of growing size, each in a process of its own."""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.measuring import measure
from benchmarks.results import store
from tagforge.backends.project import Project
from tagforge.backends.verilog import verilog_project
from tagforge.circuits.constituents.features import feature_extractor
from tagforge.circuits.constituents.settings import ConstituentSettings
from tagforge.compiler.cost import core_cost
from tagforge.ir import storage
from tagforge.target import Target
from tests.support.random_cores import forest_core, network_core
from tests.support.random_models import side_by_side


def networks(copies):
    network = network_core(0, 200)
    return side_by_side([replace(network, name=f"copy_{k}") for k in range(copies)])


CORES = {
    "network": lambda: (networks(1), Target()),
    "forest": lambda: (forest_core(0, 800, 6), Target()),
    "constituents": lambda: (feature_extractor(ConstituentSettings(32, 4, 16)), Target()),
    "folded": lambda: (feature_extractor(ConstituentSettings(32, 4, 16)), Target(ii=4)),
    "many_networks": lambda: (networks(16), Target()),
}
_PROVE = """
import sys
from pathlib import Path
from tagforge.checks.proof import proof_check
from tagforge.ir.storage import load
check = proof_check(Path("."), load("model.json"), int(sys.argv[1]), sys.argv[2:])
sys.exit(check.state != "passed" and check.detail)
"""


def write_core(name, folder):
    model, target = CORES[name]()
    files = verilog_project(model, target).files
    Project({**files, "model.json": storage.dumps(model)}).write(folder)
    return core_cost(model, target).lut, [target.ii, *files]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cores", nargs="*", default=list(CORES), help=", ".join(CORES))
    for name in parser.parse_args().cores:
        with tempfile.TemporaryDirectory() as folder:
            luts, arguments = write_core(name, Path(folder))
            figures = {"lut": luts, **measure([sys.executable, "-c", _PROVE, *arguments], folder)}
        figures["cpu_ms_per_lut"] = round(1000 * figures["cpu_s"] / luts, 2)
        print(name, json.dumps(figures), flush=True)
        store("proof/speed", name, figures, "CPU time")


if __name__ == "__main__":
    main()
