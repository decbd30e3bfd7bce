"""Recognises a file of jets or events and reads it in chunks."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tagforge.errors import InputError
from tagforge.jets.events import fault_in
from tagforge.jets.readers.constituents import MOMENTUM_NAMES, list_layout, numbered_layout
from tagforge.jets.readers.delphes import delphes_layout
from tagforge.jets.readers.hepmc import hepmc_events, hepmc_format
from tagforge.jets.readers.layout import JetLayout, Unusable, explained
from tagforge.jets.readers.nanoaod import nanoaod_layout
from tagforge.jets.readers.public_sets import hls4ml_layout, olympics_layout
from tagforge.jets.readers.stores import Columns, Store, open_store
from tagforge.jets.table import Jets
from tagforge.tables.arrow import to_arrow
from tagforge.tables.choice import TableFile, leaf_name
from tagforge.tables.source import count_matches, listed

DEFAULT_RADIUS = 0.8
_CHUNKS_PER_PART = 16
Files = str | os.PathLike | Iterable[str | os.PathLike]
_KINDS = "a jet table, NanoAOD, PFNano, Delphes, HepMC, JetClass, top-tagging, hls4ml or LHC Olympics file"


@dataclass(frozen=True)
class Clustering:
    """The anti-kT jets to find in a file of whole events. `radius` also states that of ready-made jets.

    `whole_events` says that each row of a file with lists of particles is an event.
    """

    radius: float | None = None
    min_pt: float = 20.0
    max_eta: float = 2.0
    whole_events: bool = False


@dataclass(frozen=True)
class Part:
    """Rows of a file that one worker can read by itself. HepMC has no index, so its one part is all of it."""

    file: TableFile
    clustering: Clustering
    start: int = 0
    stop: int = 0

    @property
    def path(self) -> Path:
        return Path(self.file)

    def read(self) -> Iterator[Jets]:
        row = self.start
        with explained(self.path):
            for chunk, whole_events in self._chunks():
                if fault := fault_in(chunk.constituents, whole_events):
                    place = f"{'event' if whole_events else 'jet'} {row + fault[0] + 1}"
                    raise InputError(f"{self.path}: {place} {fault[1]}.")
                columns = dict(chunk.columns)
                for name, own in self.file.columns.items():
                    if not count_matches([name], MOMENTUM_NAMES):
                        columns[name] = columns.pop(self.file.find(leaf_name(own), [*columns]))
                if whole_events and not count_matches(columns, ["event"]):
                    columns["event"] = to_arrow(row + np.arange(len(chunk)))
                chunk = replace(chunk, columns=columns)
                row += len(chunk)
                yield self._clustered(chunk) if whole_events else chunk

    def _chunks(self) -> Iterator[tuple[Jets, bool]]:
        opened = open_store(self.file)
        if opened is None:
            yield from ((events, True) for events in hepmc_events(self.path))
            return
        with opened as store:
            layout = _layout_of(store, self.file, self.clustering)
            for columns in store.read(layout.names, self.start, self.stop, layout.chunk_rows):
                yield layout.convert(columns), layout.whole_events

    def _clustered(self, events: Jets) -> Jets:
        from tagforge.jets.clustering import find_jets

        cuts = self.clustering
        jets, event = find_jets(events.constituents, cuts.radius or DEFAULT_RADIUS, cuts.min_pt, cuts.max_eta)
        return Jets(jets, {name: column.take(event) for name, column in events.columns.items()})


@dataclass(frozen=True)
class JetFiles:
    parts: Sequence[Part]
    jet_definition: Mapping[str, str]
    holds_events: bool


def open_jets(files: Files, clustering: Clustering | None = None) -> JetFiles:
    """Look at every file, and refuse those that cannot be read or whose jets are of different kinds."""
    given = [*map(TableFile.of, [files] if isinstance(files, str | os.PathLike) else files)]
    if not given:
        raise InputError(f"No file was given. Give {_KINDS}.")
    clustering = clustering or Clustering()
    parts: list[Part] = []
    definition, holds_events = {}, False
    stated_by: dict[str, object] = {}
    seen: set[Path] = set()
    if clustering.radius:
        definition["radius"], stated_by["radius"] = f"{clustering.radius:g}", "--radius"
    for file in given:
        with explained(path := Path(file)):
            opened = _open_file(file, clustering)
        if path.resolve() in seen:
            raise InputError(f"{path}: is given twice, which would double its jets. Give it once.")
        seen.add(path.resolve())
        for key, value in opened.jet_definition.items():
            if definition.setdefault(key, value) != value:
                raise InputError(
                    f"{path}: its jets have {key} {value} and {stated_by[key]} has {definition[key]}. "
                    "Keep to one kind of jet."
                )
            stated_by.setdefault(key, path)
        parts += opened.parts
        holds_events |= opened.holds_events
    return JetFiles(parts, definition, holds_events)


def read_jets(files: Files, clustering: Clustering | None = None) -> Iterator[Jets]:
    """The jets of any supported files in order, a few thousand at a time. Their columns are Arrow arrays."""
    return itertools.chain.from_iterable(part.read() for part in open_jets(files, clustering).parts)


def _open_file(file: TableFile, clustering: Clustering) -> JetFiles:
    if not (path := Path(file)).is_file():
        raise Unusable(f"{'is not a regular file' if path.exists() else 'does not exist'}. Give {_KINDS}")
    whole = Part(replace(file, path=path.absolute()), clustering)
    clustered = {"radius": f"{clustering.radius or DEFAULT_RADIUS:g}"}
    opened = open_store(file)
    if opened is None:
        if hepmc_format(path) is None:
            raise Unusable(f"is not Parquet, ROOT, HDF5, NPZ or HepMC. Give {_KINDS}")
        return JetFiles([whole], clustered, True)
    with opened as store:
        layout = _layout_of(store, file, clustering)
    known = clustered if layout.whole_events else {"radius": f"{layout.radius:g}"} if layout.radius else {}
    definition = known | dict(store.jet_definition)
    if "radius" in definition:
        definition["radius"] = _radius_in(definition["radius"])
    size = layout.chunk_rows * _CHUNKS_PER_PART
    starts = [0]
    for start in range(0, store.rows, size) if store.starts is None else store.starts:
        if start - starts[-1] >= size:
            starts.append(start)
    ranges = itertools.pairwise([*starts, store.rows])
    parts = [replace(whole, start=start, stop=stop) for start, stop in ranges if stop > start]
    return JetFiles(parts, definition, layout.whole_events)


def _radius_in(text: str) -> str:
    try:
        return f"{float(text):g}"
    except ValueError:
        raise Unusable(f"states the jet radius {text!r}. State a number, or none") from None


def _layout_of(store: Store, file: TableFile, clustering: Clustering) -> JetLayout:
    if count_matches(file.columns, MOMENTUM_NAMES):
        layout = _chosen_layout(store, file)
    else:
        by_names = (
            each(store.names) for each in (list_layout, numbered_layout, nanoaod_layout, delphes_layout)
        )
        by_content = (each(store) for each in (hls4ml_layout, olympics_layout))
        layout = next(filter(None, itertools.chain(by_names, by_content)), None)
    if layout is None:
        raise Unusable(
            f"has no constituents (its columns are {listed(store.names) or 'none'}). Give the lists px, py, "
            "pz and E, or part_pt, part_eta and part_phi, or choose them with --column"
        )
    return replace(layout, whole_events=True) if clustering.whole_events else layout


def _chosen_layout(store: Store, file: TableFile) -> JetLayout | None:
    """Reads only the chosen columns. Those that hold no momenta keep their own names until `Part.read`."""
    own = {name: file.find(leaf_name(branch), store.names) for name, branch in file.columns.items()}
    read = {name if count_matches([name], MOMENTUM_NAMES) else branch: branch for name, branch in own.items()}
    if (layout := list_layout([*read])) is None:
        return None

    def convert(columns: Columns) -> Jets:
        return layout.convert({name: columns[branch] for name, branch in read.items()})

    return replace(layout, names=[*dict.fromkeys(read.values())], convert=convert)
