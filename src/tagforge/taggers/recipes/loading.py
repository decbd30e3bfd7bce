"""Recipes from YAML files. Nothing is constructed but text, lists and mappings."""

import re
from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from tagforge.errors import InputError
from tagforge.options import Options
from tagforge.system.files import read_limited
from tagforge.system.options import OptionError, by_key, suggestion, validated
from tagforge.taggers.recipes.recipe import ForestSettings, NetworkSettings, Recipe

FORMAT = 1
MOST_BYTES = 128 * 1024
MOST_DEPTH = 8

_BUILTINS = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.yaml"))}
BUILTIN_NAMES = tuple(_BUILTINS)
_SUFFIXES = (".yaml", ".yml")
_METHODS = {"forest": ("prune", "distil"), "network": ("qat", "distil")}

_MODELS: dict[str, type[Any]] = {"forest": ForestSettings, "network": NetworkSettings}
_KEYS = (
    "format",
    *_MODELS,
    "build",
    *(f.name for f in fields(Recipe) if f.name not in ("model", "build_options")),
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
    except OptionError as error:
        raise InputError(f"{path}: {'.'.join(error.keys) or 'the recipe'} {error.problem}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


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
        raise OptionError(f"is {stated}, and this tagforge reads {FORMAT}. Upgrade tagforge.", "format")
    entries = by_key(document, _KEYS)
    if entries.pop("format", None) != str(FORMAT):
        raise OptionError(f"must state its version. Begin it with `format: {FORMAT}`.")
    kinds = [kind for kind in _MODELS if kind in entries]
    if len(kinds) != 1:
        raise OptionError("must describe one model. Give either a `forest:` or a `network:` section.")
    kind, build = kinds[0], by_key(entries.pop("build", ""), [each.name for each in fields(Options)], "build")
    model, options = validated(_MODELS[kind], entries.pop(kind), kind), validated(Options, build, "build")
    defaults = {"name": default_name, "methods": _METHODS[kind], "model": model}
    recipe = validated(
        Recipe, defaults | entries | {"build_options": {key: getattr(options, key) for key in build}}
    )
    _require_consistent(recipe, kind)
    return recipe


def _require_consistent(recipe: Recipe, kind: str) -> None:
    for key in ("mass", "pt"):
        low, high = getattr(recipe, key)
        if low >= high:
            raise OptionError("is no window. Give its ends in GeV, as [65, 105] or [500, inf].", key)
    for key in ("features", "signal_labels"):
        if twice := [name for name, count in Counter(getattr(recipe, key)).items() if count > 1]:
            raise OptionError(f"names {twice[0]} twice. Remove one.", key)
    if wrong := [method for method in recipe.methods if method not in _METHODS[kind]]:
        fitting = ", ".join(_METHODS[kind])
        raise OptionError(f"has {wrong[0]}, which does not compress a {kind}. Use {fitting}.", "methods")
    is_plain_network = isinstance(recipe.model, NetworkSettings) and not recipe.model.logarithms
    if recipe.decorrelation and (recipe.constituents or not is_plain_network):
        raise OptionError(
            "needs a network on a table's features, without logarithms. Change the model, or leave it out.",
            "decorrelation",
        )
