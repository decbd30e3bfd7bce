"""Runs the physics studies on float taggers and their cores."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from tagforge.errors import CheckError, InputError
from tagforge.studies.analysis import DEFAULT_SAMPLES, Analysis, Sources
from tagforge.studies.catalogue import STUDIES
from tagforge.studies.options import StudyOptions
from tagforge.studies.output.folder import Document, previous_study, write_study
from tagforge.system.options import from_keywords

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
    **options: Any,
) -> Iterator[Document]:
    """Studies that run together read each table once."""
    if options.get("quick") and options.get("retrainings") is None:
        options["retrainings"] = _QUICK_RETRAININGS
    settings = from_keywords(StudyOptions, options)
    named = Path(samples) if samples is not None else None if settings.quick else DEFAULT_SAMPLES
    if named and named.is_file():
        raise InputError(
            f"{named}: is a file, and --samples takes a folder. Give a table with --test or --train."
        )
    builds = [Path(core) for core in _listed(cores)]
    analysis = Analysis(Sources(named, _listed(train), _listed(test), _listed(taggers), builds), settings)
    for folder in folders.values():
        previous_study(folder)
    for name, folder in folders.items():
        module, description = STUDIES[name]
        analysis.begin_study()
        findings = getattr(import_module(f"tagforge.studies.{module}"), name.replace("-", "_"))(analysis)
        if settings.quick and not builds:
            # A tagger that is cut short is not the one that the target is about.
            findings = replace(findings, missed=())
        quick = (
            ["Quick size: it shows that the study runs. Do not quote its figures."] if settings.quick else []
        )
        notes = list(dict.fromkeys([*findings.notes, *analysis.notes, *quick]))
        about = {"study": name, "description": description, "settings": asdict(settings)}
        about |= {"used": dict(analysis.used), "notes": notes}
        yield write_study(Path(os.path.realpath(folder)), findings, about, settings.plots) | {
            "folder": str(folder)
        }


def _listed(given: Any) -> Sequence[Any]:
    return () if given is None else given if isinstance(given, list | tuple) else [given]
