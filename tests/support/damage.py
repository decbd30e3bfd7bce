"""Seeded damage to files, and a cap on the time and memory that reading them may take."""

import copy
import re
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

_NUMBERS = [
    b"-1",
    b"0",
    b"1",
    b"63",
    b"65536",
    b"9" * 15,
    b"9" * 5000,
    b"1e999",
    b"1.5",
    b"NaN",
    b"null",
    b"[]",
]
_PIECES = [b"|", b"\n", b"\0", b"\xff", b'"', b"<a>" * 5000, b"[" * 50000, b" " * 50000, b"|" * 50000]
_VALUES = [None, True, -1, 0, 2, 10**6, 10**400, -0.5, 1e-320, 1e30, 1e300, float("nan"), float("inf")]
_VALUES += ["", "x", "-1", "1e99", "9" * 9, "a\0\n", "\ud800", [], [[]], [0, 1], {}, {"a": 1}]


def mutated(document, rng):
    """A copy of parsed JSON with one value removed or replaced, and the keys that lead to it."""
    holder = document = copy.deepcopy(document)
    keys = []
    while True:
        options = list(holder) if isinstance(holder, dict) else range(len(holder))
        keys.append(options[rng.integers(len(options))])
        inner = holder[keys[-1]]
        if not (inner and isinstance(inner, dict | list)) or rng.random() < 0.15:
            break
        holder = inner
    if rng.random() < 0.15:
        del holder[keys[-1]]
        return document, keys
    holder[keys[-1]] = _VALUES[rng.integers(len(_VALUES))]
    return document, [*keys, holder[keys[-1]]]


def damaged(content, rng):
    def pick(options):
        return options[rng.integers(len(options))]

    start = rng.integers(len(content))
    kind = rng.integers(8)
    if kind == 0:
        return content[:start]
    if kind == 1:
        return content[:start] + content[start + rng.integers(1, 200) :]
    if kind == 2:
        return content[:start] + pick(_PIECES) + content[start:]
    if kind == 3:
        lines = content.splitlines(keepends=True)
        lines[rng.integers(len(lines))] = pick(lines) * int(pick([0, 1, 200]))
        return b"".join(lines)
    number = pick(list(re.finditer(rb"-?\d+", content)))
    return content[: number.start()] + pick(_NUMBERS) + content[number.end() :]


@contextmanager
def capped(cpu_seconds=5, megabytes=500):
    """Far above what any reader needs: this catches hangs and explosions, and times nothing."""

    def expire(*_):
        raise SystemError(f"over {cpu_seconds} s of CPU time")

    limits, handler = resource.getrlimit(resource.RLIMIT_AS), signal.signal(signal.SIGVTALRM, expire)
    if (usage := Path("/proc/self/statm")).exists() and limits[1] == resource.RLIM_INFINITY:
        in_use = int(usage.read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (megabytes << 20), limits[1]))
    signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)
