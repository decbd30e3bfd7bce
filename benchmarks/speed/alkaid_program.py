"""An integer model as an alkaid program, which alkaid then optimises in its own way."""

import numpy as np
from alkaid.trace import FVArray, trace

from tagforge.ir import ops
from tagforge.ir.fixed import Overflow, Rounding


def to_bytecode(model):
    ports = FVArray.new(len(model.inputs))
    wires = [
        ports[k].quantize(kind.signed, kind.bits - kind.frac - kind.signed, kind.frac) * 2.0**kind.frac
        for k, kind in enumerate(port.type for port in model.inputs)
    ]
    zero = wires[0] * 0
    for node in model.nodes:
        results = _results(node, *(wires[wire] for wire in node.operands))
        wires += [zero + result if isinstance(result, int) else result for result in results]
    outputs = [wires[output.wire] * 2.0**-output.frac for output in model.outputs]
    return trace(ports, outputs).to_bytecode()


def _results(node, *operands):
    match node, operands:
        case ops.Constant(), _:
            return [node.value]
        case ops.Shift(), (a,):
            return [(a * 2.0**node.amount).quantize(a.low < 0, 60, 0)]
        case ops.Requantize(rounding=Rounding.TRN, overflow=Overflow.WRAP | Overflow.SAT), (a,):
            return [
                (a * 2.0**-node.drop).quantize(node.signed, node.bits - node.signed, 0, node.overflow.name)
            ]
        case ops.Compare(), (a, b):
            return [a < b]
        case ops.Select(), (condition, a, b) if (condition.low, condition.high) == (0, 1):
            # alkaid 0.8 picks a wrong value between a constant and a scaled wire, in that order.
            return [(~condition).msb_mux(b, a) if a.opr == "const" else condition.msb_mux(a, b)]
        case ops.Concatenate(), _:
            word = 0
            for field, width in zip(operands, node.widths, strict=True):
                word = field.quantize(0, width, 0) + word * 2.0**width
            return [word]
        case ops.Table(), (a,):
            return [a.lookup(node.evaluate(_every_word(a))[0].astype(float))]
        case ops.Dense(), _:
            return list(FVArray(np.array(operands)) @ np.array(node.weights, float).T + np.array(node.biases))
        case ops.Forest(), _:
            terms = [[_tree(t, operands) for t in node.trees if t.output == k] for k in range(len(node.base))]
            return [sum(own) + base for own, base in zip(terms, node.base, strict=True)]
    raise NotImplementedError(node)


def _every_word(variable):
    return np.arange(variable.low, variable.high + 1, variable.step).astype(np.int64)


def _tree(tree, operands):
    """Multiplexers, as qxgb builds them. A tree on one narrow operand is a table, as in our emulator."""
    features = set(tree.feature) - {ops.LEAF}
    if len(features) == 1 and len(words := _every_word(only := operands[min(features)])) <= 1 << 13:
        alone = ops.Forest((), (tree,), (0,) * (tree.output + 1))
        return only.lookup(alone.evaluate(*[words] * len(operands))[tree.output].astype(float))

    def below(node):
        if tree.feature[node] == ops.LEAF:
            return tree.value[node]
        goes_left = operands[tree.feature[node]] < tree.threshold[node]
        return goes_left.msb_mux(below(tree.left[node]), below(tree.right[node]))

    return below(0)
