"""The `simulate` verb."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tagforge.errors import InputError, flag_of
from tagforge.jets.options import WorkerOptions
from tagforge.jets.shards import write_sharded
from tagforge.jets.simulation import les_houches
from tagforge.jets.simulation.event_file import EventFile
from tagforge.jets.simulation.settings import Settings, choose_settings
from tagforge.system.extras import require_extra
from tagforge.system.files import atomic_output
from tagforge.system.options import from_keywords
from tagforge.system.progress import progress
from tagforge.tables.definition import simulated_conditions

_JET_OPTIONS = ("mass", "pileup", "puppi", "min_particle_pt", "detector")


def simulate(
    samples: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> int:
    """Simulate a preset, processes or an event file into a jet table, and return the number of jets.

    The options are the command's. An output ending in .lhe gets the events before
    their shower, and their number is returned.
    """
    output, where = Path(output), from_keywords(WorkerOptions, {"workers": workers, "scheduler": scheduler})
    settings = choose_settings([samples] if isinstance(samples, str | Path) else samples, **options)
    require_extra("simulate", "Simulation")
    if output.suffix.lower() == ".lhe":
        given = {**options, "event_file": settings.event_file, "workers": workers, "scheduler": scheduler}
        for name in ("event_file", "workers", "scheduler", *_JET_OPTIONS):
            if given.get(name):
                what = "an event file" if name == "event_file" else flag_of(name)
                raise InputError(
                    f"{output}: {what} needs a jet table as the output. End its name in .parquet."
                )
        return _write_les_houches(settings, output)
    if output.suffix.lower() not in (".parquet", ".pq"):
        raise InputError(f"{output}: end the name in .parquet for jets, or in .lhe for parton-level events.")

    from tagforge.jets.simulation.shard import file_shard, generated_shard

    if settings.detector and not scheduler:
        from tagforge.jets.simulation.delphes import find_delphes

        find_delphes()
    make_shard: Any = partial(generated_shard, settings)
    pieces, source = None, {}
    if settings.event_file:
        file = EventFile(Path(settings.event_file), settings.events)
        size = settings.shard_events if options.get("shard_events") else file.format.shard_events
        settings = replace(settings, events=file.events, shard_events=size)
        make_shard, pieces = partial(file_shard, settings, file.format), file.pieces(size)
        source = {"event_file_sha256": file.sha256}
    return write_sharded(
        output,
        make_shard,
        settings.shards,
        definition={"radius": f"{settings.radius:g}", **simulated_conditions(asdict(settings))},
        provenance=_provenance(settings) | source,
        workers=where.workers,
        scheduler=scheduler,
        inputs=pieces,
    )


def _provenance(settings: Settings) -> dict[str, Any]:
    # JSON has no infinity.
    stored = {
        name: [None if end == math.inf else end for end in value] if isinstance(value, tuple) else value
        for name, value in asdict(settings).items()
    }
    versions = {name: version(name) for name in ("tagforge", "pythia8mc", "fastjet", "numpy")}
    return {"command": "simulate", "settings": stored, "versions": versions}


def _write_les_houches(settings: Settings, output: Path) -> int:
    from tagforge.jets.simulation.shard import hard_shard

    events = 0
    with atomic_output(output, les_houches.is_ours) as scratch, scratch.open("w") as file:
        file.write(les_houches.header(settings.energy, weighted=False))
        for index in progress("Shards", range(settings.shards)):
            text = hard_shard(settings, index)
            events += text.count("<event>")
            file.write(text)
        file.write(les_houches.END)
    return events
