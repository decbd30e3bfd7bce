"""Whole runs of `tagforge simulate`."""

import gzip
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest
from shared_data import SHARED_DATA, needs_shared_data

import tagforge
from tagforge.cli import main
from tagforge.errors import InputError, ToolError
from tagforge.jets.events import Particles, from_pt_eta_phi_mass, invariant_mass, transverse_momentum
from tagforge.jets.simulation.processes import PROCESSES
from tagforge.jets.table import MOMENTUM_COLUMNS, provenance_of
from tagforge.system import process

pytest.importorskip("pythia8mc")
import awkward as ak

from tagforge.jets.simulation import delphes
from tagforge.jets.simulation.pileup import puppi
from tagforge.jets.simulation.pythia import shower_file

needs_delphes = pytest.mark.skipif(
    not process.find_program("DelphesHepMC3"),
    reason="DelphesHepMC3 is neither on the PATH nor named by TAGFORGE_DELPHESHEPMC3",
)
FROM_UNDERLYING_EVENT, FROM_INITIAL_STATE = 33, 43
SMALL = {"events": 40, "shard_events": 10, "pt": (500, 1000), "seed": 3}
ONE_SHARD = {"events": 30, "workers": 1}


def jets_of(samples, path, **options):
    tagforge.simulate(samples, path, **options)
    return pq.read_table(path).to_pandas()


def beside(changed, plain):
    """The same jets of two runs."""
    both = changed.merge(plain, on="event", suffixes=("", "_plain"))
    return both[np.cos(both.jet_phi - both.jet_phi_plain) > 0.9]


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    path = tmp_path_factory.mktemp("serial") / "jets.parquet"
    tagforge.simulate("xgent", path, workers=1, **SMALL)
    return path


@pytest.fixture(scope="module")
def plain_w(tmp_path_factory):
    return jets_of("w", tmp_path_factory.mktemp("w") / "w.parquet", **ONE_SHARD)


@pytest.fixture(scope="module")
def w_events(tmp_path_factory):
    path = tmp_path_factory.mktemp("lhe") / "w.lhe"
    assert tagforge.simulate("w", path, events=20, shard_events=10, zprime=1100) == 20
    return path


def test_columns_describe_the_constituents_and_the_truth(serial):
    jets = pq.read_table(serial).to_pandas()
    sums = np.column_stack(
        [jets[name].map(lambda values: values.sum(dtype=float)) for name in MOMENTUM_COLUMNS]
    )
    np.testing.assert_allclose(transverse_momentum(sums), jets.jet_pt, rtol=1e-5)
    np.testing.assert_allclose(invariant_mass(sums), jets.jet_mass, rtol=1e-3)
    assert len(jets) > 40 and jets.event.value_counts().max() == 2 and jets.event.max() >= 30
    assert jets.jet_pt.between(500, 1000).all() and (jets.jet_eta.abs() < 2).all()
    assert (jets.jet_pt / jets.parton_pt).median() == pytest.approx(1, abs=0.05)
    assert (jets.label == jets.process.map(lambda name: PROCESSES[name].label)).all()
    assert ((jets.flavour > 0) == (jets.label == 0)).all() and {2, 21} <= set(jets.flavour)
    assert not np.isin(np.abs(np.concatenate(jets.pdg_id)), [12, 14, 16]).any()
    assert jets.jet_pt.is_unique


def test_the_stored_settings_repeat_the_run_with_other_workers(serial, tmp_path):
    stored = provenance_of(serial)["settings"]
    assert stored["mass"] == [0, None]
    options = {name: stored[name] for name in SMALL}
    tagforge.simulate(stored["processes"], tmp_path / "jets.parquet", workers=2, **options)
    assert (tmp_path / "jets.parquet").read_bytes() == serial.read_bytes()


def test_a_dask_worker_killed_midway_loses_and_doubles_nothing(serial, tmp_path):
    distributed = pytest.importorskip("distributed")
    output = tmp_path / "jets.parquet"
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        ThreadPoolExecutor() as pool,
    ):
        run = pool.submit(tagforge.simulate, "xgent", output, scheduler=cluster.scheduler_address, **SMALL)
        busy = []
        while not busy:
            assert not run.done(), run.result()
            time.sleep(0.01)
            if any(tmp_path.glob("*.shards/*.parquet")):
                busy = [state for state in list(cluster.scheduler.workers.values()) if state.processing]
        os.kill(cluster.workers[busy[0].name].pid, signal.SIGKILL)
        run.result(timeout=300)
        assert busy[0].address not in cluster.scheduler.workers
    assert output.read_bytes() == serial.read_bytes()


def test_every_process_showers_into_jets_of_its_mass(tmp_path):
    names = [name for name in PROCESSES if name not in ("qcd", "qcd_rate")]
    options = {"zprime": 3300, "resonance_mass": (300, 300), "pt": (1400, np.inf), "workers": 1}
    jets = jets_of(names, tmp_path / "jets.parquet", events=12 * len(names), **options)
    assert set(jets.process) == set(names)
    signal_jets = jets[jets.label > 0]
    ratios = (signal_jets.jet_mass / signal_jets.resonance_mass).groupby(signal_jets.process).median()
    assert ratios.between(0.7, 1.5).all(), ratios
    assert set(jets[jets.process == "zg"].flavour) == {21} and jets[jets.process == "zq"].flavour.max() <= 5
    for name, pdg_id in (("n80_eqq", 11), ("h200_aa80_bbyy", 22)):
        assert (
            jets[jets.process == name].pdg_id.map(lambda ids, hard=pdg_id: hard in abs(ids[:3])).mean() > 0.7
        )


def test_signal_and_qcd_get_the_same_radiation_and_underlying_event(tmp_path):
    counts = {}
    for name in ("qcd", "mi_uu"):
        tagforge.simulate(name, tmp_path / f"{name}.lhe", events=300, pt=(500, 700))
        batches = shower_file(tmp_path / f"{name}.lhe", 300, np.random.default_rng(0), name)
        statuses = np.abs(np.concatenate([ak.to_numpy(ak.flatten(batch.prt.status)) for batch in batches]))
        counts[name] = np.bincount(statuses)[[FROM_UNDERLYING_EVENT, FROM_INITIAL_STATE]]
    assert counts["mi_uu"] == pytest.approx(counts["qcd"], rel=0.12)


def test_the_z_of_an_exported_event_has_decayed_to_neutrinos(tmp_path):
    tagforge.simulate(["zq", "zg"], tmp_path / "z.lhe", events=10)
    text = (tmp_path / "z.lhe").read_text()
    assert text.count("\n23 2 ") == text.count("\n-12 1 3 3 ") == 10


def test_pileup_adds_to_the_same_events(plain_w, tmp_path):
    jets = beside(jets_of("w", tmp_path / "jets.parquet", pileup=30, **ONE_SHARD), plain_w)
    added = jets.jet_pt - jets.jet_pt_plain
    flagged = [np.hypot(jet.px, jet.py)[jet.from_pileup].sum() for jet in jets.itertuples()]
    # A collision brings about 0.8 GeV to a unit of area, and the jet's is 2.
    assert 30 < added.median() < 70
    assert np.median(np.abs(flagged - added)) < 6


def test_puppi_restores_the_jets_under_200_collisions(plain_w, tmp_path):
    jets = beside(jets_of("w", tmp_path / "jets.parquet", pileup=200, puppi=True, **ONE_SHARD), plain_w)
    assert len(jets) > 0.9 * len(plain_w)
    assert (jets.jet_pt / jets.jet_pt_plain).median() == pytest.approx(1, abs=0.02)
    assert (jets.jet_mass / jets.jet_mass_plain).median() == pytest.approx(1, abs=0.15)


def test_puppi_keeps_a_hard_photon_far_from_any_track():
    rng = np.random.default_rng(0)
    pt, eta = np.r_[300, 1, np.ones(400)], np.r_[1.5, 1.5, rng.uniform(-1, 1, 400)]
    momenta = from_pt_eta_phi_mass(pt, eta, rng.uniform(-1, 1, 402), 0)
    ids = np.r_[22, 22, np.full(400, 211)].astype(np.int32)
    kept = puppi(Particles(np.array([0, 402]), momenta, ids, np.arange(402) >= 100), 200)
    assert transverse_momentum(kept.momenta[kept.pdg_ids == 22]).tolist() == pytest.approx([300])
    assert len(kept.momenta) == 99


def test_cuts_only_remove_jets_and_particles(plain_w, tmp_path):
    jets = jets_of("w", tmp_path / "jets.parquet", mass=(65, 90), min_particle_pt=2, **ONE_SHARD)
    assert len(jets) and jets.jet_mass.between(65, 90).all()
    assert min(np.hypot(jet.px, jet.py).min() for jet in jets.itertuples()) >= 2
    assert len(beside(jets, plain_w)) == len(jets)


@needs_delphes
def test_delphes_smears_the_same_events_reproducibly(plain_w, tmp_path):
    jets = beside(jets_of("w", tmp_path / "a.parquet", detector="cms", **ONE_SHARD), plain_w)
    response = jets.jet_pt / jets.jet_pt_plain
    assert len(jets) > 0.7 * len(plain_w)
    assert response.median() == pytest.approx(1, abs=0.05) and 0.01 < response.std() < 0.2
    assert jets.px.map(len).mean() < 0.85 * jets.px_plain.map(len).mean()
    tagforge.simulate("w", tmp_path / "b.parquet", detector="cms", **ONE_SHARD)
    assert (tmp_path / "a.parquet").read_bytes() == (tmp_path / "b.parquet").read_bytes()


@needs_delphes
def test_delphes_takes_a_first_event_without_tracks(tmp_path):
    photons = from_pt_eta_phi_mass(np.array([100.0, 200]), np.zeros(2), np.zeros(2), 0)
    events = Particles(np.array([0, 1, 2]), photons, np.array([22, 22]))
    (seen,) = delphes.detect([events], tmp_path, np.random.default_rng(0))
    assert transverse_momentum(seen.sums()) == pytest.approx([100, 200], rel=0.1)


def test_without_delphes_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGFORGE_DELPHESHEPMC3", str(tmp_path / "absent"))
    with pytest.raises(ToolError, match="conda-forge"):
        tagforge.simulate("w", tmp_path / "jets.parquet", detector="cms")


def test_a_les_houches_file_as_madgraph_saves_it(w_events, tmp_path, capsys):
    text = '<?xml version="1.0"?>\n' + w_events.read_text().replace(" 0 0 3 1\n", " 0 0 -4 1\n")
    text = text.replace("<event>\n8 1 1 ", '  <event npLO=" -1 ">\n8 1 0.25 ')
    path = tmp_path / "my run.lhe.gz"
    path.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    options = ["--label", "2", "--leading", "2", "--shard-events", "8", "--workers", "1"]
    assert main(["simulate", str(path), "-o", str(tmp_path / "jets.parquet"), *options]) == 0
    jets = pq.read_table(tmp_path / "jets.parquet").to_pandas()
    assert f"Wrote {len(jets)} jets" in capsys.readouterr().out
    assert len(jets) > 32 and jets.event.max() == 19 and jets.event.value_counts().max() == 2
    assert 78 < jets.jet_mass.median() < 105
    assert (set(jets.label), set(jets.event_weight), set(jets.process)) == ({2}, {0.25}, {"my run"})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "is cut off"),
        (lambda text: text + text, "several files joined"),
        (lambda text: "", "neither a Les Houches"),
        (lambda text: text[: text.index("<event>")] + "</LesHouchesEvents>", "holds no event"),
        (lambda text: text.replace("2212 2212", "x"), "Pythia cannot read it"),
        (lambda text: text.replace("\n24 2 ", "\n987654 2 ", 7), "Pythia failed on"),
    ],
)
def test_a_damaged_les_houches_file_is_refused(w_events, tmp_path, damage, message):
    (tmp_path / "bad.lhe").write_text(damage(w_events.read_text()))
    with pytest.raises(InputError, match=f"bad.lhe: .*{message}"):
        tagforge.simulate(tmp_path / "bad.lhe", tmp_path / "jets.parquet", workers=1)
    assert os.listdir(tmp_path) == ["bad.lhe"]


@pytest.mark.parametrize("version", ["hepmc3", "hepmc2"])
def test_hepmc_events_in_mev_give_their_known_jets(tmp_path, version):
    import pyhepmc

    path = tmp_path / "events.hepmc"
    with pyhepmc.open(path, "w", format=version) as file:
        for number in range(5):
            event, vertex = pyhepmc.GenEvent(pyhepmc.Units.MEV, pyhepmc.Units.MM), pyhepmc.GenVertex()
            vertex.add_particle_in(pyhepmc.GenParticle((0, 0, 1, 1), 2212, 4))
            momenta = from_pt_eta_phi_mass([300 + number, 100, 900, 250], np.zeros(4), [0, 0, 0, 3], 0)
            for vector, pdg_id in zip(1000 * momenta, (211, 22, 12, 22), strict=True):
                vertex.add_particle_out(pyhepmc.GenParticle(vector, pdg_id, 1))
            event.add_vertex(vertex)
            event.weights = [number + 0.5]
            file.write(event)
    jets = jets_of(path, tmp_path / "jets.parquet", events=4, shard_events=3, workers=1)
    assert jets.jet_pt.tolist() == [400, 401, 402, 403] and jets.event.tolist() == [0, 1, 2, 3]
    assert jets.event_weight.tolist() == [0.5, 1.5, 2.5, 3.5] and "label" not in jets

    path.write_bytes(path.read_bytes()[:-250])
    with pytest.raises(InputError, match=f"{path}.*cut short"):
        tagforge.simulate(path, tmp_path / "jets.parquet", shard_events=3, workers=1)


@needs_shared_data
def test_real_hepmc_events_do_not_depend_on_the_shards(tmp_path):
    path = SHARED_DATA / "jets" / "jetreconstruction-jl" / "sk_example_HS.hepmc.zst"
    options = {"pt": (20, np.inf), "leading": 3, "workers": 1}
    assert tagforge.simulate(path, tmp_path / "whole.parquet", **options) > 3
    tagforge.simulate(path, tmp_path / "cut.parquet", shard_events=2, **options)
    assert pq.read_table(tmp_path / "whole.parquet").equals(pq.read_table(tmp_path / "cut.parquet"))


def test_the_list_names_every_process(capsys):
    with pytest.raises(SystemExit):
        main(["simulate", "--list"])
    assert set(PROCESSES) | {"xgent", "std1500"} <= set(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "jets.root"], "end the name in .parquet"),
        (["-o", "jets.lhe", "--pileup", "5"], "--pileup needs a jet table"),
        (["-o", "jets.parquet", "--workers", "0"], "--workers 0"),
    ],
)
def test_bad_outputs_get_one_line(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert main(["simulate", "w", *arguments]) == 2
    assert message in capsys.readouterr().err and not os.listdir(tmp_path)
