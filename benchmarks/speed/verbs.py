"""Times every verb as a whole process, through the command line and the Python API, with its peak memory.

Each verb gets a tiny input, a usual one and ten times that. A peer does the same job on the same input.
A stopped run resumes, and the verbs that a run leaves out keep their stored figures.
"""

import argparse
import shutil
import sys

from benchmarks.folders import WORK
from benchmarks.measuring import TAGFORGE, Journal, measure
from benchmarks.results import store
from benchmarks.speed.verb_cases import SIZES, VERBS, Inputs

FOLDER = WORK / "verbs"
# verb, size, figure, limit
TARGETS = (
    ("help", "tiny", "cpu_s", 0.3),
    ("rebuild", "usual", "cpu_s", 3),
    ("predict", "tiny", "cpu_s", 1.5),
    ("predict", "tenfold", "peak_mb", 1000),
)
SIDES = ("cli", "api", "peer")
# The other verbs run their peer inside, or have none.
RIVALLED = ("build", "predict", "predict_larger")
# Without --all. These take minutes between them, nearly all of it in Yosys, g++ and Pythia.
SLOW = {(verb, "tenfold") for verb in ("build", "rebuild", "verify", "synth", "board", "sweep", "simulate")}


def time_side(inputs, verb, size, side):
    """Slow steps are not cached between runs, but Python's and Numba's compiled code is, as for a user."""
    case = VERBS[verb](inputs, SIZES.index(size))
    words = getattr(case, side)
    if words is None:
        return None
    python = [sys.executable, "-c", words if side == "peer" else f"import tagforge; tagforge.{words}"]
    for name in ("out", "cache"):
        shutil.rmtree(FOLDER / name, ignore_errors=True)
    (FOLDER / "out").mkdir()
    figures = measure(
        [*TAGFORGE, *words.split()] if side == "cli" else python, FOLDER, TAGFORGE_CACHE=FOLDER / "cache"
    )
    if case.makes and side != "peer":
        shutil.rmtree(FOLDER / case.makes, ignore_errors=True)
        (FOLDER / "out/core").rename(FOLDER / case.makes)
    named = {"peer": case.peer_name} if side == "peer" else {}
    return {"input": case.input, **named, **figures}


def table(results):
    """Every size where a rival does the job, else the largest."""

    def cell(figures):
        if not figures:
            return ""
        name = f"{figures['peer']}: " if "peer" in figures else ""
        return f"{name}{figures['cpu_s']:.1f} s, {figures['peak_mb']} MB"

    lines = ["| Verb | Input | Command | Python | Peer |", "|---|---|---|---|---|"]
    for verb in filter(results.get, VERBS):
        measured = list(filter(None, map(results[verb].get, SIZES)))
        for k, sides in enumerate(measured if verb in RIVALLED else measured[-1:]):
            cells = [f"`{verb}`" * (k == 0), sides["cli"]["input"], *(cell(sides.get(s)) for s in SIDES)]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verbs", nargs="*", metavar="VERB", help=f"default: {' '.join(VERBS)}")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--all", action="store_true", help="also the slow cases, and Python at every size")
    args = parser.parse_args()
    if unknown := set(args.verbs) - set(VERBS):
        parser.error(f"there is no verb {min(unknown)}")
    results, journal = {}, Journal(WORK / "verbs.jsonl")
    inputs = Inputs(FOLDER)
    inputs.compile_code()
    for verb in args.verbs or VERBS:
        for size in args.sizes[: 1 if verb == "help" else None]:
            if (verb, size) in SLOW and not args.all:
                continue
            sides = [side for side in SIDES if side != "api" or args.all or size == SIZES[0]]
            timed = {s: journal.once(f"{verb} {size} {s}", time_side, inputs, verb, size, s) for s in sides}
            results.setdefault(verb, {})[size] = {side: timed[side] for side in sides if timed[side]}
            store("speed/verbs", verb, results[verb], "CPU time")
    journal.close()
    print(table(results))
    missed = False
    for verb, size, figure, limit in TARGETS:
        if sides := results.get(verb, {}).get(size):
            value = sides["cli"][figure]
            missed |= value >= limit
            print(f"{verb}, {size}: {figure} is {value}, {'under' if value < limit else 'NOT under'} {limit}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
