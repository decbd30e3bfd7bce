"""Runs a compiled loop over jets on several threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from tagforge.errors import InputError
from tagforge.jets.events import Particles, fault_in
from tagforge.jets.substructure.tree import Tree, new_tree

_BATCH_JETS = 512


def in_batches(jets: Particles, work: Callable[[Tree, int, int], None], threads: int) -> None:
    """Call `work(tree, first, stop)` on ranges of jets that together cover all."""
    if fault := fault_in(jets):
        raise InputError(f"Jet {fault[0] + 1} {fault[1]}.")
    most = int(jets.counts.max(initial=0))
    if threads == 1:
        work(new_tree(most), 0, len(jets))
        return

    def batch(first: int) -> None:
        work(new_tree(most), first, min(first + _BATCH_JETS, len(jets)))

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(batch, range(0, len(jets), _BATCH_JETS)))
