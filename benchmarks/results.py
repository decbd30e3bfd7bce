"""The files of results. `speed/csim` is benchmarks/speed/results/csim.json, which maps names to entries."""

import json
import os
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path

import tagforge
from benchmarks.folders import BENCHMARKS

_WIDEST_ROW = 400


def _path(name):
    subject, stem = name.split("/")
    return BENCHMARKS / subject / "results" / f"{stem}.json"


def stored(name):
    return json.loads(_path(name).read_text(encoding="utf-8")) if _path(name).exists() else {}


def store(name, entry, figures, origin):
    """Replaces one entry. `origin` says which tool or clock gave the figures."""
    load_average = round(os.getloadavg()[0], 1)
    measured = {"origin": origin, "tagforge": version("tagforge"), "commit": _commit(), "load": load_average}
    save_json(_path(name), stored(name) | {entry: figures | {"measured": measured}})


@cache
def _commit():
    """The last one that changed the source being measured, with `+` if that has been edited since."""

    def git(*words):
        source = Path(tagforge.__file__).parent
        return subprocess.run(["git", *words, "--", "."], cwd=source, capture_output=True, text=True).stdout

    commit = git("log", "-1", "--format=%h").strip() or "unknown"
    return commit + "+" * bool(git("status", "--porcelain"))


def save_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".part").write_text(_text(content) + "\n", encoding="utf-8")
    os.replace(path.with_suffix(".part"), path)


def _text(value, margin=""):
    """JSON with a row of figures to a line, so that a change shows as the rows that it touches."""
    line = json.dumps(value, ensure_ascii=False)
    is_dict = isinstance(value, dict)
    members = value.values() if is_dict else value if isinstance(value, list | tuple) else ()
    is_nested = any(isinstance(member, dict | list | tuple) for member in members)
    if not is_nested or (margin and len(line) <= _WIDEST_ROW):
        return line
    heads = (
        [f"{json.dumps(str(key), ensure_ascii=False)}: " for key in value] if is_dict else [""] * len(value)
    )
    rows = (
        f"{margin} {head}{_text(member, margin + ' ')}" for head, member in zip(heads, members, strict=True)
    )
    return f"{line[0]}\n" + ",\n".join(rows) + f"\n{margin}{line[-1]}"
