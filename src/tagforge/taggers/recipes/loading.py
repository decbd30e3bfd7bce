"""Recipes from YAML files. Nothing is constructed but text, lists and mappings."""

import re
from pathlib import Path
from typing import Any

import yaml

from tagforge.errors import InputError
from tagforge.system.files import read_limited
from tagforge.taggers.recipes.recipe import (
    MOST_CLASSES,
    MOST_FEATURES,
    ConstituentSettings,
    DecorrelationSettings,
    ForestSettings,
    NetworkSettings,
    Recipe,
    settings_reader,
)
from tagforge.taggers.recipes.values import (
    BadValueError,
    choice,
    flag,
    number,
    section,
    several,
    suggestion,
    text,
    whole,
    window,
)
from tagforge.taggers.selection import BALANCES

FORMAT = 1
MOST_BYTES = 128 * 1024
MOST_DEPTH = 8

_BUILTINS = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.yaml"))}
BUILTIN_NAMES = tuple(_BUILTINS)
_SUFFIXES = (".yaml", ".yml")
_METHODS = {"forest": ("prune", "distil"), "network": ("qat", "distil")}

_read_recipe = section(
    {
        "format": text,
        "name": text,
        "description": text,
        "features": several(text, MOST_FEATURES),
        "signal_labels": several(whole(-(2**31), 2**31), MOST_CLASSES),
        "multiclass": flag,
        "balance_classes": flag,
        "attempts": whole(1, 100),
        "mass": window,
        "pt": window,
        "balance": choice(*BALANCES),
        "sample": text,
        "dedicated": flag,
        "decorrelation": settings_reader(DecorrelationSettings),
        "constituents": settings_reader(ConstituentSettings),
        "forest": settings_reader(ForestSettings),
        "network": settings_reader(NetworkSettings),
        "methods": several(choice("prune", "qat", "distil"), 3),
        "build": section(
            {
                "budget_ns": number(0, 1e6, low_allowed=False),
                "clock_mhz": number(0, 1e4, low_allowed=False),
                "part": text,
                "max_luts": whole(1, 10**8),
                "max_auc_loss": number(0, 0.5),
                "input_types": several(text, MOST_FEATURES),
                "as_is": flag,
                "hls": choice("library", "flat"),
                "trigger_efficiency": number(0, 1, low_allowed=False),
                "flat_efficiency": number(0, 1, low_allowed=False),
                "p_min": number(0, 0.999),
                "seed": whole(0, 2**32 - 1),
            }
        ),
    }
)


def _builtin(name_or_path: str | Path) -> Path | None:
    return next((path for name, path in _BUILTINS.items() if name.lower() == str(name_or_path).lower()), None)


def is_recipe(name_or_path: str | Path) -> bool:
    """Whether this is a built-in name, or is named as a YAML file."""
    return _builtin(name_or_path) is not None or Path(name_or_path).suffix.lower() in _SUFFIXES


def load_recipe(name_or_path: str | Path) -> Recipe:
    path = _builtin(name_or_path) or Path(name_or_path)
    if not is_recipe(name_or_path):
        raise InputError(
            f"{name_or_path}: is neither a .yaml file nor a built-in recipe. "
            + suggestion(str(name_or_path), BUILTIN_NAMES)
        )
    document = _parse(path)
    try:
        return _recipe(document, path.stem)
    except BadValueError as error:
        raise InputError(f"{path}: {'.'.join(error.keys) or 'the recipe'} {error}") from None


def _parse(path: Path) -> Any:
    source = read_limited(path, MOST_BYTES, "Check that it is a recipe.")
    try:
        _check_shape(source)
        return _plain(yaml.compose(source, yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        cause = " ".join(filter(None, (error.context, error.problem)))
        remedy = "Indent with spaces." if "'\\t'" in cause else "Correct the YAML there."
        raise InputError(f"{path}: {line}{cause}. {remedy}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: is not UTF-8 text. Save the recipe as UTF-8.") from error


def _check_shape(source: bytes) -> None:
    depth = 0
    for event in yaml.parse(source, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MOST_DEPTH:
            raise _refusal(f"a recipe nests at most {MOST_DEPTH} levels deep", event.start_mark)
        if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None):
            raise _refusal("a recipe takes plain values, not aliases (*) or tags (!)", event.start_mark)


def _refusal(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _plain(node: yaml.Node | None) -> Any:
    """Scalars stay text, so that each key decides what `1e-3`, `010` or `no` means."""
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item) for item in node.value]
    if not isinstance(node, yaml.MappingNode):
        return "" if node is None else node.value.strip()
    mapping = {}
    for key_node, value_node in node.value:
        key = _plain(key_node)
        if not isinstance(key, str):
            raise _refusal("a key must be a single word", key_node.start_mark)
        if key in mapping:
            raise _refusal(f"{key[:60]} is given twice", key_node.start_mark)
        mapping[key] = _plain(value_node)
    return mapping


def _recipe(document: Any, default_name: str) -> Recipe:
    # The version comes first: a newer recipe's unknown keys are not typing errors.
    stated = document.get("format") if isinstance(document, dict) else None
    if isinstance(stated, str) and re.fullmatch(r"\d{1,9}", stated) and int(stated) > FORMAT:
        raise BadValueError(f"is {stated}, and this tagforge reads {FORMAT}. Upgrade tagforge.", "format")
    entries = _read_recipe(document)
    if entries.pop("format", None) != str(FORMAT):
        raise BadValueError(f"must state its version. Begin it with `format: {FORMAT}`.")
    kinds = [kind for kind in _METHODS if kind in entries]
    if len(kinds) != 1:
        raise BadValueError("must describe one model. Give either a `forest:` or a `network:` section.")
    kind = kinds[0]
    if "decorrelation" in entries and (
        kind != "network" or entries[kind].logarithms or "constituents" in entries
    ):
        raise BadValueError(
            "needs a network on a table's features, without logarithms. Change the model, or leave it out.",
            "decorrelation",
        )
    entries.setdefault("name", default_name)
    for method in entries.setdefault("methods", _METHODS[kind]):
        if method not in _METHODS[kind]:
            fitting = ", ".join(_METHODS[kind])
            raise BadValueError(f"has {method}, which does not compress a {kind}. Use {fitting}.", "methods")
    return Recipe(model=entries.pop(kind), build_options=entries.pop("build", {}), **entries)
