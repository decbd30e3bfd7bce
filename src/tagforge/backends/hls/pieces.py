"""Cuts large forests and layers into pieces, which g++ can compile and run in bounded memory."""

from dataclasses import replace

from tagforge.ir import ops
from tagforge.ir.builder import Builder, with_operands
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire

# As `_size` counts. On 19 features these are about 7,000 leaves, which take g++ 0.5 GB.
_LARGEST_PIECE = 1_000_000
_SIZE_OF_A_NODE = 53
# hls4ml keeps all products of a layer on the stack.
_MOST_PRODUCTS = 1 << 16


def needs_pieces(model: Model) -> bool:
    forests = (node for node in model.nodes if isinstance(node, ops.Forest))
    size = sum(_size(tree, forest) for forest in forests for tree in forest.trees)
    return size > _LARGEST_PIECE or any(
        isinstance(node, ops.Dense) and len(node.biases) > _most_rows(node) for node in model.nodes
    )


def in_pieces(model: Model) -> Model:
    """The same output words, with each score of a forest as a sum of small forests, and layers in rows."""
    builder = Builder(model.inputs)
    wires = list(builder.inputs)
    for original, part in zip(model.nodes, model.parts, strict=True):
        node = with_operands(original, wires)
        with builder.part(part):
            if isinstance(node, ops.Forest):
                wires += [_score(builder, node, score) for score in range(len(node.base))]
            elif isinstance(node, ops.Dense):
                for first in range(0, len(node.biases), _most_rows(node)):
                    rows = slice(first, first + _most_rows(node))
                    wires += builder.dense(node.operands, node.weights[rows], node.biases[rows])
            else:
                wires += builder.emit(node)
    outputs = [replace(output, wire=wires[output.wire]) for output in model.outputs]
    return builder.finish(model.name, outputs, model.jet_definition)


def _most_rows(layer: ops.Dense) -> int:
    return max(_MOST_PRODUCTS // len(layer.operands), 1)


def _size(tree: ops.Tree, forest: ops.Forest) -> int:
    """conifer stores a weight for every node and feature."""
    return len(tree.feature) * (_SIZE_OF_A_NODE + len(forest.operands))


def _score(builder: Builder, forest: ops.Forest, score: int) -> Wire:
    pieces: list[list[ops.Tree]] = []
    room = 0
    for tree in (tree for tree in forest.trees if tree.output == score):
        if room < _size(tree, forest):
            pieces.append([])
            room = _LARGEST_PIECE
        pieces[-1].append(replace(tree, output=0))
        room -= _size(tree, forest)
    terms = [builder.forest(forest.operands, trees, [0])[0] for trees in pieces]
    terms.append(builder.constant(forest.base[score]))
    while len(terms) > 1:
        terms = [*terms[2:], builder.add(*terms[:2])]
    return terms[0]
