"""Feature tables from files of jets."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tagforge.dataset import TAU_FEATURES
from tagforge.errors import InputError
from tagforge.jets.balance import BINS
from tagforge.jets.feature_set import FeatureSet
from tagforge.jets.feature_shards import FeatureShards, Finishing, MisfitError, Written
from tagforge.jets.options import FeatureOptions
from tagforge.jets.readers import Clustering, open_jets
from tagforge.jets.readers.reading import DEFAULT_RADIUS, Files
from tagforge.jets.shards import write_sharded
from tagforge.jets.substructure import parse_groomer, parse_tau, tau_name
from tagforge.system.options import from_keywords
from tagforge.system.process import usable_cores

# The groomer and the bins of each paper.
_PAPERS = {"1709.01087": ("none", "none"), "2305.04957": ("rsd", "2305.04957")}


def features(jets: Files, output: str | Path, **given: Any) -> Written:
    """Write the 17 τ, mass and pT of each jet to a Parquet file. The options are the command's."""
    output, options = Path(output), from_keywords(FeatureOptions, given)
    if output.suffix.lower() not in (".parquet", ".pq"):
        raise InputError(f"{output}: a feature table is written as Parquet. End its name in .parquet.")
    cuts = {name: cut for name in ("min_pt", "max_eta") if (cut := getattr(options, name)) is not None}
    clustering = Clustering(options.radius, **cuts, whole_events=options.whole_events)
    files = open_jets(jets, clustering)
    if cuts and not files.holds_events:
        raise InputError("--min-pt and --max-eta act only on whole events. Select jets with --pt.")
    if not files.parts:
        raise InputError(
            f"{jets if isinstance(jets, str | Path) else 'The input'}: has no rows. Give some jets."
        )

    paper_groom, paper_bins = _PAPERS.get(options.paper or "", ("none", "fine"))
    radius = float(files.jet_definition.get("radius", DEFAULT_RADIUS))
    groomer = parse_groomer(options.groom or paper_groom, radius)
    if options.groom_tau and not groomer:
        raise InputError("--groom-tau needs a groomer. Add --groom trim or --groom rsd.")
    extra = [tau_name(*parse_tau(name)) for name in options.tau]
    chosen = FeatureSet(tuple(dict.fromkeys([*TAU_FEATURES, *extra])), groomer, options.groom_tau)
    definition = {**files.jet_definition, **chosen.definition}
    if (earlier := files.jet_definition.get("grooming", "none")) != "none":
        definition["grooming"] = f"{earlier}, then {definition['grooming']}" if groomer else earlier

    threads = 1 if options.scheduler else max((options.workers or usable_cores()) // len(files.parts), 1)
    shards = FeatureShards(files.parts, chosen, options, threads)
    finishing = Finishing(shards, BINS.get(options.balance or paper_bins), bool(options.balance), Written())
    paths = dict.fromkeys(part.path for part in files.parts)
    provenance = {
        "command": "features",
        "inputs": [[path.name, path.stat().st_size, path.stat().st_mtime_ns] for path in paths],
        "clustering": asdict(clustering) if files.holds_events else None,
        "chosen": [*dict.fromkeys(repr((part.file.tree, part.file.columns)) for part in files.parts)],
        "tau": extra,
        "window": {"mass": [*map(str, options.mass)], "pt": [*map(str, options.pt)]},
        "label": options.label,
        "balance": finishing.bins and asdict(finishing.bins),
        "keep": options.keep,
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
            workers=options.workers,
            scheduler=options.scheduler,
            finish=finishing,
        )
    except MisfitError:
        # Its shards would only stand in the way of the corrected command.
        shutil.rmtree(output.with_name(output.name + ".shards"), ignore_errors=True)
        raise
    return written
