"""Parton-level events for the shower.

Pythia supplies 2 → 2 scatterings. A background keeps them; a signal keeps their kinematics and puts a
resonance and its conjugate in place of the two products, so that each event gives two jets.
"""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.jets.events import rapidity, transverse_momentum
from tagforge.jets.simulation.decays import (
    BOTTOM,
    DOWN,
    GLUON,
    UP,
    Z_BOSON,
    Floats,
    Link,
    Particle,
    breakup_momentum,
    decay_chain,
    is_quark,
)
from tagforge.jets.simulation.les_houches import Event, particle_line
from tagforge.jets.simulation.processes import ANY_MASS, INVISIBLE_Z, PROCESSES, Z_MASS, Process
from tagforge.jets.simulation.pythia import start_pythia
from tagforge.jets.simulation.settings import HADRONISATION_MARGIN, Settings

_PB_PER_MB = 1e9
_FLATTENING_BINS = 40
# For rates, in units of the jets' least pT: where the partons start, and from where they thin out.
_RATE_PARTONS_FROM, _RATE_TAIL_FROM = 0.5, 4
_MAX_POOL_ROUNDS = 200
_MAX_MOMENTUM_FRACTION = 0.9


@dataclass(frozen=True)
class _Scatterings:
    """Events × (two incoming, two outgoing). The mean of `cross_section` is the process's, in pb."""

    pdg_ids: NDArray[np.int64]
    colours: NDArray[np.int64]
    momenta: Floats
    masses: Floats
    cross_section: Floats

    def rows(self, chosen: NDArray) -> "_Scatterings":
        return _Scatterings(*(values[chosen] for values in vars(self).values()))


@dataclass(frozen=True)
class Truth:
    """What each event holds. Over a run, a background's `cross_section` adds up to its total in pb."""

    process: NDArray[np.str_]
    label: NDArray[np.int8]
    pdg_ids: NDArray[np.int64]
    b_quarks: NDArray[np.int8]
    pt: Floats
    resonance_mass: Floats
    cross_section: Floats


def hard_events(settings: Settings, shard: int, rng: np.random.Generator) -> tuple[list[Event], Truth]:
    assert settings.events is not None
    cycle, first = settings.processes, shard * settings.shard_events
    last = min(first + settings.shard_events, settings.events)
    names = [cycle[event % len(cycle)] for event in range(first, last)]
    rounds, rest = divmod(settings.events, len(cycle))
    in_run = {name: rounds * times + cycle[:rest].count(name) for name, times in Counter(cycle).items()}
    by_source: dict[tuple[Process, float | None], list[str]] = defaultdict(list)
    for name in names:
        by_source[_source(PROCESSES[name], settings)].append(name)

    bodies: list[Event] = []
    parts = []
    for (source, zprime), wanted in by_source.items():
        drawn = _draw_scatterings(source, zprime, len(wanted), settings, rng)
        for name in dict.fromkeys(wanted):
            process, events = PROCESSES[name], drawn.rows(np.array(wanted) == name)
            if process.resonance:
                events = _as_resonance_pairs(events, process, zprime, settings, rng)
            new_bodies, b_quarks = _event_bodies(events, process.resonance, rng)
            bodies += new_bodies
            size = len(events.masses)
            parts.append(
                (
                    np.full(size, name),
                    np.full(size, process.label, np.int8),
                    events.pdg_ids[:, 2:],
                    b_quarks,
                    transverse_momentum(events.momenta[:, 2]),
                    events.masses[:, 2:] * bool(process.resonance),
                    events.cross_section / in_run[name],
                )
            )
    return bodies, Truth(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _source(process: Process, settings: Settings) -> tuple[Process, float | None]:
    if process.pythia:
        return process, None
    zprime = settings.zprime or process.zprime
    if zprime is None:
        return PROCESSES["qcd"], None
    commands = (
        "NewGaugeBoson:ffbar2gmZZprime = on",
        "Zprime:gmZmode = 3",
        f"32:m0 = {zprime}",
        f"32:mMin = {0.95 * zprime}",
        f"32:mMax = {1.05 * zprime}",
        "32:onMode = off",
        "32:onIfAny = 12",
    )
    return Process("Z'", 0, pythia=commands), zprime


def _draw_scatterings(
    source: Process, zprime: float | None, count: int, settings: Settings, rng: np.random.Generator
) -> _Scatterings:
    # Radiation moves a jet's pT away from its parton's, so the partons cover a wider range.
    low = settings.pt[0] * (_RATE_PARTONS_FROM if source.for_rates else 0.8 if source.flat_in_pt else 0.9)
    power = 4 if source.for_rates else 6
    high = min(settings.pt[1] * 1.05, settings.energy / 2)
    commands = [
        f"Beams:eCM = {settings.energy}",
        "PartonLevel:all = off",
        "HadronLevel:all = off",
        *source.pythia,
    ]
    if not zprime:
        commands += ["ProcessLevel:resonanceDecays = off", f"PhaseSpace:pTHatMin = {low}"]
        commands += [f"PhaseSpace:pTHatMax = {high}"]
    if source.flat_in_pt:
        commands += ["PhaseSpace:bias2Selection = on", f"PhaseSpace:bias2SelectionPow = {power}"]
    pythia = start_pythia(commands, rng)
    entries = (3, 4, 6, 7) if zprime else (3, 4, 5, 6)

    pool: list[list[tuple[float, ...]]] = []
    wanted = max(2 * count, 1000) if source.flat_in_pt else count
    usable = np.zeros(0, bool)
    for _ in range(_MAX_POOL_ROUNDS):
        for _ in range(max(wanted - usable.sum(), wanted // 4, 20)):
            if pythia.next():
                record = pythia.process
                partons = [record[entry] for entry in entries]
                pool.append(
                    [(p.px(), p.py(), p.pz(), p.e(), p.m(), p.id(), p.col(), p.acol()) for p in partons]
                )
        table = np.array(pool).reshape(-1, 4, 8)
        pt = transverse_momentum(table[:, 2])
        central = np.abs(rapidity(table[:, 2:, :4])).min(axis=1) < settings.max_eta + 0.5
        usable = (central | source.for_rates) & (pt >= low) & (pt <= high)
        if usable.sum() >= wanted:
            break
    else:
        raise InputError("Hardly any event of this process is in the range. Widen --pt or --max-eta.")

    # Pythia weights a biased event by pT to the minus the power.
    weights = pt ** -float(power) if source.flat_in_pt else np.ones(len(pt))
    weights *= pythia.infoPython().sigmaGen() * _PB_PER_MB / weights.sum()
    chance = usable.astype(float)
    if source.flat_in_pt:
        edges = (np.geomspace if source.for_rates else np.linspace)(low, high, _FLATTENING_BINS + 1)
        bins = np.digitize(pt, edges)
        chance /= np.maximum(np.bincount(bins, usable)[bins], 1)
    if source.for_rates:
        chance *= np.minimum(1, _RATE_TAIL_FROM * settings.pt[0] / pt) ** 2
    chance /= chance.sum()
    chosen = rng.choice(len(pt), count, replace=source.flat_in_pt, p=chance)
    table = table[chosen]
    ids, colours = table[..., 5].astype(np.int64), table[..., 6:].astype(np.int64)
    return _Scatterings(ids, colours, table[..., :4], table[..., 4], weights[chosen] / chance[chosen])


def _resonance_masses(
    resonance: Particle, pt: Floats, settings: Settings, rng: np.random.Generator
) -> Floats:
    if resonance.mass != ANY_MASS:
        return np.full((len(pt), 2), float(resonance.mass))
    lightest = max(settings.resonance_mass[0], resonance.threshold + HADRONISATION_MARGIN)
    # Above pT R / 2 the products would not fit into one jet.
    heaviest = np.clip(pt * settings.radius / 2, lightest, settings.resonance_mass[1])
    return rng.uniform(lightest, heaviest[:, None], (len(pt), 2))


def _as_resonance_pairs(
    events: _Scatterings, process: Process, zprime: float | None, settings: Settings, rng: np.random.Generator
) -> _Scatterings:
    resonance = process.resonance
    assert resonance is not None
    count = len(events.masses)
    outgoing = events.momenta[:, 2:]
    masses = _resonance_masses(resonance, transverse_momentum(outgoing[:, 0]), settings, rng)
    transverse = outgoing[..., :2]
    if zprime:
        # The papers' Z' decays to the resonance and a Z, or to two top quarks.
        partner = masses[:, 0] if is_quark(resonance.pdg_id) else Z_MASS
        transverse = (
            transverse * (breakup_momentum(zprime, masses[:, 0], partner) / (zprime / 2))[:, None, None]
        )
    transverse_mass, y = np.hypot(transverse_momentum(transverse), masses), rapidity(outgoing)
    pz, energy = transverse_mass * np.sinh(y), transverse_mass * np.cosh(y)
    momenta = np.zeros((count, 4, 4))
    momenta[:, 2:] = np.dstack([transverse, pz, energy])
    for side, sign in enumerate((1, -1)):
        momenta[:, side, 3] = (energy + sign * pz).sum(axis=1) / 2
        momenta[:, side, 2] = sign * momenta[:, side, 3]

    pdg_ids, colours = events.pdg_ids.copy(), events.colours.copy()
    if not process.pythia:
        pdg_ids[:, :2], colours[:, :2] = _singlet_initial_state(events.pdg_ids[:, :2], momenta[:, :2, 3], rng)
        colours[:, 2:] = [[503, 0], [0, 503]] if is_quark(resonance.pdg_id) else 0
    else:
        # Pythia may list the antiquark first, and the shower refuses a quark with an anticolour.
        reverse = events.pdg_ids[:, 2] < 0
        colours[reverse, 2:], momenta[reverse, 2:] = colours[reverse, :1:-1], momenta[reverse, :1:-1]
    pdg_ids[:, 2:] = resonance.pdg_id, resonance.conjugate().pdg_id
    pairs = _Scatterings(
        pdg_ids, colours, momenta, np.hstack([np.zeros((count, 2)), masses]), np.zeros(count)
    )
    return pairs.rows(momenta[:, :2, 3].max(axis=1) < _MAX_MOMENTUM_FRACTION * settings.energy / 2)


def _singlet_initial_state(
    pdg_ids: NDArray[np.int64], energies: Floats, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Two gluons or a quark and its antiquark, with as many gluons on average, which radiate more."""
    gluons = rng.random(len(pdg_ids)) < (pdg_ids == GLUON).mean(axis=1)
    # The harder parton is the valence quark.
    quark = rng.choice([UP, UP, DOWN], len(pdg_ids)) * np.where(energies[:, 0] > energies[:, 1], 1, -1)
    quarks = np.column_stack([quark, -quark])
    quark_colours = np.where(quarks[..., None] > 0, [501, 0], [0, 501])
    return (
        np.where(gluons[:, None], GLUON, quarks),
        np.where(gluons[:, None, None], [[501, 502], [502, 501]], quark_colours),
    )


def _event_bodies(
    events: _Scatterings, resonance: Particle | None, rng: np.random.Generator
) -> tuple[list[Event], NDArray[np.int8]]:
    """The events with their decays, and the number of b quarks on the two sides of each."""
    b_quarks = (np.abs(events.pdg_ids[:, 2:]) == BOTTOM).astype(np.int8)
    if resonance:
        heads = {2: resonance, 3: resonance.conjugate()}
    else:
        heads = {slot: INVISIBLE_Z for slot in (2, 3) if (events.pdg_ids[:, slot] == Z_BOSON).all()}
    statuses = (-1, -1, 1 + (2 in heads), 1 + (3 in heads))
    mothers = ((0, 0), (0, 0), (1, 2), (1, 2))
    lines = [
        list(map(particle_line, ids, statuses, mothers, colours, vectors, masses))
        for ids, colours, vectors, masses in zip(
            *(values.tolist() for values in (events.pdg_ids, events.colours, events.momenta, events.masses)),
            strict=True,
        )
    ]
    new_colours = itertools.count(601)
    for slot, head in heads.items():
        alike = defaultdict(list)
        for event, colours in enumerate(events.colours[:, slot].tolist()):
            alike[head.choose_channels(rng), tuple(colours)].append(event)
        for (chosen, colours), rows in alike.items():
            momenta, masses = events.momenta[rows, slot], events.masses[rows, slot]
            chain = decay_chain(chosen, colours, momenta, masses, new_colours, rng)
            _append_products([lines[row] for row in rows], chain, slot + 1)
            b_quarks[rows, slot - 2] = sum(abs(link.pdg_id) == BOTTOM for link in chain)
    scales = transverse_momentum(events.momenta[:, 2]).tolist()
    return list(map(Event, scales, lines)), b_quarks


def _append_products(events: list[list[str]], chain: list[Link], head_line: int) -> None:
    # Pythia wants the products of one decay on neighbouring lines.
    order = sorted(range(1, len(chain)), key=lambda position: chain[position].mother)
    starts = [len(event) for event in events]
    for position in order:
        link = chain[position]
        for event, start, vector, mass in zip(
            events, starts, link.momenta.tolist(), link.masses, strict=True
        ):
            mother = start + order.index(link.mother) + 1 if link.mother else head_line
            event.append(
                particle_line(link.pdg_id, 1 + link.decayed, (mother, mother), link.colours, vector, mass)
            )
