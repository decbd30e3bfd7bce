"""The main job: train or import, compress, convert, verify, report."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from tagforge.circuits.slots import Slots
from tagforge.errors import InputError
from tagforge.frontends.foreign import refuse_folder
from tagforge.ir import storage
from tagforge.ir.model import Model
from tagforge.options import Options
from tagforge.reports.build_folder import current_build, publish_build
from tagforge.reports.folder import staging
from tagforge.reports.report import Document, Provenance, load_report
from tagforge.system.cache import digest
from tagforge.system.files import file_hash
from tagforge.system.model_files import companions
from tagforge.tables import table_hash
from tagforge.taggers.recipes import BUILTIN_NAMES, Recipe, is_recipe, load_recipe

DEFAULT_TAGGER = "xgent"
SAMPLE = Path(__file__).parents[2] / "data" / "sample.parquet"
LEVEL1_SAMPLE = SAMPLE.with_name("level1_sample.parquet")


def build(
    tagger: Any = None,
    data: Any = None,
    output: str | os.PathLike | None = None,
    *,
    test_data: Any = None,
    rate_data: Any = None,
    check: bool = True,
    **options: Any,
) -> Document:
    """Write a verified build folder, and return its report, whose `folder` says where it is.

    `tagger` is a model file, a model in memory, a recipe, a built-in name or an earlier build. The tables
    are files or in memory. `options` are the command's, as in `max_luts=600`; repeated ones are the lists
    `input_types` and `methods`. With `check`, a failed check raises CheckError once the folder is written.
    """
    tagger = DEFAULT_TAGGER if tagger is None else tagger
    source = resolve(tagger)
    chosen = options_for(source, options)
    data = _bundled_sample(source) if isinstance(source, Recipe) and data is None else data
    shown = Path("build", re.sub(r"[^\w-]+", "_", str(chosen.name))[:100]) if output is None else Path(output)
    folder = Path(os.path.realpath(shown))
    if output is None and isinstance(source, Model) and _lies_in(tagger, folder):
        raise InputError(
            f"{shown}: is the build to start from, and would lose its float tagger and its test figures. "
            "Choose another folder with -o, or another --name."
        )
    given = {"tagger": tagger, "data": data, "test_data": test_data, "rate_data": rate_data}
    if isinstance(source, Path):
        given |= {f"weights{k or ''}": path for k, path in enumerate(companions(source, chosen.weights))}
    if chosen.features_of is not None:
        given["features_of"] = chosen.features_of
    made_from = {role: _provenance(given[role], role) for role in given if given[role] is not None}
    if isinstance(source, Model) and isinstance(tagger, str | os.PathLike) and os.path.isdir(tagger):
        _require_unseen(Path(tagger), made_from, chosen)
    loaded = source if isinstance(source, Recipe | Model) else None
    is_hashed = all(
        made_from[role].sha256 or (loaded and role == "tagger") or role == "features_of" for role in made_from
    )
    key = digest(repr(made_from), loaded, replace(chosen, require=())) if is_hashed else None

    if (report := current_build(folder, key)) is None:
        # Imported late, so that a build with nothing to do is quick.
        from tagforge.flow.build.rows import Tables
        from tagforge.flow.build.steps import build_into

        with staging(folder) as staged:
            report = build_into(staged, source, Tables(data, test_data, rate_data), chosen)
            if (data is SAMPLE or data is LEVEL1_SAMPLE) and isinstance(source, Recipe) and source.sample:
                report.notes.append(f"The tagger learnt from the bundled sample. {source.remedy}")
            report.made_from, report.build_key = made_from, key
            publish_build(staged, folder, report)
    if check:
        report.require_passed(shown, chosen.require)
    return report.to_json() | {"folder": str(shown)}


def resolve(tagger: Any) -> Any:
    """A recipe, an integer model, or else whatever the importers are to read."""
    if not isinstance(tagger, str | os.PathLike):
        return tagger
    path = Path(tagger)
    if path.name == "hls4ml_config.yml" and path.is_file():
        refuse_folder(path.parent)
    if is_recipe(os.fspath(tagger)):
        return load_recipe(path)
    if not os.path.exists(path):
        raise InputError(
            f"{path}: does not exist. Give a model file, a recipe or one of {', '.join(BUILTIN_NAMES)}."
        )
    if os.path.isfile(path / "model.json") and os.path.isfile(path / "report.json"):
        return storage.load(path / "model.json")
    return storage.load(path) if storage.is_integer_model(path) else path


def _bundled_sample(recipe: Recipe) -> Path:
    if recipe.constituents and recipe.constituents.slots == Slots(32, are_puppi=True):
        return LEVEL1_SAMPLE
    if recipe.constituents:
        raise InputError(
            f"Recipe {recipe.name} learns from other slots than the bundled sample has. "
            "Give a jet table with --data; `tagforge simulate level1` makes one."
        )
    if recipe.dedicated:
        raise InputError(
            f"Recipe {recipe.name} learns one process, and the bundled sample has only generic signals. "
            f"Give a feature table with --data. {recipe.remedy}".strip()
        )
    return SAMPLE


def _require_unseen(earlier: Path, made_from: dict[str, Provenance], options: Options) -> None:
    """An integer model cannot tell the rows that trained it from the others."""
    roles = ["data"] * bool(options.cuts)
    roles += ["rate_data" if "rate_data" in made_from else "data"] * (options.rate_khz is not None)
    hashes = {made_from[role].sha256 for role in roles if role in made_from} - {None}
    if not hashes:
        return
    report = load_report(earlier)
    tagger, data = (report.made_from.get(role) for role in ("tagger", "data"))
    if (
        tagger
        and data
        and data.sha256 in hashes
        and (is_recipe(tagger.name) or report.options.get("retrain"))
    ):
        raise InputError(
            f"{earlier}: was trained on {data.name}, so a threshold set there would pass too much. "
            f"Give a table that it has not seen, or build from {tagger.name} again."
        )


def _lies_in(tagger: Any, folder: Path) -> bool:
    return isinstance(tagger, str | os.PathLike) and Path(os.path.realpath(tagger)).is_relative_to(folder)


def options_for(source: Any, given: dict[str, Any]) -> Options:
    """Those given, over the recipe's, over the defaults."""
    given = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in given.items()
    }
    options = Options.of(given, source.build_options if isinstance(source, Recipe) else None)
    if isinstance(source, Recipe) and options.retrain:
        raise InputError(f"Recipe {source.name} trains on the labels anyway. Leave out --retrain.")
    # A limit from outside the recipe opens the field to other methods.
    is_open = given.get("max_luts") is not None and "max_luts" not in getattr(source, "build_options", {})
    if isinstance(source, Recipe) and not (options.as_is or options.methods or is_open):
        options = replace(options, methods=source.methods)
    if options.name is not None:
        return options
    if isinstance(source, Recipe | Model):
        return replace(options, name=source.name)
    return replace(options, name=source.stem if isinstance(source, Path) else "tagger")


def _provenance(given: Any, role: str) -> Provenance:
    if not isinstance(given, str | os.PathLike):
        return Provenance(name="in memory", sha256=None)
    name = "the bundled sample" if given is SAMPLE or given is LEVEL1_SAMPLE else Path(given).name
    hash_of = table_hash if role.endswith("data") else file_hash
    return Provenance(name=name, sha256=hash_of(Path(given)) if os.path.isfile(given) else None)
