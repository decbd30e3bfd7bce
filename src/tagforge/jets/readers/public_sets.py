"""The events of the LHC Olympics 2020, and the jets of the hls4ml LHC jet data set."""

import numpy as np
import pyarrow as pa

from tagforge.jets.events import Particles, from_pt_eta_phi_mass, offsets_of
from tagforge.jets.readers.constituents import one_hot_prongs, without_padding
from tagforge.jets.readers.layout import JetLayout, Unusable
from tagforge.jets.readers.stores import Columns, Store
from tagforge.jets.table import Jets
from tagforge.tables.arrays import text_of

_OLYMPICS_PARTICLES = 700
_CHUNK_EVENTS, _CHUNK_JETS = 500, 2048
_LIST, _FIELDS = "jetConstituentList", "particleFeatureNames"
_MOMENTUM = ("j1_px", "j1_py", "j1_pz", "j1_e")
_PRONGS = {"j_g": 0, "j_q": 0, "j_w": 2, "j_z": 2, "j_t": 3}


def olympics_layout(store: Store) -> JetLayout | None:
    """Numbered columns with pT, η and φ of each particle. Outside the black boxes a last one marks signal."""
    numbers = [str(k) for k in range(3 * _OLYMPICS_PARTICLES)]
    truth = [name for name in store.names if name == str(len(numbers))]
    if set(store.names) != {*numbers, *truth}:
        return None

    def convert(columns: Columns) -> Jets:
        rows = np.array([columns[name].to_numpy(False) for name in numbers], np.float64).T
        pt, eta, phi = rows.reshape(-1, 3).T
        momenta = from_pt_eta_phi_mass(pt, eta, phi, 0.0)
        events = Particles(offsets_of(np.full(len(rows), _OLYMPICS_PARTICLES)), momenta)
        return Jets(without_padding(events), {"label": columns[truth[0]].cast(pa.int8())} if truth else {})

    return JetLayout([*numbers, *truth], convert, _CHUNK_EVENTS, whole_events=True)


def hls4ml_layout(store: Store) -> JetLayout | None:
    if not {_LIST, _FIELDS} <= set(store.names):
        return None
    fields = [text_of(name) for name in next(store.read([_FIELDS], 0, 1000, 1000))[_FIELDS].to_pylist()]
    if not set(_MOMENTUM) <= set(fields):
        raise Unusable(f"its {_FIELDS} lack {', '.join(_MOMENTUM)}. Give the data set's original file")
    of_jets = [name for name in store.names if name.startswith("j_")]

    def convert(columns: Columns) -> Jets:
        jets, slots = len(columns[_LIST]), columns[_LIST].type.list_size
        values = columns[_LIST].flatten().flatten().to_numpy().reshape(jets * slots, -1)
        momenta = values[:, [*map(fields.index, _MOMENTUM)]].astype(np.float64)
        passed = {name: columns[name] for name in of_jets}
        if _PRONGS.keys() <= passed.keys():
            passed["label"] = one_hot_prongs(passed, _PRONGS)
        return Jets(without_padding(Particles(offsets_of(np.full(jets, slots)), momenta)), passed)

    return JetLayout([_LIST, *of_jets], convert, _CHUNK_JETS, radius=0.8)
