"""`./run` with stand-ins for Python, which install nothing."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
UNSUITABLE = "#!/bin/sh\nexit 1\n"
# Its venv holds a pip that does nothing, and a tagforge that prints its arguments.
SUITABLE = """#!/bin/sh
[ "$2" = venv ] || exit 0
mkdir -p "$4/bin" && cp "$0" "$4/bin/python" && cp "$0" "$4/bin/pip"
printf '#!/bin/sh\\necho tagforge "$@"' > "$4/bin/tagforge" && chmod +x "$4/bin/tagforge"
"""


@pytest.fixture
def run(tmp_path):
    checkout, programs = tmp_path / "a checkout", tmp_path / "bin"
    checkout.mkdir(), programs.mkdir()
    for name in ("run", "pyproject.toml"):
        shutil.copy(ROOT / name, checkout)
    for name in ("dirname", "cmp", "cp", "mkdir", "chmod"):
        (programs / name).symlink_to(shutil.which(name))

    def with_pythons(pythons):
        for name, script in pythons.items():
            (programs / name).write_text(script)
            (programs / name).chmod(0o755)
        return subprocess.run(
            [checkout / "run", "--help"], env={"PATH": programs}, capture_output=True, text=True
        )

    return with_pythons


def test_an_unsuitable_python3_is_passed_over(run):
    assert run({"python3": UNSUITABLE, "python3.12": SUITABLE}).stdout == "tagforge --help\n"


def test_without_any_python_it_names_the_versions(run):
    finished = run({"python3": UNSUITABLE})
    assert finished.returncode == 2 and "Python 3.11 to 3.13" in finished.stderr
