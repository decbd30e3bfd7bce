"""What lets `synth` resume: for each finished step, hashes of what it read and what it wrote."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path

from tagforge.system.files import file_hash, file_hashes, text_hash
from tagforge.tools.vendor import WORK, Step, Tool


@dataclass(frozen=True)
class StepRecord:
    """The Tcl deletes a step's record and its successors' outputs, so a run from `make` is noticed too."""

    path: Path
    inputs: str
    outputs: tuple[Path, ...]

    @staticmethod
    def of(folder: Path, top: str, step: Step, tool: Tool, ip_version: str) -> "StepRecord":
        netlist = {f"netlist/{name}": digest for name, digest in file_hashes(folder / "netlist").items()}
        read = [file_hashes(folder / step.design) | netlist, file_hashes(folder / "tcl"), tool.path]
        read += [ip_version] * (step.action == "export")
        return StepRecord(
            folder / WORK / f"{step.name}.sha256",
            text_hash(json.dumps(read)),
            (step.end_mark(folder), *step.paths(folder, top)),
        )

    def _as_now(self) -> bytes:
        return "".join(f"{digest}\n" for digest in (self.inputs, *map(file_hash, self.outputs))).encode()

    def is_current(self) -> bool:
        with contextlib.suppress(OSError):
            return self.path.read_bytes() == self._as_now()
        return False

    def save(self) -> None:
        self.path.write_bytes(self._as_now())
