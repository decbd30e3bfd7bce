"""Gives the studies their jets and taggers."""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import JET_FEATURES, Dataset
from tagforge.errors import InputError, naming
from tagforge.flow.build import DEFAULT_TAGGER
from tagforge.flow.build.unseen import HELD_OUT
from tagforge.frontends import load_tagger
from tagforge.studies.catalogue import how_to_make
from tagforge.studies.estimates import uniform_by_event
from tagforge.studies.jets import JetSet, balanced
from tagforge.studies.options import StudyOptions
from tagforge.studies.sample import Sample
from tagforge.studies.scorers import Outputs, Scorer, Scoring, outputs_of
from tagforge.studies.training import QUICK_ROWS, Training, shortened
from tagforge.system.progress import progress
from tagforge.tables import read_table, require_same_jets
from tagforge.tables.reading import column_names, read_columns
from tagforge.taggers.recipes import Recipe, is_recipe, load_recipe
from tagforge.taggers.selection import with_columns

BUNDLED = Path(__file__).parents[1] / "data" / "study_sample.parquet"
DEFAULT_SAMPLES = Path("samples")
_FIRST_SPLIT_STREAM = 512
_DRAW = "draw of the event"


@dataclass(frozen=True)
class Sources:
    """`samples` is the folder of the named samples, or None for the bundled ones."""

    samples: Path | None
    train: Sequence[Any] = ()
    test: Sequence[Any] = ()
    taggers: Sequence[Any] = ()
    cores: Sequence[Path] = ()


@dataclass(frozen=True)
class TimedTraining:
    """`scorer` is the tagger as the library that trained it evaluates it."""

    cpu_seconds: float
    jets: int
    attempts: int
    scorer: Scorer


class Analysis:
    """The jets and taggers that studies share. `used` and `notes` record what the current study has read."""

    def __init__(self, sources: Sources, options: StudyOptions) -> None:
        self.sources, self.options = sources, options
        self.used: dict[str, dict[str, Any]] = {}
        self.notes: list[str] = []
        self._samples: list[Sample] = []
        self._numbers: dict[object, int] = {}
        self._jets: dict[tuple[int, str], JetSet] = {}
        self._scoring = Scoring(self._samples, self.notes.append)
        self._roles: dict[int, str] = {}

    @property
    def is_bundled(self) -> bool:
        return self.sources.samples is None

    def begin_study(self) -> None:
        for record in (self.used, self.notes, self._roles):
            record.clear()

    def test_jets(self, *samples: str, grooming: str = "none") -> JetSet:
        return self._in_role("test", self._own(self.sources.test) or self._named(samples), grooming)

    def training_jets(self, *samples: str, grooming: str = "none") -> JetSet:
        return self._in_role("train", self._own(self.sources.train) or self._named(samples), grooming)

    def sample(self, name: str) -> JetSet:
        """The jets of a sample for which no table of the user's stands in."""
        return self._pooled(self._named([name]), "none")

    def table_of(self, jets: JetSet) -> Sample:
        """The table of the first of these jets."""
        return self._samples[jets.table[0]]

    def features(self, jets: JetSet, names: Sequence[str], grooming: str = "none") -> NDArray[np.floating]:
        return self._scoring.gathered(jets, lambda sample: sample.inputs(names, grooming), len(names))

    def can_groom(self, jets: JetSet, grooming: str) -> bool:
        """Otherwise the tables' own mass and pT stand in for the groomed ones."""
        return all(self._samples[number].has_grooming(grooming) for number in np.unique(jets.table))

    def train(self, name: str, recipe: Recipe, jets: JetSet, grooming: str = "none") -> list[Scorer]:
        if name in self._given_names():
            name = f"{name} (trained here)"
        return self._trained(name, self._training(name, recipe, jets, grooming), self.options.compress)

    def given(self, with_cores: bool = False) -> list[Scorer]:
        """The user's own taggers and cores."""
        names = self._given_names()
        with_cores |= self.options.compress
        scorers = []
        for name, source in zip(names, self.sources.taggers, strict=False):
            scorers += self._given_tagger(name, source, with_cores)
        for name, folder in zip(names[len(self.sources.taggers) :], self.sources.cores, strict=True):
            scorers += self._scoring.of_build(name, folder)
        return scorers

    def subjects(self, with_cores: bool = False) -> list[Scorer]:
        """The user's own taggers and cores, or else the default tagger."""
        with_cores |= self.options.compress
        return self.given(with_cores) or self._given_tagger(DEFAULT_TAGGER, DEFAULT_TAGGER, with_cores)

    def retrained(
        self,
        recipe: Recipe,
        jets: JetSet,
        grooming: str,
        test: JetSet,
        measure: Callable[[NDArray], Any],
        key: str,
    ) -> NDArray[np.float64]:
        """`measure` of the margins on `test`, for each forest of a resampled set. `key` names it."""
        training = self._training(recipe.name, recipe, jets, grooming)
        values = self.features(test, training.rows.features, grooming)
        numbers = progress(f"Retraining {recipe.name}", range(self.options.retrainings))
        key = f"{key} {hash(tuple(test.weight))} {hash(tuple(test.label.tolist()))}"
        return np.array([training.resampled(number, values, measure, key) for number in numbers])

    def timed_training(self, name: str, recipe: Recipe, jets: JetSet, grooming: str) -> TimedTraining:
        """A cached training keeps the time that it first took."""
        training = self._training(name, recipe, jets, grooming)
        with naming(f"Training {name}"):
            seconds, (library, margins_of) = training.fitted()[1], training.in_library()

        def outputs(jets: JetSet) -> Outputs:
            return outputs_of(margins_of(self.features(jets, training.rows.features, grooming)))

        scorer = Scorer(f"{name} in {library}", outputs)
        return TimedTraining(seconds, len(training.rows), training.recipe.attempts, scorer)

    def _given_names(self) -> list[str]:
        folders = (folder.resolve().name for folder in self.sources.cores)
        return _distinct([*map(_name_of, self.sources.taggers), *folders])

    def _given_tagger(self, name: str, source: Any, with_core: bool) -> list[Scorer]:
        if isinstance(source, str | os.PathLike) and is_recipe(os.fspath(source)):
            source = load_recipe(Path(source))
        if not isinstance(source, Recipe):
            if with_core:
                raise InputError(
                    f"{name}: a model file has no core here. Build it and give that folder with --core."
                )
            return [self._scoring.of_float(name, load_tagger(source))]
        if source.constituents:
            raise InputError(f"Recipe {name} takes constituents. Build it and give that folder with --core.")
        jets = self.training_jets("xgent")
        if source.balance == "none" and not source.decorrelation:
            jets = balanced(jets)
        return self._trained(name, self._training(name, source, jets, "none"), with_core)

    def _trained(self, name: str, training: Training, with_core: bool) -> list[Scorer]:
        with naming(f"Training {name}"):
            tagger = training.fitted()[0]
        cores = [self._scoring.of_core(name, training.core_of(tagger))] if with_core else []
        return [self._scoring.of_float(name, tagger), *cores]

    def _training(self, name: str, recipe: Recipe, jets: JetSet, grooming: str) -> Training:
        if not (len(jets.qcd) and len(jets.signal)):
            raise InputError(
                f"Training {name} needs QCD and signal in its window, and the training tables have "
                f"{len(jets.qcd):,} and {len(jets.signal):,} such jets. "
                f"Give more, with `label` 0 for QCD. {recipe.remedy}".strip()
            )
        draws = uniform_by_event(jets, _FIRST_SPLIT_STREAM + self.options.seed % _FIRST_SPLIT_STREAM)
        share = min(1.0, QUICK_ROWS / len(jets)) if self.options.quick else 1.0
        columns = recipe.columns(JET_FEATURES)
        values = np.column_stack([self.features(jets, columns, grooming), draws]).astype(np.float32)
        definition = self.table_of(jets).definition(grooming)
        table = Dataset((*columns, _DRAW), values, jets.label, jets.weight, definition).rows(draws < share)
        # The jets of one event are all in training or all in validation.
        table = recipe.select(table, also=[_DRAW])
        is_held_out = table.values[:, -1] < HELD_OUT * share
        table = with_columns(table, table.features[:-1])
        rows, validation = table.rows(~is_held_out), table.rows(is_held_out)
        self.used[f"tagger {name}"] = {"training_jets": len(rows), "validation_jets": len(validation)}
        return Training(
            shortened(recipe) if self.options.quick else recipe, rows, validation, self.options.seed
        )

    def _own(self, tables: Sequence[Any]) -> list[int]:
        return list(dict.fromkeys(self._number(_identity(table), Sample, table) for table in tables))

    def _named(self, names: Sequence[str]) -> list[int]:
        folder = self.sources.samples
        if folder is None:
            return [self._number(("bundled", name), _bundled, name) for name in names]
        paths = {name: folder / f"{name}.parquet" for name in names}
        if missing := [
            how_to_make(name, shlex.quote(str(path))) for name, path in paths.items() if not path.exists()
        ]:
            raise InputError(
                f"{folder}: lacks {len(missing)} of this study's samples. Give your own tables with "
                "--test and --train, try --quick without --samples, or run:\n  " + "\n  ".join(missing)
            )
        return [self._number(_identity(path), Sample, path) for path in paths.values()]

    def _number(self, key: object, load: Callable[[Any], Sample], source: Any) -> int:
        if key not in self._numbers:
            self._samples.append(load(source))
            self._numbers[key] = len(self._samples) - 1
        return self._numbers[key]

    def _in_role(self, role: str, numbers: Sequence[int], grooming: str) -> JetSet:
        for number in numbers:
            if self._roles.setdefault(self._samples[number].fingerprint, role) != role:
                raise InputError(
                    f"{self._samples[number].name}: would serve for both training and test. "
                    "Give --train and --test independent jets."
                )
        return self._pooled(numbers, grooming)

    def _pooled(self, numbers: Sequence[int], grooming: str) -> JetSet:
        for number in numbers:
            sample = self._samples[number]
            definition = sample.definition(grooming)
            first = self._samples[numbers[0]].definition(grooming)
            self.notes += require_same_jets(first, definition, sample.name, any_conditions=True)
            if (number, grooming) not in self._jets:
                self._jets[number, grooming] = sample.jets(number, grooming)
            self.used[f"table {Path(sample.name).name}"] = {
                "jets": len(self._jets[number, grooming]),
                **definition,
            }
        return JetSet.joined([self._jets[number, grooming] for number in numbers])


def _identity(table: Any) -> str | int:
    return os.path.realpath(table) if isinstance(table, str | os.PathLike) else id(table)


def _name_of(tagger: Any) -> str:
    return Path(tagger).stem if isinstance(tagger, str | os.PathLike) else getattr(tagger, "name", "tagger")


def _distinct(names: Sequence[str]) -> list[str]:
    return [
        f"{name} ({names[: k + 1].count(name)})" if names.count(name) > 1 else name
        for k, name in enumerate(names)
    ]


def _bundled(name: str) -> Sample:
    columns = read_columns(BUNDLED, column_names(BUNDLED))
    members = columns.pop("sample") == name
    definition = read_table(BUNDLED, ["mass"]).jet_definition
    return Sample({key: column[members] for key, column in columns.items()}, f"bundled {name}", definition)
