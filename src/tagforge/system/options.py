"""Options are declared once, as the fields of a dataclass, for the command line, Python and recipes."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import Field, field, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from tagforge.errors import InputError, flag_of

_T = TypeVar("_T")


class OptionError(InputError):
    """`keys` lead to the value at fault, and `problem` is the rest of a sentence about it."""

    def __init__(self, problem: str, *keys: str, subject: str | None = None) -> None:
        super().__init__(f"{subject or '.'.join(keys)} {problem}")
        self.problem, self.keys = problem, keys


def option(
    default: Any, help: str = "", metavar: str | None = None, *, flag: str | None = None, **limits: Any
) -> Any:
    """`limits` are pydantic's, such as `gt` and `max_length`. `flag` is given where it is not the name."""
    return field(default=default, metadata={"help": help, "metavar": metavar, "flag": flag, **limits})


def spellings(declared: Field) -> list[str]:
    """An option's flag, after its short form if it has one."""
    return (declared.metadata.get("flag") or flag_of(declared.name)).split()


def flags(declared: type) -> dict[str, str]:
    return {each.name: spellings(each)[-1] for each in fields(declared)}


def from_keywords(declared: type[_T], given: Mapping[str, Any]) -> _T:
    """A value of None is one that was not given."""
    try:
        return validated(declared, {name: value for name, value in given.items() if value is not None})
    except OptionError as error:
        raise OptionError(error.problem, *error.keys, subject=flags(declared).get(error.keys[0])) from None


def validated(declared: type[_T], given: Any, *section: str) -> _T:
    """Values may be text, keys and choices in any letter case, and one value stands for a list of one."""
    # Imported late, so that a command without options does not wait for it.
    from pydantic import ValidationError

    try:
        return _adapter(declared).validate_python(_as_declared(declared, given, section))  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        keys = [*section, *(key for key in first["loc"] if isinstance(key, str) and key != "bool")]
        if first["type"] == "missing":
            raise OptionError("lacks a value. Give a list, as [a, b].", *keys) from None
        advice = first["msg"].replace("Input", "It").replace("Tuple", "It").replace(" after validation", "")
        raise OptionError(f"is {_shown(first['input'])}. {advice}.", *keys) from None


def by_key(given: Any, known: Collection[str], *section: str) -> dict[str, Any]:
    """The entries of a section under their declared keys, which may be typed with `-` for `_`."""
    if not isinstance(given, Mapping) and given != "":
        raise OptionError(f"is {_shown(given)}. Give lines of the form `key: value`.", *section)
    entries = {}
    for typed, value in dict(given).items():
        key = typed.lower().replace("-", "_")
        if key not in known:
            raise OptionError(f"is not a known option. {suggestion(key, known)}", *section, typed[:60])
        if key in entries:
            raise OptionError("is given twice. Remove one.", *section, key)
        entries[key] = value
    return entries


def suggestion(word: str, known: Iterable[str]) -> str:
    spelled = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word[:60].lower(), spelled, n=1)
    guess = f"Did you mean {spelled[close[0]]}? " if close else ""
    return f"{guess}Choose from: {', '.join(spelled.values())}."


def value_types(hint: Any) -> list[Any]:
    """The types that a field may have, without None and without their limits."""
    if get_origin(hint) is Annotated:
        return value_types(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return [kind for member in get_args(hint) for kind in value_types(member)]
    return [] if hint is type(None) else [hint]


@cache
def _adapter(declared: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(declared)


def _shown(value: Any) -> str:
    return "empty" if isinstance(value, str) and not value else f"{value!r:.60}"


def _as_declared(hint: Any, value: Any, keys: tuple[str, ...]) -> Any:
    kind, *others = value_types(hint)
    if others or value is None:
        return value
    if is_dataclass(kind):
        hints = {each.name: each.type for each in fields(kind)}
        entries = by_key(value, hints, *keys).items()
        return {key: _as_declared(hints[key], entry, (*keys, key)) for key, entry in entries}
    if get_origin(kind) is Literal:
        choices = {str(choice).lower(): choice for choice in get_args(kind)}
        if str(value).lower() not in choices:
            raise OptionError(f"is {_shown(value)}. {suggestion(str(value), choices)}", *keys)
        return choices[str(value).lower()]
    if get_origin(kind) is tuple:
        is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
        return [_as_declared(get_args(kind)[0], item, keys) for item in (value if is_list else [value])]
    if kind is float and str(value).lower().lstrip("+-") == "nan":
        raise OptionError(f"is {_shown(value)}. It should be a number.", *keys)
    return value
