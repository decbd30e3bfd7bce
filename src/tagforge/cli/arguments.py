"""Command-line arguments from declared options."""

import argparse
from collections.abc import Collection
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from tagforge.errors import InputError
from tagforge.system.options import spellings, value_types


def add_options(parser: argparse.ArgumentParser, declared: type, without: Collection[str] = ()) -> None:
    """Values stay text, so that they are checked where those from Python are."""
    for each in fields(declared):
        if each.name not in without:
            text = each.metadata["help"] + _default(each.default)
            settings = {"dest": each.name, "default": None, "help": text.replace("%", "%%"), **_shape(each)}
            parser.add_argument(*spellings(each), **settings)


def given_options(args: argparse.Namespace, declared: type) -> dict[str, Any]:
    values = {each.name: getattr(args, each.name, None) for each in fields(declared)}
    return {name: value for name, value in values.items() if value is not None}


def add_table_choice(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("within each table")
    group.add_argument("--tree", help="of a ROOT file, or the group of an HDF5 file")
    group.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="NAME=BRANCH",
        help="read BRANCH as NAME; may be repeated",
    )
    group.add_argument("--weight", metavar="BRANCH", help="the same as --column weight=BRANCH")


def chosen_table(args: argparse.Namespace, path: Path | None) -> Any:
    pairs = [*args.column, *[f"weight={args.weight}"] * bool(args.weight)]
    if path is None or not (pairs or args.tree):
        return path
    from tagforge.tables import TableFile

    columns = {name.strip(): own.strip() for name, _, own in (pair.rpartition("=") for pair in pairs)}
    if len(columns) < len(pairs) or not all([*columns, *columns.values()]):
        raise InputError(f"--column {' '.join(pairs)}: give NAME=BRANCH, and each name once.")
    return TableFile(path, args.tree, columns)


def _default(value: Any) -> str:
    if value is None or value is False or value == ():
        return ""
    items = value if isinstance(value, tuple) else [value]
    return f" (default: {' '.join(f'{item:g}' if isinstance(item, float) else str(item) for item in items)})"


def _shape(declared: Field) -> dict[str, Any]:
    kind = value_types(declared.type)[0]
    if kind is bool:
        return {"action": "store_true"}
    shape: dict[str, Any] = {}
    if get_origin(kind) is tuple:
        items = get_args(kind)
        kind, shape = items[0], {"action": "append"} if Ellipsis in items else {"nargs": len(items)}
    choices = "{" + ",".join(get_args(kind)) + "}" if get_origin(kind) is Literal else None
    metavar = declared.metadata["metavar"] or choices
    if metavar and metavar.endswith("..."):
        return {"action": "extend", "nargs": "*", "metavar": metavar.removesuffix("...")}
    return shape | {"metavar": tuple(metavar.split()) if "nargs" in shape and metavar else metavar}
