"""Taggers behind a stage: an integer model that computes their features, as from a jet's constituents.

Together they are one graph. A build takes it `apart`, since the stage is kept and only the rest compressed.
"""

from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from tagforge.dataset import Dataset
from tagforge.ir.builder import Builder
from tagforge.ir.emulator import Emulator
from tagforge.ir.model import Model
from tagforge.taggers.floats import FloatEnsemble, FloatForest, FloatModel, FloatNetwork, members_of
from tagforge.taggers.graph import Graph
from tagforge.taggers.graph.nodes import Index, Linear, Node, Stage, Trees
from tagforge.taggers.graph.simplify import without_idle_nodes

_ENSEMBLE = "ensemble"
_TRAITS = [field.name for field in fields(FloatNetwork) if field.name not in ("features", "graph")]


def behind(stage: Model, tagger: FloatModel) -> FloatNetwork:
    """The graph from the stage's ports to the tagger's margins."""
    width = len(stage.inputs)
    nodes: list[Node] = [Stage("features", np.arange(width), stage, tagger.features)]
    count, outputs, graphs = width + len(tagger.features), [], list(map(_graph_of, members_of(tagger)))
    for graph in graphs:
        numbers = np.r_[width : width + graph.n_inputs, count : count + graph.n_values - graph.n_inputs]
        nodes += _renumbered(graph.nodes, numbers)
        outputs.append(numbers[graph.outputs])
        count += graph.n_values - graph.n_inputs
    if isinstance(tagger, FloatEnsemble):
        shares, biases = np.reshape(tagger.shares, (1, -1, 1)), np.zeros((1, tagger.n_scores, 1))
        nodes.append(Linear(_ENSEMBLE, np.transpose(outputs)[None], shares, biases))
        outputs = [count + np.arange(tagger.n_scores)]
    graph = Graph({"ports": width}, tuple(nodes), outputs[0], graphs[0].arithmetic)
    return FloatNetwork(stage.features, graph, **_traits(tagger))


def stage_of(tagger: object) -> Model | None:
    """The stage on a tagger's inputs, if all the rest of it lies behind that."""
    if not (isinstance(tagger, FloatNetwork) and tagger.graph.nodes):
        return None
    graph, (first, *rest) = tagger.graph, tagger.graph.nodes
    if not (isinstance(first, Stage) and np.array_equal(first.operands, np.arange(graph.n_inputs))):
        return None
    read = (graph.outputs, *(node.operands for node in rest))
    return first.model if all(values.min() >= graph.n_inputs for values in read) else None


def apart(tagger: FloatNetwork) -> FloatModel:
    """What stands behind its stage."""
    whole, (stage, *nodes) = tagger.graph, tagger.graph.nodes
    assert isinstance(stage, Stage)
    numbers = np.arange(whole.n_values) - whole.n_inputs
    graph = Graph(
        {"features": stage.size}, _renumbered(nodes, numbers), numbers[whole.outputs], whole.arithmetic
    )
    last = graph.nodes[-1] if graph.nodes else None
    if not (isinstance(last, Linear) and _is_ensemble(graph, last)):
        return replace(_tagger_of(graph, stage.results), **_traits(tagger))
    members = (without_idle_nodes(replace(graph, outputs=outputs)) for outputs in last.operands[0].T)
    return FloatEnsemble(
        stage.results,
        tuple(_tagger_of(member, stage.results) for member in members),
        tuple(last.weights.ravel().tolist()),
        **_traits(tagger),
    )


def features_of(extractor: Model, table: Dataset) -> Dataset:
    values = Emulator(extractor).predict(table.columns(extractor.features)).astype(np.float32)
    return replace(table, features=tuple(output.name for output in extractor.outputs), values=values)


def narrowed(extractor: Model, features: Collection[str]) -> Model:
    builder = Builder(extractor.inputs)
    wires = zip(extractor.outputs, builder.include(extractor, builder.inputs), strict=True)
    return builder.finish(
        extractor.name, [replace(out, wire=wire) for out, wire in wires if out.name in features]
    )


def joined(extractor: Model, tagger: Model, shown: Sequence[str] = ()) -> Model:
    """One model without the features that the tagger does not read. Those `shown` become outputs too."""
    builder = Builder(extractor.inputs)
    wires = builder.include(extractor, builder.inputs)
    features = {out.name: replace(out, wire=wire) for out, wire in zip(extractor.outputs, wires, strict=True)}
    results = builder.include(tagger, [features[name].wire for name in tagger.features])
    outputs = [replace(output, wire=wire) for output, wire in zip(tagger.outputs, results, strict=True)]
    return builder.finish(tagger.name, [*outputs, *(features[name] for name in shown)], tagger.jet_definition)


def _graph_of(member: FloatForest | FloatNetwork) -> Graph:
    if isinstance(member, FloatNetwork):
        return member.graph
    width = len(member.features)
    node = Trees("forest", np.arange(width), member.trees, member.base, member.precision is np.float64)
    return Graph({"features": width}, (node,), width + np.arange(node.size))


def _tagger_of(graph: Graph, features: tuple[str, ...]) -> FloatForest | FloatNetwork:
    match graph.nodes:
        case (Trees() as node,) if _gives_outputs(graph, node) and node.operands.tolist() == [
            *range(len(features))
        ]:
            return FloatForest(features, node.trees, node.base, precision=node.precision)
    return FloatNetwork(features, graph)


def _is_ensemble(graph: Graph, last: Linear) -> bool:
    is_weighted_sum = last.weights.size == last.operands.shape[2] and not last.biases.any()
    return last.name == _ENSEMBLE and is_weighted_sum and _gives_outputs(graph, last)


def _gives_outputs(graph: Graph, last: Node) -> bool:
    return np.array_equal(graph.outputs, np.arange(graph.n_values - last.size, graph.n_values))


def _renumbered(nodes: Sequence[Node], numbers: Index) -> tuple[Node, ...]:
    return tuple(replace(node, operands=numbers[node.operands]) for node in nodes)


def _traits(tagger: FloatModel) -> dict[str, Any]:
    return {name: getattr(tagger, name) for name in _TRAITS}
