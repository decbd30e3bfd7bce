"""C simulation of the HLS core with g++."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tagforge.backends.hls import FORESTS, VECTORS, vector_file
from tagforge.backends.hls.pieces import needs_pieces
from tagforge.backends.names import interface
from tagforge.backends.scripts import CSIM_FLAGS
from tagforge.backends.top import Top
from tagforge.compiler.lanes import distinct_nodes
from tagforge.compiler.lowering import lower
from tagforge.errors import CheckError
from tagforge.ir.model import Model, wire_count
from tagforge.ir.ops import Dense, Forest, Node, Words
from tagforge.system import process
from tagforge.system.files import scratch_folder

TIME_LIMIT_S = 900.0
# For the one source that cannot be cut, whose memory grows with its time.
_MOST_COMPILE_S = 300
_PATIENCE = 5
_WIRE_S = 8e-4
_ROWS_PER_COMPILATION = 5000
# With -fno-inline, this inlines in every function but the one that constructs all thresholds and weights.
# That halves g++'s time and memory, and the program is as fast.
_INLINING = '#pragma GCC optimize("inline")\n'


@dataclass(frozen=True)
class Simulator:
    """The build's own testbench, compiled with its sources."""

    folder: Path
    program: Path
    n_outputs: int
    row_s: float
    _runs: dict[bytes, process.Finished] = field(default_factory=dict)

    def run(self, words: Words, expected: Words | None = None) -> Words:
        """The core's output words. If the rows and `expected` are the stored vectors, one run does."""
        scratch = self.program.parent
        if expected is None:
            expected = np.zeros((len(words), self.n_outputs), dtype=np.int64)
        vectors = vector_file(words, expected).encode()
        (scratch / "in.txt").write_bytes(vectors)
        (scratch / "out.txt").write_text("")
        finished = self._runs[vectors] = self._run(len(words), "in.txt", "out.txt")
        outputs = np.array((scratch / "out.txt").read_text().split(), dtype=np.int64)
        if outputs.size != expected.size:
            raise CheckError(
                f"{self.folder / 'hls'}: the C simulation gave {outputs.size // self.n_outputs} of "
                f"{len(words)} rows and ended with status {finished.status}. "
                f"Undo any edits or build again.\n{finished.output}".rstrip()
            )
        return outputs.reshape(expected.shape)

    def check_stored_vectors(self) -> tuple[bool, str]:
        """Whether the testbench passes on the build's vector file, and what it printed."""
        path = self.folder.resolve() / VECTORS
        vectors = path.read_bytes() if path.is_file() else b""
        finished = self._runs.get(vectors) or self._run(vectors.count(b"\n"), path)
        said = finished.output.replace(str(path), VECTORS).strip()
        return finished.status == 0 and said.startswith("PASSED"), said

    def _run(self, rows: int, *files: str | Path) -> process.Finished:
        limit_s = max(TIME_LIMIT_S, _PATIENCE * rows * self.row_s)
        return process.run([self.program, *files], cwd=self.program.parent, timeout_s=limit_s)


def require_compiler() -> str:
    return process.require_program("g++", "Install it (apt install g++)")


def first_errors(output: str, count: int) -> str:
    """Of what g++ printed, or its first lines if it names no error."""
    lines = output.splitlines()
    return "\n".join(line[:300] for line in ([line for line in lines if "error" in line] or lines)[:count])


@contextmanager
def hls_simulator(folder: Path, model: Model) -> Iterator[Simulator]:
    """Compile `folder/hls` as it is now, once for any number of runs. Nothing is written to `folder`."""
    top, seconds = interface(model).top, _compile_seconds(model.nodes)
    with scratch_folder() as scratch:
        (scratch / "inlining.h").write_text(_INLINING)
        (scratch / "ports.h").write_text(_port_assertion(Top.of(model)))
        flags = [*CSIM_FLAGS, "-fno-inline", "-include", str(scratch / "inlining.h"), "-I", "hls/ap_types"]

        def compile(*arguments: str | Path) -> None:
            command: list[str | Path] = [require_compiler(), *flags, "-fmax-errors=3", *arguments]
            limit_s = max(TIME_LIMIT_S, _PATIENCE * seconds)
            finished = process.run(command, cwd=folder, timeout_s=limit_s, env={"TMPDIR": str(scratch)})
            if finished.status != 0:
                raise CheckError(
                    f"{folder / 'hls'}: the C++ does not compile. Undo any edits or build again.\n"
                    + first_errors(finished.output, 5)
                )

        n_pieces = len(list((folder / FORESTS).parent.glob("forest_*"))) if needs_pieces(model) else 0
        pieces = [scratch / f"forest_{k}.o" for k in range(n_pieces)]
        for k, piece in enumerate(pieces):
            compile(f"-DTAGFORGE_FOREST={k}", "-c", "-x", "c++", FORESTS, "-o", piece)
        # The rest is one translation unit, since reading the ap_fixed headers is much of the time.
        sources = ["-include", f"hls/{top}.cpp", "-include", str(scratch / "ports.h"), f"hls/{top}_test.cpp"]
        compile("-DTAGFORGE_FOREST=-1", *sources, *pieces, "-o", scratch / "testbench")
        yield Simulator(folder, scratch / "testbench", len(model.outputs), seconds / _ROWS_PER_COMPILATION)


def _port_assertion(top: Top) -> str:
    """The testbench passes words, which would hide a port that rounds or overflows in another way."""
    ports = [str(port.type) for port in top.inputs] + [f"{port.type} &" for port in top.outputs]
    return (
        "#include <type_traits>\n"
        f"static_assert(std::is_same<decltype(&::{top.name}), void (*)({', '.join(ports)})>::value, "
        '"the ports do not have the types of model.json");\n'
    )


def too_big_to_simulate(model: Model, form: str = "library") -> str | None:
    """Why g++ would take too long over one source of the model's HLS, or None. It starts no compiler."""
    seconds = _longest_source_s(model)
    if form != "library" and seconds <= _MOST_COMPILE_S:
        seconds = _longest_source_s(lower(model))
    if seconds <= _MOST_COMPILE_S:
        return None
    return f"g++ would need {seconds:,.0f} s or more for its {form} HLS and the limit is {_MOST_COMPILE_S} s"


def _longest_source_s(model: Model) -> float:
    """Only wires count, as many leaves are compiled in pieces, and many weights are plain data."""

    def seconds(nodes: Iterable[Node]) -> float:
        return _WIRE_S * sum(wire_count(node) for node in nodes)

    # Only a large model repays the search for its lanes.
    every_node = seconds(model.nodes)
    return every_node if every_node <= _MOST_COMPILE_S else seconds(distinct_nodes(model))


def _compile_seconds(nodes: Iterable[Node]) -> float:
    """Fitted to benchmarks/speed/csim.py."""
    seconds = 0.0
    for node in nodes:
        seconds += _WIRE_S * wire_count(node)
        if isinstance(node, Forest):
            seconds += sum(len(tree.feature) for tree in node.trees) * (4e-4 + 8e-6 * len(node.operands))
        elif isinstance(node, Dense):
            seconds += 5e-4 * len(node.operands) * len(node.biases)
    return seconds
