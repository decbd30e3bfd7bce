"""Reads what the compiler says about a core. None of it is believed: it only says what to prove."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tagforge.checks.proof.linear import Linear
from tagforge.checks.proof.logic import FALSE, TRUE, Literal, Logic, Signal, delayed
from tagforge.errors import CheckError, InputError
from tagforge.ir import ops, storage
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire
from tagforge.system.files import read_limited
from tagforge.tools.verilog import truth

FORMAT = 1
MAX_FILE_BYTES = 1 << 30
LONGEST_DELAY = 1 << 12
WIDEST_GATE = 12


class Claim(NamedTuple):
    """A sum of the lowered model's wires equals a sum of signals, in every cycle."""

    wires: Linear
    value: Linear


@dataclass
class Certificate:
    """`lowered` gives a jet's outputs `cycles` late. A wire in `delays` is its operand that many cycles ago.

    `ports` holds the bits of each input, and then of `in_valid`.
    """

    lowered: Model
    logic: Logic
    ports: list[list[Signal]]
    cycles: int = 0
    delays: dict[Wire, int] = field(default_factory=dict)
    claims: list[Claim] = field(default_factory=list)
    outputs: list[list[Literal]] = field(default_factory=list)
    # By the compiler's signal number: its literal; and for a sum bit, its two bits' parity and its carry in.
    literals: dict[int, Literal] = field(default_factory=lambda: {0: FALSE})
    columns: dict[int, tuple[Literal, Literal]] = field(default_factory=dict)
    carries_out: dict[Signal, tuple[Literal, Literal]] = field(default_factory=dict)


def read_certificate(folder: Path, model: Model) -> Certificate:
    remedy = "Build it again."
    try:
        lowered = storage.loads(read_limited(folder / "lowered.json", MAX_FILE_BYTES, remedy), "lowered.json")
        text = read_limited(folder / "logic.json", MAX_FILE_BYTES, remedy)
    except InputError as error:
        raise CheckError(f"the certificate in proof/ cannot be read: {error}") from None
    logic = Logic()
    widths = [*(port.type.bits for port in model.inputs), 1]
    certificate = Certificate(lowered, logic, [[logic.port_bit() for _ in range(bits)] for bits in widths])
    try:
        _check_interface(lowered, model)
        _read_logic(certificate, json.loads(text))
    except (LookupError, TypeError, ValueError, RecursionError):
        raise CheckError(f"the certificate in proof/ is damaged or is not this model's. {remedy}") from None
    return certificate


def _check_interface(lowered: Model, model: Model) -> None:
    own, given = ([port.type.range for port in each.inputs] for each in (lowered, model))
    primitive = all(isinstance(node, ops.Primitive) for node in lowered.nodes)
    if own not in (given, [*given, (0, 1)]) or len(lowered.outputs) != len(model.outputs) or not primitive:
        raise ValueError


def _whole(value: Any, low: float = -float("inf"), end: float = float("inf")) -> int:
    if type(value) is not int or not low <= value < end:
        raise ValueError
    return value


def _read_logic(certificate: Certificate, document: Any) -> None:
    lowered, logic, known = certificate.lowered, certificate.logic, certificate.literals

    def literals(numbers: Iterable[int]) -> list[Literal]:
        return [known[number >> 1] ^ number & 1 for number in numbers]

    if document["format"] != FORMAT:
        raise ValueError
    wires, ports = len(lowered.ranges), len(lowered.inputs)
    certificate.cycles = _whole(document["cycles"], 0, LONGEST_DELAY)
    for wire, cycles in document["delays"]:
        node = lowered.nodes[_whole(wire, ports, wires) - ports]
        if not isinstance(node, ops.Shift) or node.amount:
            raise ValueError
        certificate.delays[wire] = _whole(cycles, 0, LONGEST_DELAY)
    for entry in document["signals"]:
        match entry:
            case ["gate", number, inputs, table] if len(inputs) <= WIDEST_GATE:
                known[number] = logic.gate(literals(inputs), _whole(table, 0, truth.ones(len(inputs)) + 1))
            case ["port", number, port, place]:
                known[number] = certificate.ports[port][place]
            case ["delay", number, source, cycles]:
                known[number] = delayed(literals([source])[0], _whole(cycles, 0, LONGEST_DELAY))
            case ["adder", number, direct, differs, carry]:
                _add_chain(certificate, number, literals(direct), literals(differs), literals([carry])[0])
            case _:
                raise ValueError
    for own, constant, weights in document["claims"]:
        summed = Linear.sum((Linear({_whole(wire, 0, wires): 1}), _whole(factor)) for wire, factor in own)
        value = Linear.of_literals(((known[number], _whole(w)) for number, w in weights), _whole(constant))
        certificate.claims.append(Claim(summed, value))
    certificate.outputs = [
        literals(bits) for bits, _ in zip(document["outputs"], lowered.outputs, strict=True)
    ]


def _add_chain(
    certificate: Certificate, first: int, direct: list[Literal], differs: list[Literal], carry: Literal
) -> None:
    logic, top = certificate.logic, FALSE
    for number, (own, parity) in enumerate(zip(direct, differs, strict=True), first):
        certificate.columns[number] = parity, carry
        certificate.literals[number] = top = logic.gate((parity, carry), truth.XOR)
        carry = logic.choose(parity, carry, own)
    if top > TRUE and carry > TRUE and top & -2 != carry & -2:
        certificate.carries_out[top & -2] = top, carry
