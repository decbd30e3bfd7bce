"""Runs a peer's sweep, keeps its front of validation AUC against size, and compiles those checkpoints."""

import json
from importlib import import_module

import numpy as np

from benchmarks.frontier.peers import problem
from benchmarks.frontier.peers.sweeps import Sweep
from benchmarks.measuring import cpu_seconds
from benchmarks.results import save_json
from tagforge import metrics

# Each peer's trainer and tracer.
_MODULES = {
    "hgq_lut": ("hgq_tables", "hgq_tables"),
    "hgq2": ("hgq_training", "hgq_tracing"),
    "qxgb": ("qxgb_training", "qxgb_training"),
}


def trained(sweep: Sweep) -> dict | None:
    path = sweep.folder / "front.json"
    return json.loads(path.read_text()) if path.exists() else None


def train(sweep: Sweep) -> None:
    """The AUCs are those of alkaid's emulator."""
    table, start = problem.load(sweep.table), cpu_seconds()
    trainer, tracer = (import_module(f".{name}", __package__) for name in _MODULES[sweep.peer])
    points = [
        (size, table.auc("validation", margins), arrays)
        for arrays, margins, size in trainer.checkpoints(sweep, table)
    ]
    training_s = cpu_seconds() - start
    signals = {part: table.signals(words, sweep.log_bits) for part, words in table.words.items()}
    sweep.folder.mkdir(parents=True, exist_ok=True)
    designs = []
    for size, _, arrays in sweep.front(points):
        power: dict[str, float] = {}
        for k, options in enumerate(tracer.OPTIONS):
            logic = tracer.traced(sweep, arrays, signals["train"], options)
            logic.save(sweep.folder / f"{size}-{k}.json.gz")
            # The options change the circuit, never its function.
            power = power or _power(logic, table, signals)
            settings = options | {
                name: np.asarray(x).item() for name, x in arrays.items() if _is_setting(name, x)
            }
            designs.append({"design": f"{sweep.name}/{size}-{k}", "settings": settings} | power)
    summary = {"cpu_s": round(training_s), "checkpoints": len(points), "designs": designs}
    save_json(sweep.folder / "front.json", summary)


def _is_setting(name: str, value: np.ndarray) -> bool:
    return not np.ndim(value) and not name.startswith("weight")


def _power(logic, table: problem.Problem, signals: dict[str, np.ndarray]) -> dict[str, float]:
    margins = {
        part: logic.predict(signals[part].astype(float), n_threads=1) for part in ("validation", "test")
    }
    power = {f"{part}_auc": round(table.auc(part, scores), 5) for part, scores in margins.items()}
    if table.n_scores == 1:
        test = table.parts["test"]
        curve = metrics.roc(margins["test"][:, 0], test.labels > 0, test.weights)
        power["rejection_at_50"] = round(1 / curve.background_at(0.5), 2)
    return power
