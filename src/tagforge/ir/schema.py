"""What a model.json may hold, field by field. model.schema.json is this, written as JSON Schema.

It is declared in pydantic's core, as loading the rest of pydantic would double the time of a small `predict`.
"""

from typing import Any

from pydantic_core import SchemaValidator, ValidationError
from pydantic_core import core_schema as cs

from tagforge.ir.fixed import MAX_BITS, MAX_FRAC, Overflow, Rounding

MAX_WIRES = 1 << 20
_MOST_PORTS = 1 << 16


class Invalid(Exception):
    """Says where a model is wrong and how."""


def _integer(least: int, most: int) -> cs.CoreSchema:
    return cs.int_schema(ge=least, le=most, strict=True)


def _list(items: cs.CoreSchema, most: int, least: int = 1) -> cs.CoreSchema:
    return cs.list_schema(items, min_length=least, max_length=most, fail_fast=True)


def _record(*optional: str, **fields: cs.CoreSchema) -> cs.CoreSchema:
    declared = {
        name: cs.typed_dict_field(kind, required=name not in optional) for name, kind in fields.items()
    }
    return cs.typed_dict_schema(declared, extra_behavior="forbid")


_NAME = cs.str_schema(min_length=1, max_length=1024)
_WIRE, _WORD = _integer(0, MAX_WIRES - 1), _integer(-(1 << MAX_BITS), 1 << MAX_BITS)
_FRAC, _BITS = _integer(-MAX_FRAC, MAX_FRAC), _integer(1, MAX_BITS)
_WORDS, _ROW = _list(_WORD, MAX_WIRES), _list(_WORD, _MOST_PORTS)
_CHILDREN = _list(_integer(-1, MAX_WIRES - 1), MAX_WIRES)
_FITTING: dict[str, Any] = {
    "signed": cs.bool_schema(strict=True),
    "rounding": cs.literal_schema([mode.value for mode in Rounding]),
    "overflow": cs.literal_schema([mode.value for mode in Overflow]),
}
_TREE = _record(
    output=_integer(0, _MOST_PORTS - 1),
    feature=_list(_integer(-1, _MOST_PORTS - 1), MAX_WIRES),
    threshold=_WORDS,
    left=_CHILDREN,
    right=_CHILDREN,
    value=_WORDS,
)
# For each operation: its fewest and most operands, and its own fields.
_OPERATIONS: dict[str, tuple[int, int, dict[str, Any]]] = {
    "constant": (0, 0, {"value": _WORD}),
    "add": (2, 2, {}),
    "subtract": (2, 2, {}),
    "multiply": (2, 2, {}),
    "shift": (1, 1, {"amount": _integer(-512, 512)}),
    "requantize": (1, 1, {"drop": _integer(0, 62), "bits": _integer(1, 62), **_FITTING}),
    "compare": (2, 2, {}),
    "select": (3, 3, {}),
    "concatenate": (1, 64, {"widths": _list(_BITS, 64)}),
    "table": (1, 1, {"start": _WORD, "values": _WORDS}),
    "forest": (1, _MOST_PORTS, {"base": _ROW, "trees": _list(_TREE, 100_000, 0)}),
    "dense": (1, _MOST_PORTS, {"biases": _ROW, "weights": _list(_ROW, _MOST_PORTS)}),
}
_NODES = {
    op: _record(op=cs.literal_schema([op]), wire=_WIRE, part=_NAME, operands=_list(_WIRE, most, least), **own)
    for op, (least, most, own) in _OPERATIONS.items()
}
MODEL = _record(
    format=_integer(1, 1),
    name=_NAME,
    jet_definition=cs.dict_schema(cs.str_schema(min_length=0), cs.str_schema(min_length=0)),
    inputs=_list(_record(name=_NAME, bits=_BITS, frac=_FRAC, **_FITTING), _MOST_PORTS),
    nodes=_list(cs.tagged_union_schema(_NODES, "op"), MAX_WIRES, 0),
    outputs=_list(_record("type", name=_NAME, wire=_WIRE, frac=_FRAC, type=_NAME), _MOST_PORTS),
)


def check_document(document: Any) -> None:
    try:
        SchemaValidator(MODEL).validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        steps = (
            f"[{key}]" if isinstance(key, int) else f".{key:.60}" for key in first["loc"] if key not in _NODES
        )
        raise Invalid(f"model{''.join(steps)}: {first['msg']:.200}") from None
