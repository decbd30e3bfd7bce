"""Feature tables from files of jets."""

import math
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from tagforge.dataset import TAU_FEATURES
from tagforge.errors import InputError
from tagforge.jets.balance import BINS, Bins
from tagforge.jets.feature_set import FeatureSet
from tagforge.jets.feature_shards import FeatureShards, Finishing, MisfitError, Range, Written
from tagforge.jets.readers import Clustering, open_jets
from tagforge.jets.readers.reading import DEFAULT_RADIUS
from tagforge.jets.shards import write_sharded
from tagforge.jets.substructure import Groomer, parse_groomer, parse_tau, tau_name
from tagforge.system.process import usable_cores

_ANY = (0.0, math.inf)
# The groomer and the bins of each paper.
_PAPERS = {"1709.01087": ("none", "none"), "2305.04957": ("rsd", "2305.04957")}


def features(
    jets: str | Path | Iterable[str | Path],
    output: str | Path,
    *,
    paper: str | None = None,
    groom: str | Groomer | None = None,
    groom_tau: bool = False,
    tau: Sequence[str] = (),
    mass: Range = _ANY,
    pt: Range = _ANY,
    balance: str | Bins | None = None,
    label: int | None = None,
    keep: Sequence[str] | None = None,
    radius: float | None = None,
    min_pt: float | None = None,
    max_eta: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Written:
    """Write the 17 τ, any others in `tau`, mass and pT of each jet to a Parquet file.

    The options are those of `tagforge features`. Without `balance`, a table that has both QCD and signal
    and no weights is balanced in the fine bins.
    """
    output = Path(output)
    _check(output, paper, mass, pt, label)
    cuts = {name: value for name, value in (("min_pt", min_pt), ("max_eta", max_eta)) if value is not None}
    clustering = Clustering(radius, **cuts)
    files = open_jets(jets, clustering)
    if cuts and not files.holds_events:
        raise InputError(
            "--min-pt and --max-eta act only on Delphes and HepMC events. Select jets with --pt."
        )
    if not files.parts:
        raise InputError(
            f"{jets if isinstance(jets, str | Path) else 'The input'}: has no rows. Give some jets."
        )

    paper_groom, paper_bins = _PAPERS.get(paper or "", ("none", "fine"))
    groom, jet_radius = groom or paper_groom, float(files.jet_definition.get("radius", DEFAULT_RADIUS))
    groomer = parse_groomer(groom, jet_radius) if isinstance(groom, str) else groom
    if groom_tau and not groomer:
        raise InputError("--groom-tau needs a groomer. Add --groom trim or --groom rsd.")
    extra = [tau_name(*parse_tau(name)) for name in ([tau] if isinstance(tau, str) else tau)]
    chosen = FeatureSet(tuple(dict.fromkeys([*TAU_FEATURES, *extra])), groomer, groom_tau)
    definition = {**files.jet_definition, **chosen.definition}
    if (earlier := files.jet_definition.get("grooming", "none")) != "none":
        definition["grooming"] = f"{earlier}, then {definition['grooming']}" if groomer else earlier

    threads = 1 if scheduler else max((workers or usable_cores()) // len(files.parts), 1)
    keep = [keep] if isinstance(keep, str) else keep
    shards = FeatureShards(files.parts, chosen, tuple(mass), tuple(pt), label, keep, threads)
    finishing = Finishing(shards, _bins(balance or paper_bins), balance is not None, Written())
    paths = dict.fromkeys(part.path for part in files.parts)
    provenance = {
        "command": "features",
        "inputs": [[path.name, path.stat().st_size, path.stat().st_mtime_ns] for path in paths],
        "clustering": asdict(clustering) if files.holds_events else None,
        "tau": extra,
        "window": {"mass": [str(end) for end in mass], "pt": [str(end) for end in pt]},
        "label": label,
        "balance": finishing.bins and asdict(finishing.bins),
        "keep": keep and list(keep),
    }
    written = finishing.written
    written.jet_definition = definition
    try:
        written.rows = write_sharded(
            output,
            shards,
            len(files.parts),
            definition=definition,
            provenance=provenance,
            workers=workers,
            scheduler=scheduler,
            finish=finishing,
        )
    except MisfitError:
        # Its shards would only stand in the way of the corrected command.
        shutil.rmtree(output.with_name(output.name + ".shards"), ignore_errors=True)
        raise
    return written


def _check(output: Path, paper: str | None, mass: Range, pt: Range, label: int | None) -> None:
    if output.suffix.lower() not in (".parquet", ".pq"):
        raise InputError(f"{output}: a feature table is written as Parquet. End its name in .parquet.")
    if paper is not None and paper not in _PAPERS:
        raise InputError(f"--paper {paper}: give {' or '.join(_PAPERS)}.")
    for name, window in (("mass", mass), ("pt", pt)):
        if not (len(window) == 2 and 0 <= window[0] < window[1]):
            raise InputError(f"--{name} {' '.join(map(str, window))}: give the lower end first, in GeV.")
    if label is not None and label not in range(128):
        raise InputError(f"--label {label}: give 0 for QCD, or the number of prongs.")


def _bins(balance: str | Bins) -> Bins | None:
    if isinstance(balance, Bins):
        return balance
    if balance != "none" and balance not in BINS:
        raise InputError(f"--balance {balance}: give {', '.join(BINS)} or none.")
    return BINS.get(balance)
