"""The first link: the certificate's lowered model, folded or not, gives what the integer model gives."""

from collections import defaultdict

import numpy as np

from tagforge.checks.proof.certificate import Certificate
from tagforge.checks.proof.forests import Forest
from tagforge.checks.proof.linear import Linear
from tagforge.checks.proof.terms import Terms
from tagforge.errors import CheckError
from tagforge.ir import ops
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire, Words

_SAMPLES, _MOST_GUESSES = 64, 1024
Turn = tuple[Wire, int]  # a wire, and the cycles since the jet came


def prove_lowering(model: Model, certificate: Certificate, interval: int) -> None:
    """For a jet with no other nearer than `interval` cycles, whatever the ports hold between jets."""
    terms = Terms()
    unrolled = _unrolled(terms, certificate, len(model.inputs), interval)
    values = [terms.unknown((wire, 0), port.type.range) for wire, port in enumerate(model.inputs)]
    guesses = None
    for node, wires in model.steps():
        operands = [values[wire] for wire in node.operands]
        if isinstance(node, ops.Dense):
            rows = zip(node.weights, node.biases, strict=True)
            values += [Linear.sum(zip(operands, row, strict=True), bias) for row, bias in rows]
        elif isinstance(node, ops.Forest):
            guesses = guesses or _Guesses(terms, list(unrolled.values()))
            forest = Forest(terms, node, operands)
            for score, words in enumerate(node.evaluate(*map(guesses.sample, operands))):
                proved = (guess for guess in guesses.like(words) if forest.equals(score, guess))
                values.append(next(proved, None) or terms.unknown(wires[score], forest.bounds(score)))
        else:
            values.append(terms.apply(node, operands))
    for output, own in zip(model.outputs, certificate.lowered.outputs, strict=True):
        if values[output.wire] != unrolled[own.wire, certificate.cycles]:
            raise CheckError(f"proof/lowered.json is not proved to give {output.name} of model.json")


def _unrolled(terms: Terms, certificate: Certificate, ports: int, interval: int) -> dict[Turn, Linear]:
    """Each wire in each cycle in which the jet's outputs depend on it."""
    lowered, values = certificate.lowered, dict[Turn, Linear]()
    pending = [(output.wire, certificate.cycles) for output in lowered.outputs]
    while pending:
        wire, cycle = turn = pending[-1]
        if turn in values:
            pending.pop()
        elif wire < len(lowered.inputs):
            is_known = wire == ports and abs(cycle) < interval
            values[turn] = (
                Linear({}, int(cycle == 0)) if is_known else terms.unknown(turn, lowered.ranges[wire])
            )
        else:
            node = lowered.nodes[wire - len(lowered.inputs)]
            sources = [(operand, cycle - certificate.delays.get(wire, 0)) for operand in node.operands]
            if isinstance(node, ops.Select):
                # The lanes whose turn it is not stay out.
                condition = values.get(sources[0])
                if condition is None:
                    del sources[1:]
                elif not condition.weights:
                    sources[1:] = [sources[1 if condition.constant else 2]] * 2
            missing = [source for source in sources if source not in values]
            pending += missing
            if not missing:
                values[turn] = terms.apply(node, [values[source] for source in sources])
    return values


class _Guesses:
    """Finds the values that may be a forest's output, by trying all on a few random inputs."""

    def __init__(self, terms: Terms, values: list[Linear]) -> None:
        self._terms, self._rng = terms, np.random.default_rng(0)
        self._samples: list[Words] = []
        self._alike: dict[int, list[Linear]] = defaultdict(list)
        for value in values:
            self._alike[hash(self.sample(value).tobytes())].append(value)

    def sample(self, value: Linear) -> Words:
        for bounds, node, operands in self._terms.terms[
            len(self._samples) : max(value.weights, default=-1) + 1
        ]:
            if node is None:
                shifts = self._rng.integers(bounds.bits, size=_SAMPLES) * self._rng.integers(2, size=_SAMPLES)
                words = np.clip(self._rng.integers(bounds.low, bounds.high + 1, _SAMPLES) >> shifts, *bounds)
            else:
                (words,) = node.evaluate(*map(self.sample, operands))
            self._samples.append(words)
        total = np.full(_SAMPLES, value.constant)
        for term, weight in value.weights.items():
            total += weight * self._samples[term]
        return total

    def like(self, words: Words) -> list[Linear]:
        """The longest first, as a sum without a rarely reached leaf looks the same. Last, a constant."""
        alike = {frozenset(value.weights.items()): value for value in self._alike[hash(words.tobytes())]}
        longest = sorted(alike.values(), key=lambda value: -len(value.weights))[:_MOST_GUESSES]
        return longest + [Linear({}, int(words[0]))] * (not np.ptp(words))
