"""The visible final-state particles of HepMC events."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tagforge.errors import InputError
from tagforge.jets.events import NEUTRINOS, Particles, offsets_of
from tagforge.jets.table import Jets
from tagforge.system.extras import require_extra
from tagforge.tables.opening import unpacked

_CHUNK_EVENTS = 200
_FINAL_STATE = 1
_FORMATS = {b"HepMC::Asciiv3": "hepmc3", b"HepMC::IO_GenEvent": "hepmc2"}


def hepmc_format(path: Path) -> str | None:
    with unpacked(path) as stream:
        header = stream.read(1024)
    return next((name for mark, name in _FORMATS.items() if mark in header), None)


class _Watched(io.RawIOBase):
    """HepMC takes a damaged event for the end of the file, so the events in the text are counted too."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.events, self.tail = 0, b""
        self.failure: Exception | None = None

    def readinto(self, buffer: Any) -> int:
        try:
            content = self._stream.read(len(buffer))
        except Exception as error:  # it cannot pass through HepMC's C++
            self.failure = self.failure or error
            return 0
        self.events += (self.tail[-2:] + content).count(b"\nE ")
        self.tail = (self.tail + content)[-64:]
        buffer[: len(content)] = content
        return len(content)


def hepmc_events(path: Path) -> Iterator[Jets]:
    """Chunks of events in GeV, without neutrinos, with the columns `event` and `event_weight`."""
    require_extra("jets", f"Reading {path}")
    import pyhepmc

    def visible(event: Any) -> tuple[Any, Any, int, float]:
        found = event.numpy.particles
        scale = 1e-3 if event.momentum_unit == pyhepmc.Units.MEV else 1.0
        keep = (found.status == _FINAL_STATE) & ~np.isin(np.abs(found.pid), NEUTRINOS)
        momenta = np.column_stack([found.px, found.py, found.pz, found.e])[keep] * scale
        return momenta, found.pid[keep], event.event_number, event.weights[0] if len(event.weights) else 1.0

    read = 0
    with unpacked(path) as stream:
        watched = _Watched(stream)
        with pyhepmc.open(watched, format=hepmc_format(path)) as reader:
            events = map(visible, reader)
            while chunk := list(itertools.islice(events, _CHUNK_EVENTS)):
                read += len(chunk)
                momenta, pdg_ids, numbers, weights = zip(*chunk, strict=True)
                offsets = offsets_of(np.array([len(ids) for ids in pdg_ids]))
                particles = Particles(
                    offsets, np.concatenate(momenta), np.concatenate(pdg_ids).astype(np.int32)
                )
                yield Jets(
                    particles, {"event": pa.array(numbers), "event_weight": pa.array(weights, pa.float64())}
                )
            while watched.events == read and watched.readinto(bytearray(1 << 16)):
                pass
    ended = watched.tail.endswith((b"\n", b"END_EVENT_LISTING"))
    if watched.failure or watched.events != read or not ended:
        cause = f" ({watched.failure})" if watched.failure else ""
        raise InputError(
            f"{path}: is damaged or cut short after {read} events{cause}. Copy or write it again."
        )
