"""The check `proof`: a build's Verilog files equal its integer model for all inputs.

The compiler's certificate stands between the two, and each link is proved: the model equals the
certificate's lowered model, that equals its gates, and they equal each file.
"""

from collections.abc import Collection
from pathlib import Path

from tagforge.backends.names import interface
from tagforge.checks.proof.certificate import MAX_FILE_BYTES, read_certificate
from tagforge.checks.proof.claims import prove_claims
from tagforge.checks.proof.lowering import prove_lowering
from tagforge.checks.proof.matching import prove_module
from tagforge.errors import CheckError, InputError
from tagforge.ir.model import Model
from tagforge.results import Check, State
from tagforge.system.files import read_limited
from tagforge.tools.verilog.module import CLOCK, ENABLE, Module
from tagforge.tools.verilog.reading import read_module, redefined_module


def proof_check(folder: Path, model: Model, ii: int, written: Collection[str]) -> Check:
    """Of the files as they are now, for jets at least `ii` cycles apart. What is not proved has failed.

    `written` names the files that the build wrote.
    """
    if not any(name.startswith("proof/") for name in written):
        return Check("proof", State.NOT_RUN, "this build has no certificate in proof/. Build it again")
    top = interface(model).top
    files = [name for name in (f"rtl/{top}.v", f"netlist/{top}.v") if name in written]
    try:
        prover = Prover(folder / "proof", model, ii)
        latencies = {file: _prove_file(prover, folder, file) for file in files}
    except CheckError as error:
        return Check.of("proof", False, str(error))
    if len(set(latencies.values())) != 1:
        cycles = " and ".join(f"{file} takes {count} cycles" for file, count in latencies.items())
        return Check.of("proof", False, f"{cycles}. Restore the files or build again.")
    said = f"{' and '.join(files)} {'equal' if len(files) > 1 else 'equals'} the model for all inputs"
    return Check.of("proof", True, f"{said}, after {latencies[files[0]]} cycles")


def _prove_file(prover: "Prover", folder: Path, file: str) -> int:
    path = folder / file
    for other in sorted(path.parent.glob("*.v")):
        if other != path and (module := redefined_module(_text(other), path.stem)):
            raise CheckError(f"{other.relative_to(folder)}: defines {module}, which {file} needs. Remove it.")
    text = _text(path)
    try:
        return prover.prove(text)
    except CheckError as error:
        raise CheckError(f"{file}: {error}. Restore the file or build it again.") from None


def _text(path: Path) -> str:
    try:
        return read_limited(path, MAX_FILE_BYTES, "Build a smaller model.").decode("ascii", "replace")
    except InputError as error:
        raise CheckError(str(error)) from None


class Prover:
    """Making one proves the certificate. It raises CheckError for whatever it cannot prove."""

    def __init__(self, certificate_folder: Path, model: Model, ii: int) -> None:
        self._model, self._names, self._ii = model, interface(model), ii
        self._certificate = read_certificate(certificate_folder, model)
        prove_lowering(model, self._certificate, ii)
        prove_claims(self._certificate, [model.output_type(output).bits for output in model.outputs])

    def prove(self, verilog: str) -> int:
        """Gives the module's latency in cycles."""
        names = self._names
        module = read_module(verilog, names.top)
        self._check_ports(module)
        return prove_module(module, self._certificate, list(names.inputs), list(names.outputs), self._ii)

    def _check_ports(self, module: Module) -> None:
        model, names = self._model, self._names
        sides = (
            (module.inputs, (CLOCK, "in_valid"), names.inputs, [port.type for port in model.inputs]),
            (module.outputs, ("out_valid",), names.outputs, list(map(model.output_type, model.outputs))),
        )
        for found, single, words, types in sides:
            expected = dict.fromkeys(single, (1, False))
            expected |= {name: (kind.bits, kind.signed) for name, kind in zip(words, types, strict=True)}
            if ENABLE in module.inputs and found is module.inputs:
                expected[ENABLE] = 1, False
            actual = {name: (len(port.nets), port.signed) for name, port in found.items()}
            if wrong := sorted(name for name, _ in actual.items() ^ expected.items()):
                raise CheckError(f"its port {wrong[0]} is not as the model has it")
