"""The pages of results say what the stored results say. `python -m benchmarks.pages.write` renews them."""

from benchmarks.folders import BENCHMARKS
from benchmarks.pages import plot, write
from benchmarks.results import stored


def test_the_pages_are_current():
    for path, text in write.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run: python -m benchmarks.pages.write"


def test_the_plot_is_current():
    assert plot.fingerprint() in write.PLOT.read_text(encoding="utf-8")


def test_every_result_says_what_it_measured():
    paths = list(BENCHMARKS.glob("*/results/*.json"))
    assert paths
    for path in paths:
        for name, entry in stored(f"{path.parents[1].name}/{path.stem}").items():
            assert all(entry["measured"][key] for key in ("origin", "tagforge", "commit")), f"{path}: {name}"
