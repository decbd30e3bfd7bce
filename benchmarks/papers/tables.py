"""Prints the long tables of docs/papers.md, from results/paper_studies.json.

python -m benchmarks.papers.tables
"""

import math

from benchmarks.results import stored

RESULTS = stored("papers/studies")
IMPROVEMENT = "improvement_at_50"
PCA = ("PCA1000_80", "PCA1000_200", "PCA500_80")
CLASSES = ("background", "2P", "3P", "4P", "undefined")
# Table 2 of arXiv:1709.01087 and Table 1 of arXiv:2305.04957.
UNGROOMED = (1.54, 1.48, 1.48, 1.43, 1.51, 1.52, 1.50, 1.46, 1.44, 1.54, 2.64, 2.74, 2.43, 2.37, 2.53, 2.39)
TRIMMED = (2.13, 1.67, 1.46, 1.65, 1.64, 2.24, 1.96, 1.83, 1.86, 1.92, 2.55, 2.49, 1.33, 1.99, 2.34, 2.07)
TABLE_1 = {
    "2P1": "18.4–21.1 47.1–50.8 5.4–7.8 4.7–7.4 16.2–22.7",
    "2P2": "33.7–37.2 35.9–39.9 5.0–8.0 5.1–6.8 12.8–17.2",
    "3P": "29.6–32.9 0.9–1.3 25.1–33.6 18.1–20.7 14.4–23.2",
    "4P1": "27.4–32.1 0.2–0.7 2.1–7.3 48.8–55.3 10.2–15.9",
    "4P2": "18.3–22.5 0.1–0.2 4.8–8.1 61.5–66.3 7.6–10.6",
}


def rows(study, table, **wanted):
    return [row for row in RESULTS[study][table] if wanted.items() <= row.items()]


def figure(row, name):
    """0.960(4) is 0.960 ± 0.004."""
    value, error = row[name], row.get(f"{name}_error")
    if value is None or not error:
        return "–" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.3g}"
    decimals = max(-math.floor(math.log10(error / 2)), 0)
    return f"{value:.{decimals}f}({error * 10**decimals:.0f})"


def show(header, lines):
    lines = (header.split("; "), ["---"] * (header.count(";") + 1), *lines)
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n")


def power(study, name, tagger, signal, least_pt):
    found = rows(study, "power", tagger=tagger, signal=signal)
    return "".join(figure(row, name) for row in found if row["pt"].startswith(f"{least_pt}–"))


def first_paper():
    for gain, ungroomed, trimmed in zip(rows("mass-cut", "gains"), UNGROOMED, TRIMMED, strict=True):
        signal, pt = gain["signal"], gain["pt"].removeprefix("> ")
        window = [row for row in rows("roc", "power", signal=signal) if row["pt"].startswith(f"{pt}–")]
        ratio = max((row for row in window if "τ" in row["tagger"]), key=lambda row: row[IMPROVEMENT])
        own = (power("roc", IMPROVEMENT, tagger, signal, pt) for tagger in (f"std{pt}", f"std{pt} core"))
        cuts = f"{ungroomed:.2f}, {figure(gain, 'ungroomed')}", f"{trimmed:.2f}, {figure(gain, 'trimmed')}"
        yield f"`std{pt}`", f"`{signal}`", *own, f"{ratio['tagger']}: {figure(ratio, IMPROVEMENT)}", *cuts


def spectrum():
    for tagger in (*(pca + kind for pca in PCA for kind in ("", " core")), "std1000"):
        cuts = rows("mass-spectrum", "spectrum", tagger=tagger)
        peaks = (figure(cuts[1], signal) for signal in ("h100_aa40_4b", "h200_ww"))
        yield tagger, *(figure(cut, "jsd") for cut in cuts), *peaks


def second_paper():
    for row in rows("xgent-roc", "power", tagger="XGenT_paper", pt="1000–1100"):
        signal = row["signal"]
        generic = (f"{name}_paper{kind}" for name in ("XGenT", "GenT") for kind in ("", " core"))
        trained = {each["tagger"] for each in rows("xgent-np", "power", signal=signal)}
        own = "".join(name.removesuffix(" (trained here)") for name in trained if "trained" in name)
        aucs = [power("xgent-roc", "auc", tagger, signal, 1000) for tagger in generic]
        yield f"`{signal}`", *aucs, power("xgent-np", "auc", own, signal, 1000)


def prongness():
    for name, published in TABLE_1.items():
        low, high = rows("prongness", "intervals", benchmark=name)
        forest, core = (
            rows("prongness", "classes", benchmark=name, tagger=tagger)[0]
            for tagger in ("prongness", "prongness core")
        )
        yield f"{name}, `{core['signal']}`", "paper", *published.split()
        yield f"{core['jets']:,} jets", "ours", *(f"{low[kind]:.1f}–{high[kind]:.1f}" for kind in CLASSES)
        yield "", "forest/core", *(f"{figure(forest, kind)}/{figure(core, kind)}" for kind in CLASSES)


def genericity():
    for pair in zip(
        *(rows("genericity", "signals", tagger=core) for core in ("bundled", "xgent")), strict=True
    ):
        kept = (figure(row, "kept") + "?" * (row["target"] == "undecided") for row in pair)
        yield f"`{pair[0]['signal']}`", pair[0]["kind"], *kept


if __name__ == "__main__":
    show(
        "Tagger; Signal; Float; Core; Best ratio; Ungroomed: paper, ours; Trimmed: paper, ours", first_paper()
    )
    show("Tagger; Divergence at 30%; 10%; 3%; Improvement at 100 GeV; 200 GeV", spectrum())
    show("Signal; XGenT; Its core; GenT; Its core; XGenT_nP", second_paper())
    show("Benchmark; ; Background; 2P; 3P; 4P; Undefined", prongness())
    show("Signal; Kind; Bundled; Delphes", genericity())
