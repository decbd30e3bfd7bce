"""C simulation of the HLS core with g++."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tagforge.backends.hls import VECTORS, vector_file
from tagforge.backends.names import interface
from tagforge.backends.scripts import CSIM_FLAGS
from tagforge.backends.top import Top
from tagforge.compiler.lowering import lower
from tagforge.errors import CheckError
from tagforge.ir.model import Model
from tagforge.ir.ops import Dense, Forest, Words
from tagforge.system import process
from tagforge.system.files import scratch_folder

TIME_LIMIT_S = 900.0
_MOST_COMPILE_S = 90
_PATIENCE = 5


@dataclass(frozen=True)
class Simulator:
    """The build's own testbench, compiled with its sources."""

    folder: Path
    program: Path
    n_outputs: int

    def run(self, words: Words) -> Words:
        """The core's output words for rows of port words."""
        scratch = self.program.parent
        unknown = np.zeros((len(words), self.n_outputs), dtype=np.int64)
        (scratch / "in.txt").write_text(vector_file(words, unknown))
        (scratch / "out.txt").write_text("")
        finished = process.run([self.program, "in.txt", "out.txt"], cwd=scratch, timeout_s=TIME_LIMIT_S)
        outputs = np.array((scratch / "out.txt").read_text().split(), dtype=np.int64)
        if outputs.size != unknown.size:
            raise CheckError(
                f"{self.folder / 'hls'}: the C simulation gave {outputs.size // self.n_outputs} of "
                f"{len(words)} rows and ended with status {finished.status}. "
                f"Undo any edits or build again.\n{finished.output}".rstrip()
            )
        return outputs.reshape(unknown.shape)

    def check_stored_vectors(self) -> tuple[bool, str]:
        """Whether the testbench passes on the build's vector file, and what it printed."""
        vectors = self.folder.resolve() / VECTORS
        finished = process.run([self.program, vectors], cwd=self.program.parent, timeout_s=TIME_LIMIT_S)
        said = finished.output.replace(str(vectors), VECTORS).strip()
        return finished.status == 0 and said.startswith("PASSED"), said


def require_compiler() -> str:
    return process.require_program("g++", "Install it (apt install g++)")


def first_errors(output: str, count: int) -> str:
    """Of what g++ printed, or its first lines if it names no error."""
    lines = output.splitlines()
    return "\n".join(line[:300] for line in ([line for line in lines if "error" in line] or lines)[:count])


@contextmanager
def hls_simulator(folder: Path, model: Model) -> Iterator[Simulator]:
    """Compile `folder/hls` as it is now, once for any number of runs. Nothing is written to `folder`."""
    compiler = require_compiler()
    top = interface(model).top
    with scratch_folder() as scratch:
        program = scratch / "testbench"
        # One translation unit, since reading the ap_fixed headers is much of the time.
        (scratch / "ports.h").write_text(_port_assertion(Top.of(model)))
        sources = ["-include", f"hls/{top}.cpp", "-include", str(scratch / "ports.h"), f"hls/{top}_test.cpp"]
        command = [
            compiler,
            *CSIM_FLAGS,
            "-fmax-errors=3",
            "-I",
            "hls/ap_types",
            *sources,
            "-o",
            str(program),
        ]
        limit_s = max(TIME_LIMIT_S, _PATIENCE * _compile_seconds(model))
        finished = process.run(command, cwd=folder, timeout_s=limit_s, env={"TMPDIR": str(scratch)})
        if finished.status != 0:
            raise CheckError(
                f"{folder / 'hls'}: the C++ does not compile. Undo any edits or build again.\n"
                + first_errors(finished.output, 5)
            )
        yield Simulator(folder, program, len(model.outputs))


def _port_assertion(top: Top) -> str:
    """The testbench passes words, which would hide a port that rounds or overflows in another way."""
    ports = [str(port.type) for port in top.inputs] + [f"{port.type} &" for port in top.outputs]
    return (
        "#include <type_traits>\n"
        f"static_assert(std::is_same<decltype(&::{top.name}), void (*)({', '.join(ports)})>::value, "
        '"the ports do not have the types of model.json");\n'
    )


def too_big_to_simulate(model: Model, form: str = "library") -> str | None:
    """Why g++ would take minutes over the model's HLS, or None. It starts no compiler."""
    seconds = _compile_seconds(model)
    if form != "library" and seconds <= _MOST_COMPILE_S:
        seconds = max(seconds, _compile_seconds(lower(model)))
    if seconds <= _MOST_COMPILE_S:
        return None
    return f"g++ would need {seconds:,.0f} s or more for its {form} HLS and the limit is {_MOST_COMPILE_S} s"


def _compile_seconds(model: Model) -> float:
    """Fitted to benchmarks/speed/csim.py."""
    seconds = 8e-4 * len(model.ranges)
    for node in model.nodes:
        if isinstance(node, Forest):
            seconds += sum(len(tree.feature) for tree in node.trees) * (8e-4 + 1.5e-5 * len(node.operands))
        elif isinstance(node, Dense):
            seconds += 5e-4 * len(node.operands) * len(node.biases)
    return seconds
