"""Files with one row for each jet: our jet tables, JetClass, the top-tagging set and padded arrays."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from tagforge.jets.events import Particles, from_pt_eta_phi_mass, offsets_of
from tagforge.jets.readers.layout import JetLayout, Unusable, flattened
from tagforge.jets.readers.stores import Columns
from tagforge.jets.table import MOMENTUM_COLUMNS, Jets
from tagforge.tables.source import folded

_CHUNK_JETS = 4096
_PUBLIC_SETS_RADIUS = 0.8
_POLAR = ("part_pt", "part_eta", "part_phi")
_POLAR_SPELLINGS = ((*_POLAR, "part_energy"), (*_POLAR, "part_mass"), _POLAR)
_SPELLINGS = (MOMENTUM_COLUMNS, ("part_px", "part_py", "part_pz", "part_energy"), *_POLAR_SPELLINGS)
MOMENTUM_NAMES = {name for spelling in _SPELLINGS for name in spelling}
_TAGS = ("pdg_id", "from_pileup")
_NUMBERED = re.compile(r"(px|py|pz|e)_\d+")
# A charged lepton counts as a prong, as in the papers' N → eqq.
_JETCLASS_PRONGS = {
    "QCD": 0, "Hbb": 2, "Hcc": 2, "Hgg": 2, "H4q": 4, "Hqql": 3, "Zqq": 2, "Wqq": 2, "Tbqq": 3, "Tbl": 2,
}  # fmt: skip
_TOP_PRONGS = 3


def _find(names: Sequence[str], wanted: Sequence[str]) -> list[str] | None:
    """The columns with these names, in any letter case."""
    spelled: dict[str, list[str]] = {}
    for name in names:
        spelled.setdefault(folded(name), []).append(name)
    if not all(folded(name) in spelled for name in wanted):
        return None
    found = [[name] * names.count(name) or spelled[folded(name)] for name in wanted]
    if namesakes := next((matches for matches in found if len(matches) > 1), None):
        raise Unusable(
            f"columns {namesakes[0]!r} and {namesakes[1]!r} have the same name. Rename or remove one"
        )
    return [matches[0] for matches in found]


def list_layout(names: Sequence[str]) -> JetLayout | None:
    for spelling in _SPELLINGS:
        if components := _find(names, spelling):
            break
    else:
        return None
    ours = spelling is MOMENTUM_COLUMNS
    tags = [tag for tag in _TAGS if ours and tag in names]
    others = [
        name for name in names if name not in (*components, *tags) and (ours or not name.startswith("part_"))
    ]

    def convert(columns: Columns) -> Jets:
        lists = [tag for tag in tags if pa.types.is_nested(columns[tag].type)]
        offsets, values = flattened(columns, [*components, *lists])
        if spelling in _POLAR_SPELLINGS:
            momenta = from_pt_eta_phi_mass(
                values[0], values[1], values[2], values[3] if "part_mass" in spelling else 0.0
            )
            if "part_energy" in spelling:
                momenta[:, 3] = values[3]
        else:
            momenta = np.stack(values[:4], axis=1, dtype=np.float64)
        tagged = dict(zip(lists, values[len(spelling) :], strict=True))
        particles = Particles(offsets, momenta, tagged.get("pdg_id"), tagged.get("from_pileup"))
        passed = {name: columns[name] for name in (*others, *tags) if name not in lists}
        return Jets(without_padding(particles), _with_label(passed))

    public = "label_QCD" in names or "is_signal_new" in names
    return JetLayout(
        [*components, *tags, *others], convert, _CHUNK_JETS, _PUBLIC_SETS_RADIUS if public else None
    )


def numbered_layout(names: Sequence[str]) -> JetLayout | None:
    """E_0, PX_0, PY_0, PZ_0, E_1, …"""
    numbered = [name for name in names if _NUMBERED.fullmatch(folded(name))]
    slots = -(-len(numbered) // 4)
    components = _find(numbered, [f"{part}_{slot}" for slot in range(slots) for part in MOMENTUM_COLUMNS])
    if not components:
        return None
    others = [name for name in names if not _NUMBERED.fullmatch(folded(name))]

    def convert(columns: Columns) -> Jets:
        matrix = np.array([columns[name].to_numpy(False) for name in components], np.float64).T
        particles = Particles(offsets_of(np.full(len(matrix), slots)), matrix.reshape(-1, 4))
        return Jets(without_padding(particles), _with_label({name: columns[name] for name in others}))

    return JetLayout(names, convert, _CHUNK_JETS, _PUBLIC_SETS_RADIUS if "is_signal_new" in names else None)


def without_padding(particles: Particles) -> Particles:
    momenta = particles.momenta
    if momenta[:, 3].all():
        return particles
    return particles.where(np.count_nonzero(momenta, axis=1) > 0)


def one_hot_prongs(columns: Mapping[str, pa.Array], prongs: Mapping[str, int]) -> pa.Array:
    """The `prongs` of the column that marks each jet. Null where none does, or several."""
    marks = np.array([columns[name].to_numpy(False) for name in prongs]) > 0
    return pa.array(np.array([*prongs.values()], np.int8)[marks.argmax(axis=0)], mask=marks.sum(axis=0) != 1)


def _with_label(columns: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
    """Adds the number of prongs where a public set's own columns tell it."""
    columns = dict(columns)
    if "label_QCD" in columns:
        classes = {f"label_{name}": prongs for name, prongs in _JETCLASS_PRONGS.items()}
        label = one_hot_prongs(columns, {name: classes[name] for name in classes if name in columns})
    elif "is_signal_new" in columns:
        label = pa.array(_TOP_PRONGS * (columns["is_signal_new"].to_numpy(False) > 0).astype(np.int8))
    else:
        return columns
    if "label" in columns:
        columns["input_label"] = columns["label"]
    return columns | {"label": label}
