"""Verilator: a second reader of the Verilog, independent of Yosys."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tagforge.backends.names import interface
from tagforge.errors import CheckError
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.system import process
from tagforge.system.files import scratch_folder

_TIMEOUT_S = 1800.0

# The wrapper gives every core the same two packed ports, 64 bits to a word.
_WRAPPER = """\
module bench__top (input wire clk, input wire [{last_in}:0] given, output wire [{last_out}:0] seen);
    {top} core (.clk(clk), {connections});
{padding}
endmodule
"""
_MAIN = """\
#include <cstdio>
#include <cstring>
#include "Vbench.h"
int main() {{
    Verilated::randReset(2);
    Verilated::randSeed(1);
    Vbench bench;
    FILE *given = std::fopen("given.bin", "rb"), *seen = std::fopen("seen.bin", "wb");
    while (std::fread(&bench.given, 8, {inputs}, given) == {inputs}) {{
        bench.clk = 0;
        bench.eval();
        std::fwrite(&bench.seen, 8, {outputs}, seen);
        bench.clk = 1;
        bench.eval();
    }}
    return std::fclose(seen);
}}
"""


def _run(arguments: Sequence[str], sources: Sequence[Path], scratch: Path) -> process.Finished:
    program = process.require_program("verilator", "Install it from your distribution or conda-forge")
    (scratch / "rtl").mkdir()
    copies = [Path(shutil.copy(source, scratch / "rtl")).relative_to(scratch) for source in sources]
    command: list[str | Path] = [program, "--default-language", "1364-2001", *arguments, *copies]
    return process.run(command, cwd=scratch, timeout_s=_TIMEOUT_S)


def _complaints(finished: process.Finished) -> list[str]:
    lines = finished.output.splitlines()
    return [line for line in lines if line.startswith(("%Warning", "%Error")) and "Exiting due" not in line]


def lint(sources: Sequence[Path], top: str) -> list[str]:
    """Every warning and error of `verilator -Wall`."""
    with scratch_folder() as scratch:
        finished = _run(["--lint-only", "-Wall", "--top-module", top], sources, scratch)
    if not _complaints(finished):
        finished.check(f"linting {top}")
    return _complaints(finished)


def _wrapper(model: Model) -> str:
    names = interface(model)
    inputs = [("in_valid", 1), *zip(names.inputs, (port.type.bits for port in model.inputs), strict=True)]
    out_bits = (model.output_type(output).bits for output in model.outputs)
    outputs = [("out_valid", 1), *zip(names.outputs, out_bits, strict=True)]
    connections = [
        f".{name}({vector}[{64 * k} +: {bits}])"
        for vector, ports in (("given", inputs), ("seen", outputs))
        for k, (name, bits) in enumerate(ports)
    ]
    padding = [f"    assign seen[{64 * k + 63}:{64 * k + bits}] = 0;" for k, (_, bits) in enumerate(outputs)]
    return _WRAPPER.format(
        top=names.top,
        last_in=64 * len(inputs) - 1,
        last_out=64 * len(outputs) - 1,
        connections=", ".join(connections),
        padding="\n".join(padding),
    )


def simulate(sources: list[Path], model: Model, stimulus: Words, longest_latency: int) -> Words:
    """`out_valid` and the unsigned outputs (cycles × 1 × ports), for `in_valid` and the inputs."""
    outputs = len(model.outputs) + 1
    with scratch_folder() as scratch:
        (scratch / "bench.v").write_text(_wrapper(model), encoding="utf-8")
        main = _MAIN.format(inputs=stimulus.shape[2], outputs=outputs)
        (scratch / "main.cpp").write_text(main, encoding="utf-8")
        np.concatenate([stimulus, stimulus[[0] * longest_latency]]).tofile(scratch / "given.bin")
        options = [
            "--cc",
            "--exe",
            "--build",
            "--prefix",
            "Vbench",
            "--top-module",
            "bench__top",
            "-Wno-fatal",
        ]
        unoptimised = ["-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0"]
        built = _run([*options, *unoptimised, "bench.v", "main.cpp"], sources, scratch)
        if built.status != 0 and _complaints(built):
            raise CheckError(f"{sources[0].parent}: Verilator rejects the Verilog: {_complaints(built)[0]}")
        built.check("compiling the Verilog")
        process.run([scratch / "obj_dir" / "Vbench"], cwd=scratch, timeout_s=_TIMEOUT_S).check("simulating")
        return np.fromfile(scratch / "seen.bin", dtype=np.int64).reshape(-1, 1, outputs)
