"""The one way to find and start a program, and the cores to run it on."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tagforge.errors import ToolError

_GRACE_S = 2.0
_running: set[Callable[[], None]] = set()


@dataclass(frozen=True)
class Finished:
    program: str
    status: int
    output: str

    def check(self, purpose: str) -> "Finished":
        if self.status != 0:
            tail = "\n".join(self.output.splitlines()[-20:])
            raise ToolError(f"{self.program} failed with status {self.status} while {purpose}:\n{tail}")
        return self


def usable_cores() -> int:
    """A container or a batch slot may have fewer than the machine."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def override_variable(name: str) -> str:
    """The environment variable that names a program's path: TAGFORGE_VITIS_RUN, TAGFORGE_GXX."""
    return "TAGFORGE_" + re.sub(r"\W", "_", name.replace("+", "x")).upper()


def find_program(name: str) -> str | None:
    found = shutil.which(os.environ.get(override_variable(name), name))
    return os.path.abspath(found) if found else None


def require_program(name: str, remedy: str) -> str:
    found = find_program(name)
    if found is None:
        raise ToolError(f"{name} was not found. {remedy}, or set {override_variable(name)} to its path.")
    return found


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path,
    timeout_s: float,
    on_line: Callable[[str], None] | None = None,
    env: Mapping[str, str] | None = None,
) -> Finished:
    """Run a program without a shell. It and its children end on a timeout or an interrupt."""
    program = Path(command[0]).name
    try:
        child = subprocess.Popen(
            [str(word) for word in command],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise ToolError(f"{command[0]} could not be started ({error.strerror}). Reinstall it.") from error

    timed_out = threading.Event()

    def end_group() -> None:
        # Asked first, so that a program with children in other groups can end them.
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGTERM)
                child.wait(_GRACE_S)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)

    def watch() -> None:
        try:
            child.wait(timeout_s)
        except subprocess.TimeoutExpired:
            timed_out.set()
        # Also after a normal exit: a child left behind would hold the pipe open.
        end_group()

    watchdog = threading.Thread(target=watch, daemon=True)
    watchdog.start()
    _running.add(end_group)
    lines = []
    assert child.stdout is not None
    try:
        for line in child.stdout:
            lines.append(line)
            if on_line:
                on_line(line)
        watchdog.join()
    finally:
        _running.discard(end_group)
        end_group()
        child.stdout.close()
        child.wait()
    if timed_out.is_set():
        raise ToolError(f"{program} was stopped after its time limit of {timeout_s:g} s.")
    return Finished(program, child.returncode, "".join(lines))


def end_running() -> None:
    """End the programs that any thread has started. Only the main thread sees an interrupt."""
    for end_group in list(_running):
        end_group()
