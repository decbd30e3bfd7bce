"""Time and memory of functions and of whole processes, and runs that resume."""

import json
import os
import resource
import subprocess
import sys
import tempfile

TAGFORGE = (sys.executable, "-m", "tagforge")
_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
# A child's peak memory starts from its parent's, so the parent is this bare interpreter.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure(command, cwd=None, status=0, **variables):
    """Wall and CPU seconds of a command with its children, and the peak memory of the largest of them.

    Python keeps its bytecode, as it does for a user. Compiling it anew would triple some imports.
    """
    words, environment = list(map(str, command)), os.environ | {k: str(v) for k, v in variables.items()}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.NamedTemporaryFile("r") as figures:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *words]
        run = subprocess.run(launch, cwd=cwd, env=environment, capture_output=True, text=True)
        if run.returncode != status:
            sys.exit(f"{' '.join(words)} failed:\n{run.stdout[-2000:]}{run.stderr[-2000:]}")
        wall_s, cpu_s, peak = map(float, figures.read().split())
    peak_mb = int(peak * _BYTES_PER_RSS_UNIT) >> 20
    return {"wall_s": round(wall_s, 2), "cpu_s": round(cpu_s, 2), "peak_mb": peak_mb}


def cpu_seconds():
    """Of this process and its finished children."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(function, *arguments):
    """What the function returns, and the CPU seconds that it and its child processes took."""
    started = cpu_seconds()
    return function(*arguments), cpu_seconds() - started


class Journal:
    """The finished steps of a run. `close` ends the run, so that the next one measures anew."""

    def __init__(self, path):
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self.done = dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}

    def once(self, key, step, *arguments):
        if key not in self.done:
            self.done[key] = step(*arguments)
            with self.path.open("a") as file:
                print(json.dumps([key, self.done[key]]), file=file)
            print(key, json.dumps(self.done[key]), flush=True)
        return self.done[key]

    def close(self):
        self.path.unlink(missing_ok=True)
