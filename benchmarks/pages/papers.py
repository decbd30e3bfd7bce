"""The figures of docs/papers.md. Every count in its sentences is taken from the rows of its tables."""

from benchmarks.pages.markdown import commits, listed, table, with_error
from benchmarks.results import stored

_IMPROVEMENT = "improvement_at_50"
# Table 2 of arXiv:1709.01087, in the order of the study `mass-cut`.
_UNGROOMED = (1.54, 1.48, 1.48, 1.43, 1.51, 1.52, 1.50, 1.46, 1.44, 1.54, 2.64, 2.74, 2.43, 2.37, 2.53, 2.39)
_TRIMMED = (2.13, 1.67, 1.46, 1.65, 1.64, 2.24, 1.96, 1.83, 1.86, 1.92, 2.55, 2.49, 1.33, 1.99, 2.34, 2.07)
# From Table 1 of arXiv:2305.04957: the percentage of each benchmark that is given its true class.
_TRUE_CLASS = {
    "2P1": (47.1, 50.8),
    "2P2": (35.9, 39.9),
    "3P": (25.1, 33.6),
    "4P1": (48.8, 55.3),
    "4P2": (61.5, 66.3),
}


def _rows(rows, **wanted):
    return [row for row in rows if wanted.items() <= row.items()]


def _first_paper(studies):
    lines, ours, ratios, trimming = [], [], [], []
    for cut, ungroomed, trimmed in zip(studies["mass-cut"]["gains"], _UNGROOMED, _TRIMMED, strict=True):
        signal, pt = cut["signal"], cut["pt"].removeprefix("> ")
        window = [
            row for row in _rows(studies["roc"]["power"], signal=signal) if row["pt"].startswith(f"{pt}–")
        ]
        (own,) = _rows(window, tagger=f"std{pt}")
        ratio = max((row for row in window if "τ" in row["tagger"]), key=lambda row: row[_IMPROVEMENT])
        gains = trimmed / ungroomed, cut["trimmed"] / cut["ungroomed"]
        cells = (with_error(row, _IMPROVEMENT) for row in (own, ratio))
        lines.append((f"`std{pt}`", f"`{signal}`", *cells, *(f"{gain:.3f}" for gain in gains)))
        ours.append(own[_IMPROVEMENT]), ratios.append(ratio[_IMPROVEMENT]), trimming.append(gains)
    return {
        "table": table(("Tagger", "Signal", "Improvement", "Best τ ratio", "Trimming, paper", "Ours"), lines),
        "signals": len(lines),
        "improvements": ours,
        "below_2": sum(own < 2 for own in ours),
        "behind": listed([line[1] for line, a, b in zip(lines, ours, ratios, strict=True) if a < b]),
        "hurt_in_paper": sum(paper < 1 for paper, _ in trimming),
        "hurt_here": sum(own < 1 for _, own in trimming),
    }


def _divergences(studies):
    cuts = studies["mass-spectrum"]["spectrum"]
    decorrelated = [row for row in cuts if row["tagger"].startswith("PCA") and " " not in row["tagger"]]
    return {
        "pca": [row["jsd"] for row in decorrelated],
        "plain": [row["jsd"] for row in _rows(cuts, tagger="std1000")],
    }


def _second_paper(studies):
    forest, network = (
        _rows(studies["xgent-roc"]["power"], tagger=f"{name}_paper") for name in ("XGenT", "GenT")
    )
    leads = [b["auc"] - a["auc"] for a, b in zip(forest, network, strict=True)]
    return {
        "auc": with_error(studies["bootstrap"]["auc"][0], "auc"),
        "retrained": studies["bootstrap"]["bootstrap"][0],
        "windows": len(leads),
        "network_ahead": sum(lead > 0 for lead in leads),
        "mean_lead": sum(leads) / len(leads),
    }


def _learning_curve():
    curve, readings = (stored("papers/learning_curve")[name] for name in ("curve", "readings"))
    (by_quarks,) = (row for row in readings["readings"] if "quarks" in row["reading"])
    points = curve["points"]
    return {
        "commits": commits(curve, readings),
        "table": table(
            ("Training jets", *(f"{point['jets']:,}" for point in points)),
            [("AUC", *(with_error(point, "auc") for point in points))],
        ),
        "millions": curve["extrapolated"]["jets"] / 1e6,
        **{name: with_error(curve[name], "auc") for name in ("extrapolated", "with_networks")},
        "by_quarks": with_error(by_quarks, "change"),
    }


def _prongness(study):
    lines, overlapping = [], 0
    for name, (least, most) in _TRUE_CLASS.items():
        low, high = (row[name[:2]] for row in _rows(study["intervals"], benchmark=name))
        signal = _rows(study["classes"], benchmark=name)[0]["signal"]
        lines.append((f"`{signal}`", name[0], f"{least}–{most}", f"{low:.1f}–{high:.1f}"))
        overlapping += low <= most and least <= high
    return {"table": table(("Signal", "Prongs", "Paper", "Ours"), lines), "overlapping": overlapping}


def figures():
    studies = stored("papers/studies")
    return {
        "commits": commits(*studies.values()),
        "first": _first_paper(studies),
        "divergences": _divergences(studies),
        "second": _second_paper(studies),
        "curve": _learning_curve(),
        "prongness": _prongness(studies["prongness"]),
    }
