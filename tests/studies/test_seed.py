"""The seed's page, on events whose rates, efficiencies and peaks are known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from small_taggers import small_table

import tagforge
from tagforge.studies.jets import JetSet
from tagforge.studies.options import StudyOptions
from tagforge.studies.scorers import Scorer
from tagforge.studies.trigger.seed import seed
from tagforge.studies.trigger.seed.bumps import Spectrum
from tagforge.system.files import file_hash


def jets_of(process, label, pt, mass, table=0, per_event=1):
    rows, ones = np.arange(len(pt)), np.ones(len(pt))
    event = (table << 32) + (label << 24) + rows // per_event
    names = np.full(len(pt), process, object)
    return JetSet(table + 0 * rows, rows, event, label + 0 * rows, names, 0 * rows, ones, mass, pt, pt, ones)


def falling_masses(rng, count):
    return 20 + rng.gamma(2, 35, count)


@pytest.fixture(scope="module")
def findings():
    """A tenth of QCD is tagged at one pile-up and a fifth at the other, and half of the signal jets."""
    rng, count = np.random.default_rng(0), 40_000
    qcd = [
        jets_of("qcd", 0, np.linspace(200, 1200, count), falling_masses(rng, count), table)
        for table in (0, 1)
    ]
    pt = np.repeat(rng.uniform(100, 900, 4000), 2)
    signals = [
        replace(
            jets_of(
                name, label, pt * rng.normal(1, 0.1, 8000), rng.normal(mass, mass / 15, 8000), per_event=2
            ),
            parton_pt=pt,
        )
        for name, label, mass in (("w", 2, 80), ("top", 3, 173))
    ]
    draws = rng.random(count)

    def outputs(jets):
        return {"trigger": draws[jets.row] < np.where(jets.label, 0.5, 0.1 + 0.1 * jets.table)}

    analysis = SimpleNamespace(
        options=StudyOptions(luminosity=1e34, tag_pt=250),
        is_bundled=True,
        test_jets=lambda *_: JetSet.joined([qcd[0], *signals, qcd[1]]),
        subjects=lambda with_cores: [Scorer("mine", outputs, is_core=True, has_trigger=True, trigger_pt=300)],
        table_of=lambda jets: SimpleNamespace(name="t", definition=lambda _: {"pileup": f"{jets.table[0]}"}),
    )
    return seed(analysis)


@pytest.fixture(scope="module")
def tables(findings):
    return {table.name: table.rows for table in findings.tables}


def assert_near(estimate, value):
    assert abs(estimate.value - value) < 3 * estimate.error < 0.2 * value


def test_the_added_rate_leaves_out_the_events_of_the_plain_seed(tables):
    (row,) = (row for row in tables["rate"] if row["pt_threshold"] == 300)
    # Forty events of a picobarn lie in each GeV, and a picobarn is 1e-5 kHz.
    assert_near(row["plain seed"], 900 * 40e-5)
    assert_near(row["tagged seed"], 0.1 * 900 * 40e-5)
    assert_near(row["added to the plain seed"], 0.1 * 200 * 40e-5)
    for row, share in zip(tables["pileup"], (0.1, 0.2), strict=True):
        assert_near(row["tagged seed kHz"], share * 900 * 40e-5)


def test_either_jet_of_an_event_may_fire(tables):
    row = tables["efficiency"][0]
    assert row["events"] == 4000 and row["plain seed"].value < row["tagged seed"].value < row["either"].value
    assert_near(row["tagged seed"], 0.75 * 605 / 800)
    # Each jet then misses 500 GeV with a chance of √5%, which is 0.76 of its resolution of 10%.
    assert row["plain seed 95% at GeV"].value == pytest.approx(500 / (1 - 0.076), abs=20)


def test_the_spectrum_and_the_pileups_are_drawn_from_the_pt_that_the_bit_needs(findings, tables):
    assert all(
        abs(row["qcd_efficiency"].value - 0.1) < 3 * row["qcd_efficiency"].error for row in tables["spectrum"]
    )
    plots = {plot.name: plot for plot in findings.plots}
    untagged = plots["spectrum"].panels[0].curves[0]
    assert untagged.y @ np.diff(untagged.x) == pytest.approx(900 * 40, rel=0.01)
    tagged = plots["pileup"].panels[0].curves[1]
    assert tagged.x.tolist() == [0, 1] and tagged.y[1] / tagged.y[0] == pytest.approx(2, rel=0.1)


def test_injected_peaks_are_found_where_they_are_and_none_without_them(tables):
    nothing, top, w = tables["bumps"]
    assert [row["found"] for row in (nothing, top, w)] == ["no", "yes", "yes"]
    assert top["peak"] == pytest.approx(173, abs=2) and top["sigmas"] > top["sigmas_untagged"]


def test_a_smooth_spectrum_of_uneven_weights_gives_honest_p_values():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(150):
        mass = falling_masses(rng, 1500)
        spectrum = Spectrum(jets_of("qcd", 0, mass, mass).scaled(rng.exponential(size=1500) / mass))
        p_values.append(spectrum.largest_bump(spectrum.contents).p_value)
    assert np.mean(np.less(p_values, 0.05)) < 0.1 and 0.3 < np.median(p_values) < 0.7


def test_the_page_names_the_cores_hash_and_keeps_the_builds_threshold(forest_build, tmp_path):
    table = small_table(4000, seed=5).drop(columns="weight")
    table = table.assign(pt=np.linspace(200, 1200, 4000), cross_section_pb=1.0)
    table["process"] = np.where(table.label, "<script>", "qcd")
    document = tagforge.study("seed", tmp_path, cores=forest_build, test=table, plots="none")
    page = (tmp_path / "seed.html").read_text("utf-8")
    assert file_hash(forest_build / "model.json") in page and "data:image/svg+xml" in page
    assert "&lt;script&gt;" in page and "<script>" not in page
    threshold = pd.read_json(forest_build / "report.json", typ="series")["background_thresholds"]["0.05"]
    passing = (tagforge.predict(forest_build, table)["score_0"] > threshold) & (table.label == 0)
    assert document["tables"]["rate"]["rows"][0]["tagged seed"] == pytest.approx(
        7.5e-5 * passing.sum(), rel=1e-4
    )
