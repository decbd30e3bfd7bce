"""Recognises a file of jets or events and reads it in chunks."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tagforge.errors import InputError
from tagforge.jets.faults import fault_in
from tagforge.jets.readers.constituents import list_layout, numbered_layout
from tagforge.jets.readers.delphes import delphes_layout
from tagforge.jets.readers.hepmc import hepmc_events, hepmc_format
from tagforge.jets.readers.layout import Layout, Unusable, explained
from tagforge.jets.readers.nanoaod import nanoaod_layout
from tagforge.jets.readers.stores import Store, open_store
from tagforge.jets.table import Jets
from tagforge.tables.source import listed

DEFAULT_RADIUS = 0.8
_CHUNKS_PER_PART = 16
_KINDS = "a jet table, NanoAOD, PFNano, Delphes, HepMC, JetClass or top-tagging file"


@dataclass(frozen=True)
class Clustering:
    """The anti-kT jets to find in a file of whole events. `radius` also states that of ready-made jets."""

    radius: float | None = None
    min_pt: float = 20.0
    max_eta: float = 2.0


@dataclass(frozen=True)
class Part:
    """Rows of a file that one worker can read by itself. HepMC has no index, so its one part is all of it."""

    path: Path
    clustering: Clustering
    start: int = 0
    stop: int = 0

    def read(self) -> Iterator[Jets]:
        row = self.start
        with explained(self.path):
            for chunk, whole_events in self._chunks():
                if fault := fault_in(chunk.constituents, whole_events):
                    place = f"{'event' if whole_events else 'jet'} {row + fault[0] + 1}"
                    raise InputError(f"{self.path}: {place} {fault[1]}.")
                row += len(chunk)
                yield self._clustered(chunk) if whole_events else chunk

    def _chunks(self) -> Iterator[tuple[Jets, bool]]:
        opened = open_store(self.path)
        if opened is None:
            yield from ((events, True) for events in hepmc_events(self.path))
            return
        with opened as store:
            layout = _layout_of(store)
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


def open_jets(files: str | Path | Iterable[str | Path], clustering: Clustering | None = None) -> JetFiles:
    """Look at every file, and refuse those that cannot be read or whose jets are of different kinds."""
    paths = [Path(files)] if isinstance(files, str | os.PathLike) else [Path(file) for file in files]
    if not paths:
        raise InputError(f"No file was given. Give {_KINDS}.")
    clustering = clustering or Clustering()
    parts: list[Part] = []
    definition, holds_events = {}, False
    stated_by: dict[str, object] = {}
    seen: set[Path] = set()
    if clustering.radius:
        definition["radius"], stated_by["radius"] = f"{clustering.radius:g}", "--radius"
    for path in paths:
        with explained(path):
            opened = _open_file(path, clustering)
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


def read_jets(
    files: str | Path | Iterable[str | Path], clustering: Clustering | None = None
) -> Iterator[Jets]:
    """The jets of any supported files in order, a few thousand at a time. Their columns are Arrow arrays."""
    return itertools.chain.from_iterable(part.read() for part in open_jets(files, clustering).parts)


def _open_file(path: Path, clustering: Clustering) -> JetFiles:
    if not path.is_file():
        raise Unusable(f"{'is not a regular file' if path.exists() else 'does not exist'}. Give {_KINDS}")
    whole = Part(path.absolute(), clustering)
    clustered = {"radius": f"{clustering.radius or DEFAULT_RADIUS:g}"}
    opened = open_store(path)
    if opened is None:
        if hepmc_format(path) is None:
            raise Unusable(f"is not Parquet, ROOT, HDF5, NPZ or HepMC. Give {_KINDS}")
        return JetFiles([whole], clustered, True)
    with opened as store:
        layout = _layout_of(store)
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


def _layout_of(store: Store) -> Layout:
    for recognise in (list_layout, numbered_layout, nanoaod_layout, delphes_layout):
        if layout := recognise(store.names):
            return layout
    raise Unusable(
        f"has no constituents (its columns are {listed(store.names) or 'none'}). "
        "Give one row per jet, with the lists px, py, pz and E"
    )
