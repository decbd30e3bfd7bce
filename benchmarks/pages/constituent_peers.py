"""The peers of the seed, for docs/benchmarks.md."""

from benchmarks.pages.markdown import table
from benchmarks.results import stored

_NAMES = {"hgq_lut": "HGQ-LUT", "deep_sets": "Deep Sets", "jedi_linear": "JEDI-linear"}


def _size(design):
    if not design:
        return "–"
    return f"{design['lut']:,}" + (f"/{design['latency_cycles']}" if "latency_cycles" in design else "")


def _power(design):
    return f"{design['test_auc']:.3f} in {_size(design)}" if design else "–"


def figures():
    peers, seed = stored("constituents/peers"), stored("constituents/cores")["seed"]
    if len(peers) < len(_NAMES):
        return None
    first = peers["hgq_lut"]
    header = [f"AUC {each['auc']:.3f}" for each in first["reaching"]]
    rows = [
        (
            name,
            *(_size(each["design"]) for each in peers[peer]["reaching"]),
            *(_power(peers[peer][which]) for which in ("within", "best")),
        )
        for peer, name in _NAMES.items()
    ]
    return {
        "table": table(("Peer", *header, f"Best in {first['budget']:,} LUTs", "Best of all"), rows),
        "our_cycles": seed["latency_cycles"],
    }
