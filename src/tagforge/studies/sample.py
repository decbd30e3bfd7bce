"""One table of a study: a feature table, a file of jets, or a part of the bundled sample."""

import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.ir.model import Model
from tagforge.jets.balance import holds_balancing
from tagforge.jets.feature_set import FeatureSet
from tagforge.jets.port_values import port_values
from tagforge.jets.readers import open_jets, read_jets
from tagforge.jets.readers.reading import DEFAULT_RADIUS
from tagforge.jets.simulation.processes import ALIASES
from tagforge.jets.substructure import groom, mass_and_pt, parse_groomer
from tagforge.jets.table import provenance_of
from tagforge.studies.jets import GLUON, JetSet
from tagforge.system.progress import progress
from tagforge.tables import memory, read_table, require_same_jets, table_hash
from tagforge.tables.arrays import text_of
from tagforge.tables.arrow import to_numpy
from tagforge.tables.reading import BALANCE, column_names, name_of, read_columns
from tagforge.tables.source import count_matches, folded

GROOMINGS = ("none", "trim", "rsd")
_EVENT_KEYS = ("event", "run", "luminosityblock")
_NUMBERS = ("flavour", "parton_pt", "cross_section_pb")
TRUTH = (BALANCE, "label", "weight", "process", *_EVENT_KEYS, *_NUMBERS)
_KINEMATICS = ("mass", "pt")
_EVENT_BITS = 32


class Sample:
    """The groomed mass and pT are the columns `mass_trim`, `pt_rsd` and so on, computed if need be."""

    def __init__(
        self, table: Any, name: str | None = None, definition: Mapping[str, str] | None = None
    ) -> None:
        self.name = name or name_of(table)
        self.jet_file = table if _is_jet_file(table) else None
        self.table = table
        self._path = Path(table) if isinstance(table, str | os.PathLike) else None
        self._stamp = _stamp(self._path)
        self._stated = dict(definition or {})
        self._inputs: dict[object, Dataset] = {}
        if self.jet_file:
            self._stated = FeatureSet().definition | dict(open_jets(table).jet_definition)
            self.table = self._computed(
                lambda jets: {**_truth(jets.columns), **FeatureSet().compute(jets.constituents)}
            )
        self._base = self._read(_KINEMATICS)
        if self._base.labels is None:
            raise InputError(
                f"{self.name}: has no column `label`. Add one, with 0 for QCD and else the prongs."
            )

    def has_grooming(self, grooming: str) -> bool:
        return grooming != "none" and bool(
            self._base.jet_definition.get("grooming", "none") == "none"
            and (self.jet_file or count_matches(column_names(self.table), [f"mass_{grooming}"]))
        )

    def definition(self, grooming: str) -> dict[str, str]:
        """A table that cannot be groomed so is taken as it is."""
        stated = dict(self._base.jet_definition)
        return (
            stated | FeatureSet(groomer=self._groomer(grooming)).definition
            if self.has_grooming(grooming)
            else stated
        )

    def inputs(self, features: Sequence[str], grooming: str) -> Dataset:
        key = (tuple(features), grooming)
        if key not in self._inputs:
            names = list(features)
            if self.has_grooming(grooming):
                self._add_groomed(grooming)
                names = [f"{name}_{grooming}" if name in _KINEMATICS else name for name in features]
            self._inputs[key] = replace(
                self._read(names), features=key[0], jet_definition=self.definition(grooming)
            )
        return self._inputs[key]

    def inputs_for(
        self, features: Sequence[str], definition: Mapping[str, str], note: Callable[[str], None]
    ) -> Dataset:
        """Groomed as the tagger with this definition expects."""
        wanted = definition.get("grooming")
        matching = (each for each in GROOMINGS if self.definition(each).get("grooming") == wanted)
        grooming = next(matching, "none")
        for text in require_same_jets(definition, self.definition(grooming), self.name, any_conditions=True):
            note(text)
        return self.inputs(features, grooming)

    def constituents_for(self, model: Model, note: Callable[[str], None]) -> Dataset:
        if not self.jet_file:
            raise InputError(
                f"{self.name}: has no constituents, which core {model.name} takes. "
                "Give jet tables from `tagforge simulate`, with --samples or --test."
            )
        key = (model.features, *model.jet_definition.items())
        if key not in self._inputs:
            values = np.concatenate(
                [
                    each.astype(np.float32)
                    for each in port_values(model, self.jet_file, note, any_conditions=True)
                ]
            )
            self._require_unchanged()
            self._inputs[key] = Dataset(model.features, values, None, np.ones(len(values)))
        return self._inputs[key]

    def jets(self, number: int, grooming: str) -> JetSet:
        labels, rows = np.asarray(self._base.labels), np.arange(len(self._base))
        mass, pt = self.inputs(_KINEMATICS, grooming).values.T
        present = {folded(name) for name in column_names(self.table)}
        numbers = {name: self._read([name]).values[:, 0] for name in _NUMBERS if name in present}
        keys = read_columns(self.table, ("process", *_EVENT_KEYS))
        processes = self._processes(keys.get("process"), labels)
        by_process = np.select([processes == "zq", processes == "zg"], [1, GLUON])
        jets = JetSet(
            table=np.full(len(rows), number),
            row=rows,
            event=self._events(
                [keys[name] for name in _EVENT_KEYS if name in keys] if "event" in keys else [rows]
            ),
            label=labels,
            process=processes,
            flavour=np.abs(numbers.get("flavour", by_process)).astype(np.int64),
            weight=self._own_weights(),
            mass=mass,
            pt=pt,
            parton_pt=numbers.get("parton_pt", pt),
            cross_section_pb=numbers.get("cross_section_pb", np.zeros(len(rows))),
        )
        return jets[jets.weight != 0]

    @cached_property
    def sha256(self) -> str | None:
        return table_hash(self.jet_file or self.table) if self._path else None

    @property
    def fingerprint(self) -> int:
        """Tells the table's events from those of others, by its QCD jets if it has any."""
        is_qcd = self._base.labels == 0
        return zlib.crc32(self._base.values[is_qcd | ~np.any(is_qcd)].tobytes()) >> 10

    def _events(self, keys: Sequence[NDArray]) -> NDArray[np.int64]:
        """Numbered as they come, QCD first, so that no figure of QCD depends on the signal rows."""
        order = np.argsort(self._base.labels != 0, kind="stable")
        codes = np.column_stack([_distinct(key)[1] for key in keys])[order]
        _, first, which = np.unique(codes, axis=0, return_index=True, return_inverse=True)
        return (self.fingerprint << _EVENT_BITS) + first[which.ravel()][np.argsort(order)]

    def _own_weights(self) -> NDArray[np.float64]:
        """Without the balancing for training, which would cancel a mass cut and drop jets from a rate."""
        rows = self._base
        made = provenance_of(self._path) if self._path else {}
        if "balance" in made or count_matches(column_names(self.table), [BALANCE]):
            return rows.weights
        qcd = rows.rows(np.asarray(rows.labels) == 0)
        mass, pt = qcd.values.T
        is_balancing = holds_balancing(mass, pt, qcd.weights, made.get("command") == "features")
        return np.ones(len(rows)) if is_balancing else rows.weights

    def _processes(self, column: NDArray | None, labels: NDArray) -> NDArray[np.object_]:
        distinct, which = _distinct(labels if column is None else column)
        classes = self._base.class_names
        if column is None:
            names = [classes[label] if classes else f"label {label}" for label in distinct]
        else:
            names = [text_of(name) for name in distinct]
        return np.array([ALIASES.get(folded(name), folded(name)) for name in names], dtype=object)[which]

    def _require_unchanged(self) -> None:
        """A file is read once for each kind of column, and the rows must stay the same."""
        if _stamp(self._path) != self._stamp:
            raise InputError(
                f"{self.name}: changed while the study read it. Run it again once the file is final."
            )

    def _read(self, features: Sequence[str]) -> Dataset:
        if not self.jet_file:
            self._require_unchanged()
        try:
            rows = read_table(self.table, features, balanced=False)
        except InputError as error:
            raise InputError(str(error).replace(f"{memory.NAME}:", f"{self.name}:", 1)) from error
        return replace(rows, jet_definition=self._stated or rows.jet_definition)

    def _groomer(self, grooming: str) -> Any:
        return parse_groomer(grooming, float(self._base.jet_definition.get("radius", DEFAULT_RADIUS)))

    def _add_groomed(self, grooming: str) -> None:
        names = [f"{name}_{grooming}" for name in _KINEMATICS]
        if self.jet_file and names[0] not in self.table:
            groomer = self._groomer(grooming)
            self.table |= self._computed(
                lambda jets: dict(zip(names, mass_and_pt(groom(jets.constituents, groomer)), strict=True))
            )

    def _computed(self, compute: Callable[[Any], Mapping[str, NDArray]]) -> dict[str, NDArray]:
        assert self.jet_file is not None
        chunks = [compute(jets) for jets in progress(f"Features of {self.name}", read_jets(self.jet_file))]
        self._require_unchanged()
        if not chunks:
            raise InputError(f"{self.name}: has no rows. Give some jets.")
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _stamp(path: Path | None) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path and os.path.isfile(path) else None


def _distinct(column: NDArray) -> tuple[NDArray, NDArray]:
    """The column's distinct values, and which of them each row has."""
    sortable = np.array([text_of(value) for value in column]) if column.dtype == object else column
    return np.unique(sortable, return_inverse=True)


def _truth(columns: Mapping[str, Any]) -> dict[str, NDArray]:
    return {name: to_numpy(column) for name, column in columns.items() if folded(name) in TRUTH}


def _is_jet_file(table: Any) -> bool:
    if not (isinstance(table, str | os.PathLike) and os.path.isfile(table)):
        return False
    try:
        open_jets(table)
    except InputError:
        # It is then read as a feature table, and that reader names any fault.
        return False
    return True
