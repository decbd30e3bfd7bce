"""The datasets of an HDF5 file, and the other files that hold their values.

HDF5 reads fill values, without a word, wherever a virtual dataset's source or an external file falls short.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import h5py

from tagforge.errors import InputError

Datasets = dict[str, h5py.Dataset]
_MOST_LEVELS = 16
_FIX = "Restore that, or copy the values into one file."


def groups_of(path: Path, file: h5py.File) -> dict[str, tuple[h5py.Group, Datasets]]:
    """Each group with its datasets, in its own order. Unlike `visititems`, this follows links."""
    found, queue, seen = {}, [("/", file["/"])], {file["/"].id}
    for place, group in queue:
        members = {name: group.get(name) for name in group}
        for name, member in members.items():
            if member is None:
                target = getattr(group.get(name, getlink=True), "filename", "a name that does not exist")
                raise InputError(
                    f"{path}: {place}{name} is a link to {target}, which cannot be opened. {_FIX}"
                )
            # PyTables keeps a table's index in a hidden group.
            if isinstance(member, h5py.Group) and member.id not in seen and not name.startswith("_i_"):
                seen.add(member.id)
                queue.append((f"{place}{name}/", member))
        if datasets := {name: each for name, each in members.items() if isinstance(each, h5py.Dataset)}:
            found[place] = group, datasets
    return found


def files_behind(path: Path) -> list[Path]:
    """Every file from which the values of this one are read."""
    with h5py.File(path, "r") as file:
        datasets = [each for _, members in groups_of(path, file).values() for each in members.values()]
        return list(dict.fromkeys(source for each in datasets for source in sources_of(path, each)))


def sources_of(path: Path, dataset: h5py.Dataset, level: int = 0) -> Iterator[Path]:
    """The files that hold a dataset's values. Refuses one whose values are not all there."""

    def refusal(fault: str) -> InputError:
        return InputError(f"{path}: dataset {dataset.name} {fault}. {_FIX}")

    home = Path(dataset.file.filename)
    yield home
    remaining = dataset.nbytes if dataset.external else 0
    for name, offset, size in dataset.external or ():
        store = Path(_prefixes("HDF5_EXTFILE_PREFIX", home)[0], name)
        needed, remaining = min(size, remaining), max(remaining - size, 0)
        if not store.is_file() or store.stat().st_size < offset + needed:
            raise refusal(f"is stored in {store}, which is missing or too short")
        yield store
    if not dataset.is_virtual:
        return
    if level > _MOST_LEVELS:
        raise refusal(f"is virtual over more than {_MOST_LEVELS} levels")
    mapped, checked = 0, {}
    for mapping in dataset.virtual_sources():
        name, inner = (text.replace("%%", "%") for text in (mapping.file_name, mapping.dset_name))
        if (name, inner) not in checked:
            place = home if name == "." else _virtual_source(home, Path(name))
            if place is None:
                raise refusal(f"is virtual, and its source {name} is missing")
            with h5py.File(place, "r") as file:
                if not isinstance(source := file.get(inner), h5py.Dataset):
                    raise refusal(f"is virtual, and its source {name} has no dataset {inner}")
                checked[name, inner] = source.shape, source.size
                yield from dict.fromkeys(sources_of(path, source, level + 1))
        shape, size = checked[name, inner]
        count = mapping.vspace.get_select_npoints()
        is_whole = mapping.src_space.get_select_type() == h5py.h5s.SEL_ALL
        last = () if is_whole or not count else mapping.src_space.get_select_bounds()[1]
        if (is_whole and size != count) or any(end >= n for end, n in zip(last, shape, strict=False)):
            raise refusal(f"is virtual, and its source {name} no longer has the rows that it maps")
        mapped += count
    if mapped < dataset.size:
        raise refusal(f"is virtual, and has a source for only {mapped:,} of its {dataset.size:,} values")


def _virtual_source(home: Path, name: Path) -> Path | None:
    """In the order in which HDF5 looks."""
    relative = name.name if name.is_absolute() else name
    prefixes = filter(None, _prefixes("HDF5_VDS_PREFIX", home))
    folders = [*map(Path, prefixes), home.parent, Path(), home.resolve().parent]
    places = [folder / relative for folder in folders]
    return next((place for place in [name] * name.is_absolute() + places if place.is_file()), None)


def _prefixes(variable: str, home: Path) -> list[str]:
    return os.environ.get(variable, "").replace("${ORIGIN}", str(home.parent)).split(os.pathsep)
