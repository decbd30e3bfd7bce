"""A peer's trained designs: their size, those that the tables show, and the entry that is stored."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version

from alkaid.types import CombLogic

from benchmarks.frontier.choice import BUDGETS, TARGETS, best_within, front, smallest_reaching
from benchmarks.frontier.peers import front_end, fronts, problem, synthesis
from benchmarks.frontier.peers.sweeps import Sweep
from benchmarks.results import save_json
from tagforge.compiler.cost import core_cost
from tagforge.compiler.device import DEFAULT_DEVICE
from tagforge.target import Target

_PACKAGES = ("hgq2", "qxgb", "alkaid", "keras", "jax", "xgboost", "pyosys")
_ADDERS_PER_CYCLE = 4  # alkaid's unit of delay is about one adder
_TIMING = {"usable_ns": Target().usable_ns, "delays_ps": asdict(DEFAULT_DEVICE.delays)}


def _logic(design: dict) -> CombLogic:
    return CombLogic.load(problem.FOLDER / f"{design['design']}.json.gz")


def estimated(sweep: Sweep) -> Iterator[dict]:
    """The sweep's designs with alkaid's estimate. Our logarithms count at their size in our own netlist."""
    table = problem.load(sweep.table)
    for design in fronts.trained(sweep)["designs"]:
        logic, logarithms = _logic(design), {"lut": 0, "cycles": 0}
        if sweep.log_bits:
            shapes = front_end.shapes(table.words["train"], sweep.log_bits)
            cost = core_cost(front_end.model(shapes, synthesis.used_bits(logic)), Target())
            # Their output registers are the peer's input registers.
            logarithms = {"lut": cost.lut, "cycles": cost.latency_cycles - 1}
        lut = synthesis.estimated_lut(logic) + logarithms["lut"]
        depth = round(max(logic.latency)) + _ADDERS_PER_CYCLE * logarithms["cycles"]
        helps = {"log_bits": sweep.log_bits, "logarithms": logarithms}
        yield design | helps | {"lut": lut, "alkaid_lut": lut, "estimated_depth": depth}


def shown(table: str, peer: str, designs: list[dict]) -> Iterator[dict]:
    """At each AUC the smallest design, and the smallest of the quickest. For HGQ-LUT, also one per budget."""
    for target in TARGETS[table]:
        limits = sorted({design["estimated_depth"] for design in designs})
        within = ([design for design in designs if design["estimated_depth"] <= limit] for limit in limits)
        reaching = list(filter(None, (smallest_reaching(some, target) for some in within)))
        yield from reaching[-1:] + reaching[:1]
    if (table, peer) == ("jets", "hgq_lut"):
        yield from filter(None, (best_within(designs, budget) for budget in BUDGETS))


def measured(table: str, design: dict) -> dict:
    """Maps and simulates the design, unless that has been done under the same delays."""
    path = problem.FOLDER / f"{design['design']}-mapped.json"
    if not path.exists() or json.loads(path.read_text())["timing"] != _TIMING:
        print(f"Mapping {design['design']}, estimated at {design['lut']} LUTs", flush=True)
        rows = problem.load(table)
        figures = synthesis.measure(_logic(design), rows.signals(rows.words["test"], design["log_bits"]))
        save_json(path, {"timing": _TIMING, "figures": figures})
    figures = json.loads(path.read_text())["figures"]
    figures["yosys_lut"] += design["logarithms"]["lut"]
    figures["latency_cycles"] += design["logarithms"]["cycles"]
    return design | figures | {"lut": min(design["alkaid_lut"], figures["yosys_lut"])}


def entry(sweeps: list[Sweep]) -> dict:
    """`designs` holds the front of validation AUC against LUTs, and every design that was mapped."""
    table, peer = sweeps[0].group
    designs = {design["design"]: design for sweep in sweeps for design in estimated(sweep)}
    # Yosys may count fewer LUTs than alkaid, which can change the choice.
    while waiting := [
        one for one in shown(table, peer, list(designs.values())) if "latency_cycles" not in one
    ]:
        designs[waiting[0]["design"]] = measured(table, waiting[0])
    best = front(designs.values())
    kept = [design for design in designs.values() if design in best or "latency_cycles" in design]
    return {
        "table": table,
        "peer": peer,
        "designs": sorted(kept, key=lambda design: design["lut"]),
        "sweeps": [{"name": s.name, "cpu_s": fronts.trained(s)["cpu_s"]} | asdict(s) for s in sweeps],
        "versions": {name: version(name) for name in _PACKAGES},
        **_TIMING,
    }
