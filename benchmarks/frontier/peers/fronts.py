"""Runs a peer's sweep, keeps its front of validation AUC against size, and compiles those checkpoints."""

from importlib import import_module

import numpy as np

from benchmarks.frontier.peers import problem
from benchmarks.frontier.peers.pipelining import likely_stages
from benchmarks.frontier.peers.sweeps import Sweep
from benchmarks.frontier.peers.synthesis import CLOCK_NS, used_bits
from benchmarks.measuring import cpu_seconds
from benchmarks.results import save_json

_TRAINERS = {"hgq2": "hgq_training", "qxgb": "qxgb_training"}
_TRACERS = {"hgq2": "hgq_tracing", "qxgb": "qxgb_training"}
# HGQ2 tracks its wires' ranges on recent batches, and the core takes them from all training rows.
_LARGEST_LOSS_IN_COMPILING = 0.002


def train(sweep: Sweep) -> None:
    """The AUCs are those of alkaid's emulator. The estimates only choose what Yosys is given."""
    table, start = problem.load(sweep.table), cpu_seconds()
    trainer, tracer = (
        import_module(f".{_TRAINERS[sweep.peer]}", __package__),
        import_module(f".{_TRACERS[sweep.peer]}", __package__),
    )
    points = [
        (size, table.auc("validation", margins), arrays)
        for arrays, margins, size in trainer.checkpoints(sweep, table)
    ]
    signals = {part: table.signals(words, sweep.log_bits) for part, words in table.words.items()}
    designs = []
    for size, trained_auc, arrays in sweep.front(points):
        problem.save_arrays(sweep.folder / f"{size}.npz", arrays)
        aucs: dict[str, float] = {}
        for k, options in enumerate(tracer.OPTIONS):
            logic = tracer.to_logic(arrays, signals["train"], options)
            logic.save(sweep.folder / f"{size}-{k}.json.gz")
            # The options change the circuit, never its function.
            aucs = aucs or {
                f"{part}_auc": table.auc(part, logic.predict(signals[part].astype(float), n_threads=1))
                for part in ("validation", "test")
            }
            logs = sum(width + sweep.log_bits + 3 for _, width in used_bits(logic) if width)
            design = {
                "name": f"{size}-{k}",
                "settings": options
                | {name: np.asarray(x).item() for name, x in arrays.items() if not np.ndim(x)},
                "estimated_lut": round(logic.cost) + logs * bool(sweep.log_bits),
                "estimated_stages": likely_stages(logic, CLOCK_NS) + bool(sweep.log_bits),
            }
            designs.append(design | aucs)
        if aucs["validation_auc"] < trained_auc - _LARGEST_LOSS_IN_COMPILING:
            print(
                f"{sweep.name} {size}: trained to {trained_auc:.4f}, compiled to {aucs['validation_auc']:.4f}"
            )
    summary = {"cpu_s": round(cpu_seconds() - start), "checkpoints": len(points), "designs": designs}
    save_json(sweep.folder / "front.json", summary)
