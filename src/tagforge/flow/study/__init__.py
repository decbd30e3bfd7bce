"""Runs the physics studies on float taggers and their cores."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from tagforge.errors import CheckError, InputError
from tagforge.flow.study.output import Document, previous_study, write_study
from tagforge.flow.study.workbench import DEFAULT_SAMPLES, Sources, Workbench
from tagforge.studies.catalogue import STUDIES
from tagforge.studies.settings import Settings

_PLOT_FORMATS = ("png", "svg", "pdf", "none")
_QUICK_RETRAININGS = 3


def study(
    name: str, output: str | os.PathLike | None = None, *, check: bool = True, **options: Any
) -> Document:
    """Write the study's folder, studies/NAME by default, and return the content of its study.json.

    `options` are the command's. `train`, `test`, `taggers` and `cores` each take one or a list, and tables
    and taggers may be in memory. With `check`, a missed target raises CheckError once the folder is written.
    """
    name = study_name(name)
    (document,) = run_studies({name: Path("studies", name) if output is None else Path(output)}, **options)
    if check and document["missed"]:
        raise CheckError(f"{document['folder']}: {'; '.join(document['missed'])}.")
    return document


def study_name(given: str) -> str:
    name = str(given).strip().lower().replace("_", "-")
    if name not in STUDIES:
        raise InputError(f"There is no study {given!r}. Choose from: {', '.join(STUDIES)}.")
    return name


def run_studies(
    folders: dict[str, Path],
    samples: str | os.PathLike | None = None,
    train: Any = None,
    test: Any = None,
    taggers: Any = None,
    cores: Any = None,
    plots: str = _PLOT_FORMATS[0],
    **options: Any,
) -> Iterator[Document]:
    """Studies that run together read each table once."""
    settings = _settings(options)
    if plots not in _PLOT_FORMATS:
        raise InputError(f"--plots is {plots!r}. Choose from: {', '.join(_PLOT_FORMATS)}.")
    named = Path(samples) if samples is not None else None if settings.quick else DEFAULT_SAMPLES
    if named and named.is_file():
        raise InputError(
            f"{named}: is a file, and --samples takes a folder. Give a table with --test or --train."
        )
    builds = [Path(core) for core in _listed(cores)]
    bench = Workbench(Sources(named, _listed(train), _listed(test), _listed(taggers), builds), settings)
    for folder in folders.values():
        previous_study(folder)
    for name, folder in folders.items():
        module, description = STUDIES[name]
        bench.begin_study()
        findings = getattr(import_module(f"tagforge.studies.{module}"), name.replace("-", "_"))(bench)
        if settings.quick and not builds:
            # A tagger that is cut short is not the one that the target is about.
            findings = replace(findings, missed=())
        quick = (
            ["Quick size: it shows that the study runs. Do not quote its figures."] if settings.quick else []
        )
        notes = list(dict.fromkeys([*findings.notes, *bench.notes, *quick]))
        about = {"study": name, "description": description, "settings": asdict(settings)}
        about |= {"used": dict(bench.used), "notes": notes}
        yield write_study(Path(os.path.realpath(folder)), findings, about, plots) | {"folder": str(folder)}


def _settings(options: dict[str, Any]) -> Settings:
    known = [field.name for field in fields(Settings)]
    if unknown := [name for name in options if name not in known]:
        others = ("samples", "train", "test", "taggers", "cores", "plots")
        raise InputError(f"study has no option {unknown[0]!r}. Choose from: {', '.join((*others, *known))}.")
    given = {name: value for name, value in options.items() if value is not None}
    if given.get("quick"):
        given.setdefault("retrainings", _QUICK_RETRAININGS)
    return Settings(**given)


def _listed(given: Any) -> Sequence[Any]:
    return () if given is None else given if isinstance(given, list | tuple) else [given]
