"""Single edits to a core's Verilog, of the kinds that a slip or a faulty printer would make."""

import re
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from tagforge.errors import CheckError

_NET = r"(?<![\w.'])[A-Za-z]\w*(?:__\d+|\[\d+\])(?![\w\[])"


class Edit(NamedTuple):
    start: int
    end: int
    new: str
    kind: str


def _flipped_bit(match, text, rng):
    return f"{match[1]}'h{int(match[2], 16) ^ 1 << int(rng.integers(int(match[1]))):x}"


def _net_nearby(match, text, rng):
    """One that is named shortly before, and so is declared and usually of the same stage."""
    nets = re.findall(_NET, text[max(match.start() - 1500, 0) : match.start()]) or [match[0]]
    return nets[rng.integers(len(nets))]


KINDS = {
    "table bit": (r"(?<=INIT\()(\d+)'h(\w+)", _flipped_bit),
    "constant": (r"(?<='b)[01]", lambda match, text, rng: "10"[int(match[0])]),
    "operator": (
        r"(?<= )[&|^+](?= )",
        lambda match, text, rng: {"&": "|", "|": "^", "^": "|", "+": "-"}[match[0]],
    ),
    "inversion dropped": (r"~", lambda match, text, rng: ""),
    "inversion added": (rf"(?<=[=?:&|^] ){_NET}", lambda match, text, rng: f"~{match[0]}"),
    "other net": (rf"(?:(?<=[=?:&|^,] )|(?<=[({{~])){_NET}", _net_nearby),
    "pins swapped": (r"\.I0(\(\w+\), )\.I1", lambda match, text, rng: f".I1{match[1]}.I0"),
}


def random_edits(text, count, rng):
    """The kinds take turns."""
    start = text.index(");")
    found = {kind: list(re.compile(pattern).finditer(text, start)) for kind, (pattern, _) in KINDS.items()}
    kinds = [kind for kind, matches in found.items() if matches]
    while count:
        kind = kinds[count % len(kinds)]
        match = found[kind][rng.integers(len(found[kind]))]
        if (new := KINDS[kind][1](match, text, rng)) != match[0]:
            count -= 1
            yield Edit(*match.span(), new, kind)


def edited(text, *edits):
    """The edits must not overlap."""
    for edit in sorted(edits, reverse=True):
        text = text[: edit.start] + edit.new + text[edit.end :]
    return text


def survivors(prover, text, edits):
    """The edits after which the proof still passes."""
    latency = prover.prove(text)
    for edit in edits:
        with suppress(CheckError):
            if prover.prove(edited(text, edit)) == latency:
                yield edit


def harmful(edits, are_harmless):
    """Judges many edits at once, and halves them only if together they do harm."""
    places = sorted(edits)
    if all(a.end <= b.start for a, b in pairwise(places)) and are_harmless(places):
        return []
    return (
        places
        if len(places) < 2
        else harmful(places[::2], are_harmless) + harmful(places[1::2], are_harmless)
    )
