"""The main job: train or import, compress, convert, verify, report."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from tagforge.errors import InputError
from tagforge.ir import storage
from tagforge.ir.model import Model
from tagforge.options import Options
from tagforge.reports.build_folder import current_build, publish_build
from tagforge.reports.folder import staging
from tagforge.reports.report import Document, Provenance
from tagforge.system.cache import digest
from tagforge.system.files import file_hash
from tagforge.taggers.recipes import BUILTIN_NAMES, Recipe, is_recipe, load_recipe

DEFAULT_TAGGER = "xgent"
SAMPLE = Path(__file__).parents[2] / "data" / "sample.parquet"
_INTEGER_MODEL = re.compile(rb'\s*\{\s*"format"\s*:')


def build(
    tagger: Any = None,
    data: Any = None,
    output: str | os.PathLike | None = None,
    *,
    test_data: Any = None,
    check: bool = True,
    **options: Any,
) -> Document:
    """Write a verified build folder, and return its report, whose `folder` says where it is.

    `tagger` is a model file, a model in memory, a recipe, a built-in name or an earlier build. The tables
    are files or in memory. `options` are the command's, as in `max_luts=600`; repeated ones are the lists
    `input_types` and `methods`. With `check`, a failed check raises CheckError once the folder is written.
    """
    tagger = DEFAULT_TAGGER if tagger is None else tagger
    source = _resolve(tagger)
    chosen = _options(source, options)
    if isinstance(source, Recipe) and data is None:
        if source.constituents:
            raise InputError(
                f"Recipe {source.name} learns from constituents, which the bundled sample lacks. "
                "Give a jet table with --data; `tagforge simulate xgent` makes one."
            )
        if source.dedicated:
            raise InputError(
                f"Recipe {source.name} learns one process, and the bundled sample has only generic signals. "
                f"Give a feature table with --data. {source.remedy}".strip()
            )
        data = SAMPLE
    shown = Path("build", re.sub(r"[^\w-]+", "_", str(chosen.name))[:100]) if output is None else Path(output)
    folder = Path(os.path.realpath(shown))
    if output is None and isinstance(source, Model) and _lies_in(tagger, folder):
        raise InputError(
            f"{shown}: is the build to start from, and would lose its float tagger and its test figures. "
            "Choose another folder with -o, or another --name."
        )
    given = {"tagger": tagger, "data": data, "test_data": test_data}
    made_from = {role: _provenance(given[role]) for role in given if given[role] is not None}
    loaded = source if isinstance(source, Recipe | Model) else None
    is_hashed = all(made_from[role].sha256 or (loaded and role == "tagger") for role in made_from)
    key = digest(repr(made_from), loaded, replace(chosen, require=())) if is_hashed else None

    if (report := current_build(folder, key)) is None:
        # Imported late, so that a build with nothing to do is quick.
        from tagforge.flow.build.assemble import assemble
        from tagforge.flow.build.problem import make_problem

        with staging(folder) as stage:
            report = assemble(stage, make_problem(source, data, test_data, chosen), chosen)
            if data is SAMPLE and isinstance(source, Recipe) and source.sample:
                report.notes.append(f"The tagger learnt from the bundled sample. {source.remedy}")
            report.made_from, report.build_key = made_from, key
            publish_build(stage, folder, report)
    if check:
        report.require_passed(shown, chosen.require)
    return report.to_json() | {"folder": str(shown)}


def _resolve(tagger: Any) -> Any:
    """A recipe, an integer model, or else whatever the importers are to read."""
    if not isinstance(tagger, str | os.PathLike):
        return tagger
    path = Path(tagger)
    if is_recipe(os.fspath(tagger)):
        return load_recipe(path)
    if not os.path.exists(path):
        raise InputError(
            f"{path}: does not exist. Give a model file, a recipe or one of {', '.join(BUILTIN_NAMES)}."
        )
    if os.path.isfile(path / "model.json") and os.path.isfile(path / "report.json"):
        return storage.load(path / "model.json")
    if path.is_file() and os.access(path, os.R_OK):
        with path.open("rb") as file:
            if _INTEGER_MODEL.match(file.read(64)):
                return storage.load(path)
    return path


def _lies_in(tagger: Any, folder: Path) -> bool:
    return isinstance(tagger, str | os.PathLike) and Path(os.path.realpath(tagger)).is_relative_to(folder)


def _options(source: Any, given: dict[str, Any]) -> Options:
    """Those given, over the recipe's, over the defaults."""
    options = Options.of(given, source.build_options if isinstance(source, Recipe) else None)
    if isinstance(source, Recipe) and "max_luts" in source.build_options and not options.as_is:
        # Only a limit from outside the recipe opens the field to other methods.
        options = replace(options, methods=options.methods or source.methods)
    if options.name is not None:
        return options
    if isinstance(source, Recipe | Model):
        return replace(options, name=source.name)
    return replace(options, name=source.stem if isinstance(source, Path) else "tagger")


def _provenance(given: Any) -> Provenance:
    if not isinstance(given, str | os.PathLike):
        return Provenance(name="in memory", sha256=None)
    name = "the bundled sample" if given is SAMPLE else Path(given).name
    return Provenance(name=name, sha256=file_hash(Path(given)) if os.path.isfile(given) else None)
