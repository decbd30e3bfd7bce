"""The model file: versioned JSON with named fields, one node or tree to a line."""

import json
import os
from dataclasses import fields, is_dataclass
from typing import Any, get_args

from tagforge.errors import InputError
from tagforge.ir import ops
from tagforge.ir.fixed import FixedType, Overflow, Rounding
from tagforge.ir.model import Model, Output, Port
from tagforge.ir.schema import Invalid, check_document
from tagforge.ir.validation import check_model
from tagforge.system.files import read_limited, text_hash

FORMAT = 1
MAX_FILE_BYTES = 64 << 20
_KINDS = {kind.__name__.lower(): kind for kind in get_args(ops.Node)}
_ENUMS = {"rounding": Rounding, "overflow": Overflow}


def dumps(model: Model) -> str:
    nodes = [
        {"op": type(node).__name__.lower(), "wire": wires.start, "part": part, **_fields(node)}
        for (node, wires), part in zip(model.steps(), model.parts, strict=True)
    ]
    sections = {
        "format": _json(FORMAT),
        "name": _json(model.name),
        "jet_definition": _json(dict(sorted(model.jet_definition.items()))),
        "inputs": _lines([_json({"name": port.name, **_fields(port.type)}) for port in model.inputs], " "),
        "nodes": _lines([_node_text(node) for node in nodes], " "),
        "outputs": _lines([_output_text(output) for output in model.outputs], " "),
    }
    return "{\n" + ",\n".join(f' "{key}":{text}' for key, text in sections.items()) + "\n}\n"


def model_hash(model: Model) -> str:
    """The SHA-256 of its model.json, which every generated source states."""
    return text_hash(dumps(model))


def is_integer_model(path: str | os.PathLike) -> bool:
    """Whether a file is meant as one, in whatever order its keys are. `load` names any fault in it."""
    if not os.path.isfile(path):
        return False
    try:
        content = read_limited(path, MAX_FILE_BYTES, "")
    except InputError:
        return False
    # Other kinds of model are not parsed twice. JSON may also be UTF-16.
    if b'"format"' not in content.replace(b"\0", b""):
        return False
    try:
        return _has_our_keys(json.loads(content))
    except (ValueError, RecursionError):
        return b'"jet_definition"' in content and b'"rounding"' in content


def _has_our_keys(document: Any) -> bool:
    return isinstance(document, dict) and {"format", "nodes"} <= document.keys()


def load(path: str | os.PathLike) -> Model:
    return loads(read_limited(path, MAX_FILE_BYTES, "Build a smaller model."), path)


def loads(content: str | bytes, path: object = "The model") -> Model:
    """Read a model and check all of it, since the compiled emulator checks nothing."""
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        cause = "nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"{path}: is not valid JSON ({cause}). Restore it or build it again.") from None
    if not _has_our_keys(document):
        raise InputError(f"{path}: is not an integer model. Give the model.json that `tagforge build` wrote.")
    if type(document["format"]) is int and document["format"] > FORMAT:
        raise InputError(
            f"{path}: has format {document['format']} and this tagforge reads {FORMAT}. Upgrade."
        )
    try:
        check_document(document)
        model = _model(document)
        check_model(model, [node["wire"] for node in document["nodes"]])
    except Invalid as fault:
        raise InputError(f"{path}: {fault}. Restore the file or build it again.") from None
    return model


def _fields(item: Any) -> dict[str, Any]:
    return {field.name: getattr(item, field.name) for field in fields(item)}


def _json(item: Any) -> str:
    # Anything that is not a dataclass is a NumPy scalar.
    return json.dumps(
        item, separators=(",", ":"), default=lambda x: _fields(x) if is_dataclass(x) else x.item()
    )


def _lines(entries: list[str], indent: str) -> str:
    return "[" + ",".join(f"\n{indent} {entry}" for entry in entries) + f"\n{indent}]"


def _node_text(node: dict[str, Any]) -> str:
    for key in node.keys() & {"trees", "weights"}:
        rest = _json({name: value for name, value in node.items() if name != key})
        return f'{rest[:-1]},"{key}":{_lines([_json(entry) for entry in node[key]], "  ")}}}'
    return _json(node)


def _output_text(output: Output) -> str:
    declared = {"type": str(output.type)} if output.type else {}
    return _json({"name": output.name, "wire": output.wire, "frac": output.frac, **declared})


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        raise ValueError("an object repeats a field")
    return entries


def _model(document: dict[str, Any]) -> Model:
    return Model(
        document["name"],
        tuple(Port(port["name"], _record(FixedType, port)) for port in document["inputs"]),
        tuple(_record(_KINDS[node["op"]], node) for node in document["nodes"]),
        tuple(node["part"] for node in document["nodes"]),
        tuple(map(_output, document["outputs"])),
        document["jet_definition"],
    )


def _output(entry: dict[str, Any]) -> Output:
    try:
        declared = FixedType.parse(entry["type"]) if "type" in entry else None
    except InputError:
        raise Invalid(f"output {entry['name']!r} has no valid type") from None
    return Output(entry["name"], entry["wire"], entry["frac"], declared)


def _record(kind: Any, entry: dict[str, Any]) -> Any:
    return kind(*(_value(field.name, entry[field.name]) for field in fields(kind)))


def _value(name: str, value: Any) -> Any:
    if name == "trees":
        return tuple(_record(ops.Tree, tree) for tree in value)
    if name == "weights":
        return tuple(map(tuple, value))
    if name in _ENUMS:
        return _ENUMS[name](value)
    return tuple(value) if isinstance(value, list) else value
