"""Every kind of file gives the constituents that were put in, or one clear error."""

import gzip
import os
import pickle

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyhepmc
import pytest
import uproot
from shared_data import SHARED_DATA, needs_shared_data

from tagforge.errors import InputError
from tagforge.jets.events import (
    Particles,
    azimuth,
    from_pt_eta_phi_mass,
    offsets_of,
    pseudorapidity,
    transverse_momentum,
)
from tagforge.jets.readers import Clustering, constituents, open_jets, read_jets
from tagforge.jets.substructure import subjettiness
from tagforge.tables import TableFile

COUNTS = np.array([3, 6, 1, 0, 5, 2, 4])
SLOTS = 6
REAL = SHARED_DATA / "jets"
PART = ("part_px", "part_py", "part_pz", "part_energy")


@pytest.fixture
def jets():
    rng, size = np.random.default_rng(0), COUNTS.sum()
    momenta = from_pt_eta_phi_mass(rng.uniform(30, 90, size), *rng.uniform(-0.2, 0.2, (2, size)), 0.0)
    return Particles(offsets_of(COUNTS), momenta)


@pytest.fixture(autouse=True)
def tiny_chunks(monkeypatch):
    monkeypatch.setattr(constituents, "_CHUNK_JETS", 3)
    monkeypatch.setattr("tagforge.jets.readers.reading._CHUNKS_PER_PART", 2)


def read_all(path, clustering=None):
    chunks = list(read_jets(path, clustering))
    counts = np.concatenate([chunk.constituents.counts for chunk in chunks])
    momenta = np.concatenate([chunk.constituents.momenta for chunk in chunks])
    table = pa.concat_tables([pa.table(dict(chunk.columns)) for chunk in chunks])
    return Particles(offsets_of(counts), momenta), table.to_pydict()


def assert_same(found, expected):
    np.testing.assert_array_equal(found.offsets, expected.offsets)
    np.testing.assert_allclose(found.momenta, expected.momenta, rtol=1e-6)


def padded(jets):
    matrix = np.zeros((len(jets), SLOTS, 4))
    matrix[np.arange(SLOTS) < jets.counts[:, None]] = jets.momenta
    return matrix


def lists(jets, names=("px", "py", "pz", "E")):
    return {
        name: ak.unflatten(part.copy(), jets.counts) for name, part in zip(names, jets.momenta.T, strict=True)
    }


def write_lists(path, columns, **options):
    pq.write_table(pa.table({name: ak.to_list(values) for name, values in columns.items()}), path, **options)
    return path


def write_root(path, name, branches):
    with uproot.recreate(path) as file:
        file.mktree(name, {key: ak.Array(values).type.content for key, values in branches.items()}).extend(
            branches
        )
    return path


@pytest.mark.parametrize("names", [("px", "py", "pz", "E"), ("PX", "Py ", "pz", "e"), PART])
@pytest.mark.parametrize("group_rows", [1, 4, 100])
def test_jet_tables(jets, tmp_path, names, group_rows):
    columns = lists(jets, names) | {"note": list("abcdefg")}
    found, passed = read_all(write_lists(tmp_path / "j.parquet", columns, row_group_size=group_rows))
    assert_same(found, jets)
    assert passed == {"note": list("abcdefg")}


def test_a_missing_list_is_an_empty_jet(tmp_path):
    columns = {
        name: [None, [value]] for name, value in zip(("px", "py", "pz", "E"), (3, 0, 4, 5), strict=True)
    }
    found, _ = read_all(write_lists(tmp_path / "j.parquet", columns))
    assert (found.counts.tolist(), found.momenta.tolist()) == ([0, 1], [[3, 0, 4, 5]])


@pytest.mark.parametrize("layout", ["fixed", "table", "parquet"])
def test_top_tagging(jets, tmp_path, layout):
    names = [f"{part}_{slot}" for slot in range(SLOTS) for part in ("E", "PX", "PY", "PZ")]
    frame = pd.DataFrame(padded(jets)[..., [3, 0, 1, 2]].reshape(len(jets), -1).astype("f4"), columns=names)
    frame = frame.assign(truthE=np.float32(7), ttv=0, is_signal_new=[0, 1, 1, 0, 0, 1, 0])
    path = tmp_path / "train.h5"
    if layout == "parquet":
        frame.to_parquet(path)
    else:
        frame.to_hdf(path, key="table", format=layout, complib="blosc", complevel=9)
    found, passed = read_all(path)
    assert_same(found, jets)
    assert (passed["label"], passed["truthE"]) == ([0, 3, 3, 0, 0, 3, 0], [7] * 7)
    assert open_jets(path).jet_definition == {"radius": "0.8"}


def test_pandas_column_names_are_not_unpickled(tmp_path):
    class Marks:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    pd.DataFrame({"a": [1.0]}).to_hdf(tmp_path / "t.h5", key="table", format="table")
    with h5py.File(tmp_path / "t.h5", "a") as file:
        file["table/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(Marks(), 0))
    with pytest.raises(InputError):
        open_jets(tmp_path / "t.h5")
    assert not (tmp_path / "ran").exists()


def test_jetclass(jets, tmp_path):
    kinds = np.array(["QCD", "Hbb", "H4q", "Tbqq", "Wqq", "Hqql", "QCD"])
    branches = lists(jets, PART) | {f"label_{kind}": kinds == kind for kind in dict.fromkeys(kinds)}
    branches |= {"part_charge": branches["part_px"], "jet_tau1": np.full(7, 0.5)}
    found, passed = read_all(write_root(tmp_path / "a:b.root", "tree", branches))
    assert_same(found, jets)
    assert passed["label"] == [0, 2, 4, 3, 2, 3, 0]
    assert "jet_tau1" in passed and "part_charge" not in passed


@pytest.mark.parametrize("suffix", ["npz", "h5"])
@pytest.mark.parametrize("polar", [False, True])
def test_zero_padded_arrays(jets, tmp_path, suffix, polar):
    matrix = padded(jets)
    arrays = dict(zip(PART, np.moveaxis(matrix, -1, 0), strict=True))
    if polar:
        angles = {"part_eta": pseudorapidity(matrix), "part_phi": azimuth(matrix)}
        arrays = {"part_pt": transverse_momentum(matrix), **angles, "part_energy": matrix[..., 3]}
    arrays["label"] = np.arange(7)
    path = tmp_path / f"jets.{suffix}"
    if suffix == "npz":
        np.savez_compressed(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    found, passed = read_all(path)
    assert_same(found, jets)
    assert passed == {"label": list(range(7))}


def test_delphes_objects_are_clustered(tmp_path):
    def objects(name, size, *events):
        values = ak.Array(
            [[dict(zip((size, "Eta", "Phi"), row, strict=True)) for row in rows] for rows in events]
        )
        return {f"{name}.{field}": values[field] * 1.0 for field in values.fields}

    branches = objects("EFlowTrack", "PT", [(100, 0, 0), (70, 1, 3)], [], [(5, 0, 0)], [(90, 3, 0)])
    branches |= objects("EFlowPhoton", "ET", [(40, 0.3, 0)], [], [(60, 0, 2)], [])
    branches |= objects("EFlowNeutralHadron", "ET", [(10, 1, -3)], [], [], [])
    branches["Event.Number"] = ak.Array([[11], [12], [13], [14]])
    path = write_root(tmp_path / "delphes.root", "Delphes", branches)
    found, passed = read_all(path)
    assert (found.counts.tolist(), passed) == ([2, 2, 1], {"event": [11, 11, 13]})
    np.testing.assert_allclose(transverse_momentum(found.momenta), [100, 40, 70, 10, 60])
    assert read_all(path, Clustering(0.1, 50, 4))[1]["event"] == [11, 11, 13, 14]
    del branches["EFlowPhoton.ET"]
    with pytest.raises(InputError, match="TreeWriter"):
        open_jets(write_root(path, "Delphes", branches))


def write_hepmc(path, unit=pyhepmc.Units.GEV, scale=1):
    with pyhepmc.open(path, "w") as file:
        for number in range(3):
            event, vertex = pyhepmc.GenEvent(unit, pyhepmc.Units.MM), pyhepmc.GenVertex()
            event.event_number = number
            vertex.add_particle_in(pyhepmc.GenParticle((900 * scale, 0, 0, 900 * scale), 21, 2))
            for pdg_id, pt in ((211, 100 + number), (-14, 50), (22, 30)):
                vertex.add_particle_out(pyhepmc.GenParticle((pt * scale, 0, 0, pt * scale), pdg_id, 1))
            event.add_vertex(vertex)
            file.write(event)
    return path


@pytest.mark.parametrize(
    ("name", "unit", "scale"),
    [("e.hepmc", "GEV", 1), ("e.hepmc.gz", "MEV", 1000), ("e.xz", "GEV", 1), ("e.bz2", "GEV", 1)],
)
def test_hepmc_gives_visible_final_particles_in_gev(tmp_path, name, unit, scale):
    found, passed = read_all(write_hepmc(tmp_path / name, getattr(pyhepmc.Units, unit), scale))
    np.testing.assert_allclose(found.momenta[:, 0], [100, 30, 101, 30, 102, 30])
    assert passed["event"] == [0, 1, 2]


@pytest.mark.parametrize("damage", ["mid-line", "mid-event", "lost line", "gzip"])
def test_damaged_hepmc_is_refused(tmp_path, damage):
    text = write_hepmc(tmp_path / "whole.hepmc").read_bytes()
    last = text.rindex(b"\nP ") + 1
    first = text.index(b"\nP 2")
    path = tmp_path / ("cut.gz" if damage == "gzip" else "cut.hepmc")
    cut = {
        "mid-line": text[: last + 30],
        "mid-event": text[:last],
        "lost line": text[:first] + text[text.index(b"\nP 3") :],
        "gzip": gzip.compress(text)[:-30],
    }
    path.write_bytes(cut[damage])
    with pytest.raises(InputError, match="damaged"):
        read_all(path)


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "count", "medians"),
    [("pfnano.root", 24, [0.89, 0.83, 0.82, 0.82]), ("nano_tt_v15.root", 62, [0.91, 0.92, 0.88, 0.87])],
)
def test_cms_constituents_rebuild_the_jet(name, count, medians):
    found, passed = read_all(REAL / "coffea" / name)
    filled = np.flatnonzero(found.counts)
    assert len(filled) == count
    found, passed = found.take(filled), {key: np.array(values)[filled] for key, values in passed.items()}
    pt = transverse_momentum(found.sums())
    np.testing.assert_allclose(pt, passed["FatJet_pt"] * (1 - passed["FatJet_rawFactor"]), rtol=0.005)
    # CMS divides by R0 × the scalar sum and refines its axes, so its τ is below ours by a known ratio.
    scale = pt / (0.8 * np.bincount(found.groups, transverse_momentum(found.momenta)))
    ours = subjettiness(found, [f"{n}:1" for n in range(1, 5)]) * scale[:, None]
    stored = np.column_stack([passed[f"FatJet_tau{n}"] for n in range(1, 5)])
    np.testing.assert_allclose(np.median(stored / ours, axis=0), medians, atol=0.006)


@needs_shared_data
def test_stored_tau_is_no_substitute():
    with pytest.raises(InputError, match="another quantity"):
        open_jets(REAL / "scikit-hep-testdata/nanoAOD_2015_CMS_Open_Data_ttbar.root")


@needs_shared_data
@pytest.mark.parametrize("name", ["sk_example_HS.hepmc.zst", "events.eeH.hepmc3.zst"])
def test_real_hepmc(name):
    found, _ = read_all(REAL / "jetreconstruction-jl" / name)
    assert len(found) > 20 and transverse_momentum(found.sums()).min() >= 20


def test_nanoaod_indices_outside_their_event_are_refused(tmp_path):
    branches = {
        name: ak.Array([[1.0], [1.0]])
        for name in ("FatJet_pt", *(f"PFCand_{k}" for k in ("pt", "eta", "phi", "mass")))
    }
    branches |= {"FatJetPFCand_jetIdx": ak.Array([[0], [0]]), "FatJetPFCand_pfCandIdx": ak.Array([[1], [0]])}
    with pytest.raises(InputError, match="pfCandIdx points outside"):
        read_all(write_root(tmp_path / "skim.root", "Events", branches))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"px": [[1.0], [1.0, 2.0]]}, "differ in length"),
        ({"px": [[1.0], [None]]}, "jet 2 has a momentum that is missing"),
        ({"px": [[1.0], [9.0]]}, "jet 2 has a particle with less energy"),
        ({"px": [1.0, 1.0]}, "list of numbers"),
        ({"px": [["1"], ["1"]]}, "list of numbers"),
    ],
)
def test_bad_jet_tables(tmp_path, change, message):
    columns = {
        name: [[value], [value]] for name, value in (("px", 1.0), ("py", 1.0), ("pz", 1.0), ("E", 2.0))
    }
    with pytest.raises(InputError, match=f"bad.parquet: .*{message}"):
        read_all(write_lists(tmp_path / "bad.parquet", columns | change))


def test_files_that_hold_no_jets(jets, tmp_path):
    whole = write_lists(tmp_path / "j.parquet", lists(jets))
    (tmp_path / "cut").write_bytes(whole.read_bytes()[:-20])
    (tmp_path / "empty").touch()
    write_lists(tmp_path / "flat", {"mass": [1.0]})
    causes = {
        "cut": "damaged",
        "empty": "not Parquet",
        "flat": "no constituents",
        "gone": "not exist",
        ".": "regular",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            open_jets(tmp_path / name)
    with pytest.raises(InputError, match="given twice"):
        open_jets([whole, whole])


def polar(jets):
    return [measure(jets.momenta) for measure in (transverse_momentum, pseudorapidity, azimuth)]


def test_the_jets_of_the_hls4ml_data_set(jets, tmp_path):
    slots = np.zeros((len(COUNTS), SLOTS, 5))
    slots[np.arange(SLOTS) < COUNTS[:, None], :4] = jets.momenta
    with h5py.File(tmp_path / "jets.h5", "w") as file:
        file["jetConstituentList"], file["jetImage"] = slots, np.zeros((len(COUNTS), 10, 10))
        file["particleFeatureNames"] = [f"j1_{name}" for name in ["px", "py", "pz", "e", "erel", "pdgid"]]
        file["jetFeatureNames"] = [f"j_{name}" for name in ["pt", "g", "q", "w", "z", "t", "undef"]]
        file["jets"] = np.column_stack([np.arange(7), np.eye(6)[[0, 1, 2, 3, 4, 5, 0]]])
    found, columns = read_all(tmp_path / "jets.h5")
    assert_same(found, jets)
    assert columns["label"] == [0, 0, 2, 2, 3, None, 0] and columns["j_pt"] == [*range(7)]


@pytest.mark.parametrize("has_truth", [False, True])
def test_the_events_of_the_lhc_olympics(jets, tmp_path, has_truth):
    slots = np.zeros((len(COUNTS), 700, 3))
    slots[np.arange(700) < COUNTS[:, None]] = np.column_stack(polar(jets))
    rows = np.column_stack([slots.reshape(len(COUNTS), -1), *[np.arange(7) % 2] * has_truth])
    pd.DataFrame(rows).to_hdf(tmp_path / "events.h5", key="df")
    found, columns = read_all(tmp_path / "events.h5")
    np.testing.assert_allclose(found.sums(), jets.sums()[COUNTS > 0])
    assert columns == {"event": [0, 1, 2, 4, 5, 6]} | ({"label": [0, 1, 0, 0, 1, 0]} if has_truth else {})


def test_any_tree_and_branches_may_be_chosen(jets, tmp_path):
    branches = {
        name: ak.unflatten(values, COUNTS) for name, values in zip(("et", "y", "f"), polar(jets), strict=True)
    }
    with uproot.recreate(tmp_path / "ntuple.root") as file:
        for name in ("a/towers", "b/towers"):
            file.mktree(name, branches | {"genWeight": np.arange(7.0) - 1, "other": np.arange(7)})
    columns = {"part_pt": "et", "part_eta": "y", "part_phi": "f", "weight": "genWeight"}
    chosen = TableFile(tmp_path / "ntuple.root", "b/towers", columns)
    found, passed = read_all(chosen)
    assert_same(found, jets)
    assert passed == {"weight": [-1, 0, 1, 2, 3, 4, 5]}
    assert read_all(chosen, Clustering(whole_events=True))[1]["event"] == [0, 1, 2, 4, 5, 6]
