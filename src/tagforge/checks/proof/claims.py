"""The second link: the certificate's gates compute its lowered model, in every cycle.

Each claim is proved from those before it. A wire that is proved equal to a sum of signals has that sum as a
*form*, and it may have several.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable

from tagforge.checks.proof import reference
from tagforge.checks.proof.certificate import Certificate, Claim
from tagforge.checks.proof.linear import Linear, linear_result
from tagforge.checks.proof.logic import Literal, Signal, delayed
from tagforge.checks.proof.polynomials import Monomial, vanishes
from tagforge.checks.proof.solver import never
from tagforge.checks.proof.terms import Terms
from tagforge.errors import CheckError
from tagforge.ir import ops
from tagforge.ir.fixed import Range
from tagforge.ir.ops import Wire
from tagforge.tools.verilog import truth

_MOST_GATES = 1 << 16
Key = frozenset[tuple[Wire, int]]


def prove_claims(certificate: Certificate, output_bits: list[int]) -> None:
    """Afterwards the certificate's outputs are known to be the low bits of its lowered model's."""
    prover, lowered = _Prover(certificate), certificate.lowered
    for claim in certificate.claims:
        if not prover.prove(claim):
            wire = max(claim.wires.weights, default=0)
            part = lowered.parts[wire - len(lowered.inputs)] if wire >= len(lowered.inputs) else "ports"
            raise CheckError(
                f"the logic of '{part}' is not proved to compute wire {wire} of proof/lowered.json"
            )
    for output, bits, count in zip(lowered.outputs, certificate.outputs, output_bits, strict=True):
        claim = Claim(Linear({output.wire: 1}), Linear.of_word(bits))
        if len(bits) != count or not prover.sum_holds(claim, count):
            raise CheckError(f"the logic is not proved to compute {output.name} of proof/lowered.json")


def _ranges(certificate: Certificate) -> list[Range]:
    """Of each wire. Unlike the model's own, they know when terms cancel, as in 4x - x."""
    terms, lowered = Terms(), certificate.lowered
    values = [terms.unknown(wire, port.type.range) for wire, port in enumerate(lowered.inputs)]
    for node, (wire,) in lowered.steps():
        operands = [values[operand] for operand in node.operands]
        is_delayed = wire in certificate.delays
        values.append(
            terms.unknown(wire, terms.bounds(*operands)) if is_delayed else terms.apply(node, operands)
        )
    return list(map(terms.bounds, values))


def _key(wires: Linear) -> Key:
    return frozenset(wires.weights.items())


class _Prover:
    def __init__(self, certificate: Certificate) -> None:
        self._certificate, self._logic, lowered = certificate, certificate.logic, certificate.lowered
        self._ranges = _ranges(certificate)
        self._nodes = dict(enumerate(lowered.nodes, len(lowered.inputs)))
        self._forms: dict[Wire, list[Linear]] = {
            wire: [Linear.of_word(certificate.ports[wire], port.type.signed)]
            for wire, port in enumerate(lowered.inputs)
        }
        # The forms of sums that are no wire, such as the difference that a comparison reads.
        self._other_forms: dict[Key, list[Linear]] = defaultdict(list)

    def prove(self, claim: Claim) -> bool:
        if list(claim.wires.weights.values()) != [1]:
            holds = self.sum_holds(claim)
            self._other_forms[_key(claim.wires)].append(claim.value)
            return holds
        (wire,) = claim.wires.weights
        if claim.value in self._forms.get(wire, ()):
            return True
        if not claim.value.weights and self._ranges[wire] == (claim.value.constant,) * 2:
            holds = True
        elif wire in self._forms or self._as_sum(wire) is not None:
            holds = self.sum_holds(claim)
        elif wire in self._certificate.delays:
            holds = self._delay_holds(wire, claim.value)
        elif isinstance(self._nodes[wire], ops.Multiply):
            holds = self._product_holds(wire, claim.value)
        else:
            holds = self._gates_hold(wire, claim.value)
        self._forms.setdefault(wire, []).append(claim.value)
        return holds

    def sum_holds(self, claim: Claim, bits: int | None = None) -> bool:
        """Modulo 2**bits, or exactly."""
        wires = self._expanded(claim.wires)
        if not wires.weights.keys() <= self._forms.keys():
            return False
        forms = self._forms_read(wires.weights, claim.value)
        total = Linear.sum(((forms[wire], factor) for wire, factor in wires.weights.items()), wires.constant)
        bounds = claim.wires.bounds(self._ranges.__getitem__)
        return self._equals(claim.value, total, bounds, bits)

    def _as_sum(self, wire: Wire) -> Linear | None:
        """Over the wire's operands, unless it is no sum of them."""

        def operand(own: Wire) -> Linear:
            return next((form for form in self._forms.get(own, ()) if not form.weights), Linear({own: 1}))

        node = self._nodes[wire]
        return (
            None
            if wire in self._certificate.delays
            else linear_result(node, list(map(operand, node.operands)))
        )

    def _expanded(self, wires: Linear) -> Linear:
        """The same sum over the nearest wires that have a form, or that are not linear."""
        open_, done, constant = dict(wires.weights), {}, wires.constant
        queue = sorted(-wire for wire in open_)
        while queue:
            wire = -heapq.heappop(queue)
            factor, own = open_.pop(wire), None if wire in self._forms else self._as_sum(wire)
            if own is None:
                done[wire] = factor
                continue
            constant += factor * own.constant
            for operand, weight in own.weights.items():
                if operand not in open_:
                    heapq.heappush(queue, -operand)
                open_[operand] = open_.get(operand, 0) + factor * weight
        return Linear({wire: factor for wire, factor in done.items() if factor}, constant)

    def _forms_read(self, wires: Collection[Wire], value: Linear) -> dict[Wire, Linear]:
        """For each wire, the form that the gates behind `value` seem to read. Any would be true."""
        if all(len(self._forms[wire]) == 1 for wire in wires):
            return {wire: self._forms[wire][0] for wire in wires}
        stops = _signals(form for wire in wires for form in self._forms[wire])
        read = set(self._logic.cone(value.weights, stops)[1])

        def fit(form: Linear) -> tuple[int, int]:
            return len(read.intersection(form.weights)), -len(form.weights)

        return {wire: max(self._forms[wire], key=fit) for wire in wires}

    def _equals(self, value: Linear, total: Linear, bounds: Range, bits: int | None = None) -> bool:
        """`total` is known to lie within `bounds`."""
        difference = value.minus(total)
        if bits is None:
            low, high = total.bounds()
            bits = _bits_between(value.bounds(), Range(max(low, bounds.low), min(high, bounds.high)))
        return self._vanishes(_terms(difference), bits, value, total.weights)

    def _vanishes(
        self, terms: list[tuple[Monomial, int]], bits: int, value: Linear, inputs: Collection[Signal]
    ) -> bool:
        gates, _ = self._logic.cone(value.weights, inputs)
        return vanishes(self._logic, terms, bits, gates, self._certificate.carries_out)

    def _delay_holds(self, wire: Wire, value: Linear) -> bool:
        (operand,), cycles = self._nodes[wire].operands, self._certificate.delays[wire]
        forms = [
            Linear(
                {delayed(signal, cycles): weight for signal, weight in form.weights.items()}, form.constant
            )
            for form in self._forms.get(operand, ())
        ]
        return value in forms or any(self._equals(value, form, self._ranges[wire]) for form in forms)

    def _product_holds(self, wire: Wire, value: Linear) -> bool:
        operands = self._nodes[wire].operands
        if not self._forms.keys() >= set(operands):
            return False
        forms, bits = self._forms_read(operands, value), _bits_between(value.bounds(), self._ranges[wire])
        # The gates read each operand as a word of just the length that the compiler found it to need.
        for ranges in (self._ranges, self._certificate.lowered.ranges):
            a, b = (
                Linear.of_word(
                    reference.low_bits(self._logic, forms[own], ranges[own].bits), ranges[own].signed
                )
                for own in operands
            )
            products = [(tuple(sorted({*x, *y})), -p * q) for x, p in _terms(a) for y, q in _terms(b)]
            if self._vanishes(_terms(value) + products, bits, value, _signals([a, b])):
                return True
        return False

    def _gates_hold(self, wire: Wire, value: Linear) -> bool:
        """Compares with the reference gates, for operands within their ranges."""
        logic, node = self._logic, self._nodes[wire]
        with logic.scratch():
            if isinstance(node, ops.Compare):
                difference = Linear({node.operands[0]: 1}).minus(Linear({node.operands[1]: 1}))
                for form in self._other_forms.get(_key(difference), ()):
                    expected = Linear.of_word([reference.is_negative(logic, form)])
                    if self._agree(value, expected, [(form, difference.bounds(self._ranges.__getitem__))]):
                        return True
            region = self._region(wire)
            forms = self._forms_read([own for own in region if own in self._forms], value)
            inputs = [(form, self._ranges[own]) for own, form in forms.items()]
            for own in sorted(region - forms.keys()):
                node = self._nodes[own]
                operands = [forms[operand] for operand in node.operands]
                result = linear_result(node, operands) or reference.result(logic, node, operands)
                if result is None or own in self._certificate.delays:
                    return False
                forms[own] = result
            return self._agree(value, forms[wire], inputs)

    def _region(self, wire: Wire) -> set[Wire]:
        """The wire and those before it, back to the nearest that have a form."""
        region, pending = set(), [wire]
        while pending:
            if (own := pending.pop()) not in region:
                region.add(own)
                pending += () if own in self._forms else self._nodes[own].operands
        return region

    def _agree(self, value: Linear, expected: Linear, inputs: list[tuple[Linear, Range]]) -> bool:
        logic = self._logic
        if value == expected:
            return True
        outside: list[Literal] = [
            bit for form, bounds in inputs for bit in reference.beyond(logic, form, bounds)
        ]
        fault = logic.gate((reference.differ(logic, value, expected), logic.any_of(outside) ^ 1), truth.AND)
        return never(logic, fault, _signals(form for form, _ in inputs), _MOST_GATES)


def _signals(forms: Iterable[Linear]) -> set[Signal]:
    return {signal for form in forms for signal in form.weights}


def _terms(value: Linear) -> list[tuple[Monomial, int]]:
    return [((), value.constant), *(((signal,), weight) for signal, weight in value.weights.items())]


def _bits_between(a: Range, b: Range) -> int:
    """Numbers from these two ranges are equal if that many low bits are."""
    return max(a.high - b.low, b.high - a.low, 0).bit_length()
