"""The third link: a written module gives the certificate's outputs, a fixed number of cycles later.

The module's gates join the certificate's in one graph, where a register only delays a signal. A net that is
proved equal to one of the certificate's signals is replaced by it, so each proof spans only a few gates.
"""

import re
from collections.abc import Container, Sequence

from tagforge.checks.proof.certificate import Certificate
from tagforge.checks.proof.logic import TRUE, Literal, Logic, Signal, delay_of, delayed, undelayed
from tagforge.checks.proof.power_up import PowerUp
from tagforge.checks.proof.solver import never
from tagforge.errors import CheckError
from tagforge.tools.verilog import truth
from tagforge.tools.verilog.module import HIGH, LOW, Module, Net, Register

_NUMBERED = re.compile(r"(?:\w*__copy(\d{1,6})\.)?.*__(sum)?(\d{1,12})")
# The certificate numbers the signals of each further copy of a lane this much higher.
_LANE_STRIDE = 10**8
_GATES_FOR_A_NET, _GATES_FOR_AN_OUTPUT = 1024, 4096
# Failed proofs are slow. After this many in a row, there is little hope for the outputs.
_MOST_DOUBTS = 4


def prove_module(
    module: Module, certificate: Certificate, inputs: list[str], outputs: list[str], interval: int
) -> int:
    """Gives the cycles from `in_valid` to `out_valid`. The module must have these ports, at their widths."""
    with certificate.logic.scratch():
        drivers = dict(module.in_order())
        matcher = _Matcher(module, certificate.logic, _guesses(module, certificate, drivers))
        for name, bits in zip((*inputs, "in_valid"), certificate.ports, strict=True):
            matcher.literals.update(zip(module.inputs[name].nets, bits, strict=True))
        power_up = PowerUp(module, interval)
        for net, driver in drivers.items():
            power_up.follow(net, driver)
            if isinstance(driver, Register):
                matcher.add_register(net, driver.inputs[0])
            else:
                matcher.add_gate(net, *driver)
        latency = power_up.valid_line.get(module.outputs["out_valid"].nets[0])
        if latency is None:
            raise CheckError("out_valid is not in_valid behind registers that start at 0")
        if latency < certificate.cycles:
            raise CheckError("out_valid comes before the outputs")
        for name, bits in zip(outputs, certificate.outputs, strict=True):
            for net, bit in zip(module.outputs[name].nets, bits, strict=True):
                matcher.require(net, delayed(bit, latency - certificate.cycles))
                if not power_up.is_settled(net, latency):
                    raise CheckError(
                        f"the first jet's {name} may depend on what the registers held at power-up"
                    )
        return latency


def _guesses(module: Module, certificate: Certificate, read: Container[Net]) -> dict[Net, Literal]:
    """A net named NAME__N should be the compiler's signal N, and NAME__sumN the signals from N up."""
    guesses, sums = {}, []
    for name, (nets, *_) in module.names.items():
        if match := _NUMBERED.fullmatch(name):
            number = int(match[1] or 0) * _LANE_STRIDE + int(match[3])
            if match[2]:
                sums.append((nets, number))
            elif len(nets) == 1 and number in certificate.literals:
                guesses[nets[0]] = certificate.literals[number]

    def columns(nets: Sequence[Net], first: int) -> list[tuple[Net, int]]:
        numbered = enumerate(nets, first)
        return [
            (net, number)
            for number, net in numbered
            if net in module.columns and number in certificate.columns
        ]

    def fit(own: list[tuple[Net, int]]) -> int:
        parities = ((module.columns[net][0], certificate.columns[number][0]) for net, number in own)
        return sum(net > HIGH and guesses.get(net) == parity for net, parity in parities)

    for nets, first in sums:
        # A carry in may take the first column, which then adds nothing.
        is_idle = module.columns.get(nets[0], (None,))[0] == LOW
        for net, number in max(columns(nets[is_idle:], first), columns(nets, first), key=fit):
            # A column that adds nothing gives its carry in, as does the last of a chain that was split.
            is_carry = module.columns[net][0] == LOW
            guesses[net] = certificate.columns[number][1] if is_carry else certificate.literals[number]
            if net in read:
                guesses.update(zip(module.columns[net], certificate.columns[number], strict=True))
    return guesses


class _Matcher:
    def __init__(self, module: Module, logic: Logic, guesses: dict[Net, Literal]) -> None:
        self._module, self._logic, self._guesses = module, logic, guesses
        self._first_own = self._logic.next_signal
        self.literals: dict[Net, Literal] = {}
        # For a net after wrong guesses: how many of them took a failed proof, and the first.
        self._doubts: dict[Net, tuple[int, Net]] = {}

    def add_register(self, net: Net, source: Net) -> None:
        self.literals[net] = delayed(self.literals[source], 1)
        if source in self._doubts:
            self._doubts[net] = self._doubts[source]

    def add_gate(self, net: Net, inputs: Sequence[Net], table: int) -> None:
        self.literals[net] = literal = self._logic.gate([self.literals[source] for source in inputs], table)
        doubt = max((self._doubts[source] for source in inputs if source in self._doubts), default=None)
        if net in self._guesses and net > HIGH:
            guess = delayed(undelayed(self._guesses[net]), delay_of(literal))
            if literal & -2 == guess & -2 or self._match(net, literal, guess):
                return
            count, first = doubt or (0, net)
            doubt = count + self._look_alike(literal, guess), first
        if doubt:
            self._doubts[net] = doubt
            if doubt[0] > _MOST_DOUBTS:
                raise self._fault(net)

    def _match(self, net: Net, literal: Literal, guess: Literal) -> bool:
        logic = self._logic
        guess ^= (logic.sample(literal) ^ logic.sample(guess)) & 1
        if not self._are_equal(literal, guess, _GATES_FOR_A_NET):
            return False
        if literal > TRUE:
            self.literals[net] = guess
        else:
            logic.note_constant(guess, literal)
        return True

    def _look_alike(self, literal: Literal, guess: Literal) -> bool:
        return self._logic.sample(literal) in (self._logic.sample(guess), self._logic.sample(guess ^ 1))

    def require(self, net: Net, expected: Literal) -> None:
        if not self._are_equal(self.literals[net], expected, _GATES_FOR_AN_OUTPUT):
            raise self._fault(net)

    def _fault(self, net: Net) -> CheckError:
        first = self._module.name_of(self._doubts.get(net, (0, net))[1])
        return CheckError(
            f"{first} is not proved to be what the model needs, in the cycle in which it needs it"
        )

    def _are_equal(self, own: Literal, other: Literal, most_gates: int) -> bool:
        if own & -2 == other & -2:
            return own == other
        if self._logic.sample(own) != self._logic.sample(other):
            return False
        inputs = self._matched_inputs(own & -2)
        return never(self._logic, self._logic.gate((own, other), truth.XOR), inputs, most_gates)

    def _matched_inputs(self, signal: Signal) -> set[Signal]:
        """The certificate's signals that a gate of the module rests on."""
        seen, pending = set[Signal](), [signal]
        while pending and len(seen) < _GATES_FOR_A_NET:
            if gate := self._logic.definition(pending.pop()):
                pending += [source for source in gate[0] if source >= self._first_own and source not in seen]
                seen.update(gate[0])
        return {source for source in seen if source < self._first_own}
