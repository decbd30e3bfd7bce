"""Fits the compiler's delays to other people's routed designs, and tests them on designs left out of the fit.

python -m benchmarks.delays.fit FOLDER

FOLDER holds git clones of the repositories that README.md lists. Exits with 1 if a target is missed.
"""

import argparse
import json
import re
import sys
from pathlib import Path

import numpy as np

from benchmarks.delays.routed_paths import RoutedPath, routed_paths
from benchmarks.results import store

LEAST_SAFE_SHARE, LARGEST_MEDIAN_RATIO = 0.9, 1.5
# Under a longer period, the router stops trying long before a path is as short as it can be.
_LONGEST_CONSTRAINT_PS = 10_000
_CELLS = ("clock_to_q", "lut", "wide_mux", "carry_from_data", "carry_from_carry")
# Each fabric's devices, as Vivado's reports name them.
_FABRICS = {"UltraScale+": r"xc(vu\d+p|ku\d+p|zu)", "Artix-7": r"7(a|s|z0[012])"}
FITTED = (("UltraScale+", "-2"), ("Artix-7", "-1"))
# What AMD's report_failfast allows for a LUT and its net, in picoseconds, at grades -1, -2 and -3.
_BUDGETS = {
    "UltraScale+": (350, 300, 250),
    "UltraScale": (490, 425, 360),
    "Kintex-7": (575, 500, 425),
    "Artix-7": (575, 500, 425),
}
_GRADES = ("-1", "-2", "-3")


def modelled_ps(path: RoutedPath, delays: dict[str, int]) -> float:
    def net(fanout: int | None) -> float:
        return (
            delays["net"] + delays["net_per_doubling"] * np.log2(fanout)
            if fanout
            else delays["dedicated_net"]
        )

    cells, nets = sum(delays[term] for term, _ in path.cells), sum(net(fanout) for fanout, _ in path.nets)
    return cells + nets + delays["setup"] + delays["detour"]


def fit(paths: list[RoutedPath]) -> dict[str, int]:
    """Cells and nets get their mean delays. `detour`, added once to a path, makes nine in ten safe."""
    cells = [cell for path in paths for cell in path.cells]
    seen = {term: [ps for name, ps in cells if name == term] for term in _CELLS}
    seen["wide_mux"] = seen["wide_mux"] or seen["lut"]
    seen["dedicated_net"] = [ps for path in paths for fanout, ps in path.nets if not fanout]
    seen["setup"] = [path.period - sum(ps for _, ps in path.cells + path.nets) for path in paths]
    delays = {term: round(np.mean(values)) for term, values in seen.items()}
    nets = [(np.log2(fanout), ps) for path in paths for fanout, ps in path.nets if fanout]
    per_doubling, net = np.polyfit(*np.transpose(nets), 1)
    delays |= {"net": round(net), "net_per_doubling": round(per_doubling), "detour": 0}
    excess = [path.period - modelled_ps(path, delays) for path in paths]
    return delays | {"detour": max(0, round(np.quantile(excess, LEAST_SAFE_SHARE)))}


def scaled(delays: dict[str, int], source: tuple[str, str], wanted: tuple[str, str]) -> dict[str, int]:
    wanted_ps, source_ps = (_BUDGETS[fabric][_GRADES.index(grade)] for fabric, grade in (wanted, source))
    return {term: round(ps * wanted_ps / source_ps) for term, ps in delays.items()}


def task(path: RoutedPath) -> str:
    """Designs for one task resemble each other, so they are left out of a fit together."""
    if path.repository != "KANELE":
        return path.repository
    return path.name.split("/")[1].replace("jets", "JSC_OpenML")


def left_out(paths: list[RoutedPath], name: str) -> dict[str, int]:
    return fit([path for path in paths if task(path) != name])


def verdict(ratios: list[float]) -> dict:
    """Of modelled over routed periods."""
    safe_share, median = np.mean(np.array(ratios) >= 1), np.median(ratios)
    figures = {"safe_share": safe_share, "median_ratio": median, "lowest_ratio": min(ratios)}
    met = safe_share >= LEAST_SAFE_SHARE and median <= LARGEST_MEDIAN_RATIO
    return {"designs": len(ratios), **{k: round(float(v), 3) for k, v in figures.items()}, "met": bool(met)}


def paths_of(paths: list[RoutedPath], fabric: str, grade: str) -> list[RoutedPath]:
    pattern = _FABRICS.get(fabric)
    own = (path for path in paths if pattern and re.match(pattern, path.device) and path.speed_grade == grade)
    return [path for path in own if path.constraint <= _LONGEST_CONSTRAINT_PS]


def entry(paths: list[RoutedPath], fabric: str, grade: str) -> dict:
    own = paths_of(paths, fabric, grade)
    source = next((fitted for fitted in FITTED if fitted[0] == fabric), FITTED[0])
    delays = scaled(fit(paths_of(paths, *source)), source, (fabric, grade))
    is_fitted = (fabric, grade) == source
    tables = {name: left_out(own, name) if is_fitted else delays for name in set(map(task, own))}
    ratios = [modelled_ps(path, tables[task(path)]) / path.period for path in own]
    return {
        "scaled_from": None if is_fitted else " ".join(source),
        "delays_ps": delays,
        "left_out": verdict(ratios) | {"tasks": sorted(tables)} if own else None,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths, missed = routed_paths(parser.parse_args().folder), False
    for fabric in _BUDGETS:
        for grade in _GRADES:
            figures = entry(paths, fabric, grade)
            print(fabric, grade, json.dumps(figures))
            store("delays/fit", f"{fabric} {grade}", figures, "published Vivado reports")
            missed |= bool(figures["left_out"]) and not figures["left_out"]["met"]
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
