"""The one exception family. Each message names the file, the cause and the remedy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# A whole command stays as it is typed. Otherwise a flag, with the number or the quoted text that follows it.
_FLAG = re.compile(
    r"`[^`]*`|^ *tagforge .*"
    r"|(?<![^\s(])(?:--(?P<name>[a-z][a-z-]*)|-o\b)(?: (?P<value>\d[\d.]*\b(?![. ]\d)|'[^']*'))?",
    re.MULTILINE,
)
_LISTS = ("input-type", "output-type", "method", "core", "tagger", "allow-change")


class TagforgeError(Exception):
    """An expected failure, which the command line prints without a traceback."""

    exit_status = 2


class InputError(TagforgeError):
    """A file or an option cannot be used."""


class ToolError(TagforgeError):
    """A program or an optional library is missing, crashed or ran out of time."""


class CheckError(TagforgeError):
    """A check failed or a budget cannot be met."""

    exit_status = 1


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Begin each refusal with the file or the part that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


def flag_of(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


@contextmanager
def with_keywords() -> Iterator[None]:
    """Messages name options as the command line does. A Python caller gets the keywords instead."""

    def keyword(found: re.Match[str]) -> str:
        if not found[0].startswith("-"):
            return found[0]
        name = found["name"] or "output"
        return (
            name.replace("-", "_") + "s" * (name in _LISTS) + (f"={found['value']}" if found["value"] else "")
        )

    try:
        yield
    except TagforgeError as error:
        error.args = (_FLAG.sub(keyword, str(error)),)
        raise
