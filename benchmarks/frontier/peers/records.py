"""What has been trained and measured so far, and results/peers.json, which sums it up."""

import json
from dataclasses import asdict
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from benchmarks.frontier.peers.sweeps import TARGETS, Sweep
from benchmarks.results import store
from tagforge.compiler import delays
from tagforge.target import Target
from tagforge.tools.yosys import SYNTHESIS

_PACKAGES = ("hgq2", "qxgb", "alkaid", "keras", "jax", "xgboost", "pyosys")
_RULES = {
    "clock_ns": Target().clock_ns,
    "synthesis": SYNTHESIS,
    "delays_ps": {name: value for name, value in vars(delays).items() if name.isupper()},
}


def front(sweep: Sweep) -> dict | None:
    path = sweep.folder / "front.json"
    return json.loads(path.read_text()) if path.exists() else None


def points_folder(sweep: Sweep) -> Path:
    """A change of the rules has everything measured again, but not trained again."""
    return sweep.folder / f"points-{sha256(json.dumps(_RULES).encode()).hexdigest()[:6]}"


def points(sweeps: list[Sweep]) -> list[dict]:
    paths = [path for sweep in sweeps for path in points_folder(sweep).glob("*.json")]
    found = [json.loads(path.read_text()) for path in paths]
    return sorted(found, key=lambda point: (point["lut"], point["latency_cycles"], point["design"]))


def best(measured: list[dict], target: float) -> dict:
    enough = [point for point in measured if point["test_auc"] >= target and point["meets_clock"]]
    return {
        "fewest_luts": min(enough, key=lambda p: (p["lut"], p["latency_cycles"]), default=None),
        "shortest_latency": min(enough, key=lambda p: (p["latency_cycles"], p["lut"]), default=None),
    }


def _entry(sweeps: list[Sweep]) -> dict:
    table, peer, variant = sweeps[0].group
    fronts = {sweep: kept for sweep in sweeps if (kept := front(sweep))}
    designs = [design for kept in fronts.values() for design in kept["designs"]]
    measured = points(sweeps)
    targets = []
    for target in TARGETS[table]:
        chosen = best(measured, target)
        is_open = len(fronts) < len(sweeps) or any(design["test_auc"] >= target for design in designs)
        state = "measured" if chosen["fewest_luts"] else "not run" if is_open else "not reached"
        targets.append({"test_auc": target, "state": state} | chosen)
    return {
        "table": table,
        "peer": peer,
        "variant": variant,
        "highest_test_auc": max((design["test_auc"] for design in designs), default=None),
        "targets": targets,
        "points": measured,
        "sweeps": [
            {"name": sweep.name, "settings": asdict(sweep)}
            | {key: kept[key] for key in ("checkpoints", "cpu_s")}
            for sweep, kept in fronts.items()
        ],
    }


def write_results(sweeps: list[Sweep]) -> None:
    versions = {name: version(name) for name in _PACKAGES}
    store(
        "frontier/peers", "-".join(sweeps[0].group), _entry(sweeps) | _RULES | {"versions": versions}, "yosys"
    )
