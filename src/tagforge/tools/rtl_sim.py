"""Simulates a build's Verilog cycle by cycle, as the files are now."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tagforge.backends.names import interface
from tagforge.errors import CheckError
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.tools.gate_sim import Circuit, Gates, aiger_gates, module_gates
from tagforge.tools.verilog.reading import read_module
from tagforge.tools.yosys import FLATTEN_ALL, run_yosys

Simulator = Callable[[list[Path], Model, Words, int], Words]

LONGEST_LATENCY = 512
_JETS_PER_LANE = 24
_MOST_LANES = 1024
_GAPS = (1, 3, 2)

# Yosys needs about 200 times a file's size in memory, so a larger one goes through the proof's reader.
_MOST_BYTES_FOR_YOSYS = 4 << 20

_TO_GATES = [
    "proc -noopt",
    *FLATTEN_ALL,
    "memory_collect",
    "memory_map",
    "check -assert",
    "dffunmap",
    "simplemap t:$dff",
    "aigmap",
    # What aigmap does not know.
    "techmap t:$* t:$_* %d",
    "aigmap",
    # AIGER has one implied clock, so anything but the rising edge of clk is refused here.
    "select -assert-none t:$_DFF_N* t:$_DLATCH*",
    "select -assert-none t:$_DFF_P_ w:clk %a %co1:+[C] %d",
    "setundef -zero",
    "write_aiger -ascii -symbols core.aag",
]


@dataclass(frozen=True)
class RtlRun:
    words: Words
    latency_cycles: int


def rtl_sources(folder: Path, design: str = "rtl") -> list[Path]:
    sources = sorted((folder / design).glob("*.v"))
    if not sources:
        raise CheckError(f"{folder / design}: holds no Verilog. Build it again.")
    return sources


def simulate_rtl(
    folder: Path,
    model: Model,
    words: Words,
    ii: int = 1,
    simulator: Simulator | None = None,
    design: str = "rtl",
) -> RtlRun:
    """Jets arrive every `ii` cycles, with a few longer gaps in which the ports carry noise.

    Every jet must come out after the same number of cycles, and `out_valid` must be low otherwise.
    The `design` is the folder's rtl, or its netlist with Yosys's models of the cells.
    Another `simulator` than the one for gates gets all jets in one lane.
    """
    lanes = 1 if simulator else min(_MOST_LANES, 64 * (1 + len(words) // (64 * _JETS_PER_LANE)))
    per_lane = max(-(-len(words) // lanes), 2 * len(_GAPS) + 2)
    steps = np.full(per_lane, ii)
    steps[-2 * len(_GAPS) :: 2] += _GAPS
    sent = np.cumsum(steps)
    valid = np.zeros(sent[-1] + 1, dtype=np.int64)
    valid[sent] = 1
    ports = np.random.default_rng(0).integers(0, 2**53, (len(valid), lanes, len(model.inputs)))
    ports[sent] = np.resize(words, (per_lane, lanes, len(model.inputs)))
    stimulus = np.concatenate([np.broadcast_to(valid[:, None, None], (len(valid), lanes, 1)), ports], axis=2)

    seen = (simulator or _simulate_gates)(rtl_sources(folder, design), model, stimulus, LONGEST_LATENCY)
    came = np.flatnonzero(seen[:, 0, 0])
    if len(came) != len(sent) or np.ptp(came - sent) or np.ptp(seen[:, :, 0], axis=1).any():
        raise CheckError(
            f"{folder / design}: out_valid does not follow in_valid by a fixed number of cycles "
            f"({len(sent)} jets in, {len(came)} out). Build it again."
        )
    results = seen[came, :, 1:].reshape(-1, len(model.outputs))[: len(words)]
    for k, output in enumerate(model.outputs):
        kind = model.output_type(output)
        results[:, k] -= (kind.signed * results[:, k] >> kind.bits - 1) << kind.bits
    return RtlRun(results, int(came[0] - sent[0]))


def _read_gates(sources: list[Path], top: str) -> Gates:
    with suppress(CheckError, OSError):
        if len(sources) == 1 and sources[0].stat().st_size > _MOST_BYTES_FOR_YOSYS:
            return module_gates(read_module(sources[0].read_text("ascii", "replace"), top))
    cells = ["read_verilog -defer +/xilinx/cells_sim.v"] if sources[0].parent.name == "netlist" else []
    return aiger_gates(run_yosys(sources, top, _TO_GATES, "core.aag", first=cells))


def _simulate_gates(sources: list[Path], model: Model, stimulus: Words, longest_latency: int) -> Words:
    """`out_valid` and the unsigned outputs (cycles × lanes × ports), for `in_valid` and the inputs."""
    names = interface(model)
    gates = _read_gates(sources, names.top)
    circuit = Circuit(gates, stimulus.shape[1] // 64)
    in_bits = [1, *(port.type.bits for port in model.inputs)]
    out_bits = [1, *(model.output_type(output).bits for output in model.outputs)]
    inputs = _literals(gates.inputs, ("in_valid", *names.inputs), in_bits, sources[0])
    outputs = _literals(gates.outputs, ("out_valid", *names.outputs), out_bits, sources[0])
    port_of_bit = np.repeat(np.arange(len(in_bits)), in_bits)
    in_places, out_places = (np.concatenate([np.arange(n) for n in bits]) for bits in (in_bits, out_bits))
    out_starts = np.flatnonzero(out_places == 0)

    seen: list[Words] = []
    waiting, last = int(stimulus[:, 0, 0].sum()), len(stimulus) + longest_latency
    while len(seen) < last:
        row = stimulus[len(seen) if len(seen) < len(stimulus) else 0]
        bits = (row.T[port_of_bit] >> in_places[:, None] & 1).astype(np.uint8)
        circuit.set(inputs, np.packbits(bits, axis=1).view(np.uint64))
        circuit.settle()
        bits = np.unpackbits(circuit.get(outputs).view(np.uint8), axis=1)
        seen.append(np.add.reduceat(bits.astype(np.int64) << out_places[:, None], out_starts).T)
        circuit.clock()
        waiting -= seen[-1][0, 0]
        if waiting == 0:
            last = min(last, len(seen) + 2)
    return np.array(seen)


def _literals(
    found: dict[str, int], names: tuple[str, ...], widths: list[int], source: Path
) -> NDArray[np.intp]:
    literals = []
    for name, width in zip(names, widths, strict=True):
        bits = [name] if width == 1 and name in found else [f"{name}[{k}]" for k in range(width)]
        if not all(bit in found for bit in bits) or f"{name}[{width}]" in found:
            raise CheckError(f"{source.parent}: the core has no port {name} of {width} bits. Build it again.")
        literals += [found[bit] for bit in bits]
    return np.array(literals, dtype=np.intp)
