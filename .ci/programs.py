"""Fetches what `./run` needs and pip cannot supply: programs.py python|simulators FOLDER

It may run under a Python that tagforge itself does not support.
"""

import asyncio
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler

SIMULATORS = ["verilator 5.052.*", "iverilog 13*", "tk 8.6.*", "make", "nlohmann_json", "actionlint"]
# Only these come before the machine's own programs.
LINKED = [
    "bin/verilator",
    "bin/iverilog",
    "bin/vvp",
    "bin/tclsh",
    "bin/make",
    "bin/actionlint",
    "include/nlohmann",
]


async def from_conda_forge(packages, prefix, cache):
    gateway = rattler.Gateway(cache_dir=cache / "index")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, gateway=gateway, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


def ghdl_from_debian(folder, cache):
    """conda-forge has no GHDL. With lists of its own, apt downloads without root."""
    (cache / "lists/partial").mkdir(parents=True)
    options = ["-o", f"Dir::State::Lists={cache / 'lists'}", "-o", f"Dir::Cache={cache}", "-qq"]
    # The machine's own settings may tidy its package cache after an update.
    (cache / "apt.conf").write_text(
        "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
    )
    options += ["-c", str(cache / "apt.conf")]
    subprocess.run(["apt-get", *options, "update"], check=True)
    needs = subprocess.check_output(["apt-cache", *options[:4], "depends", "ghdl-mcode"], text=True).split()
    packages = ["ghdl-mcode", *(name for name in needs if name.startswith(("ghdl-common", "libgnat")))]
    subprocess.run(["apt-get", *options, "download", *packages], cwd=cache, check=True)
    root = folder / "ghdl"
    for archive in cache.glob("*.deb"):
        subprocess.run(["dpkg", "--extract", archive, root], check=True)
    libraries = next(root.rglob("libgnat*.so*")).parent
    command = ["env", f"LD_LIBRARY_PATH={libraries}", str(root / "usr/bin/ghdl-mcode")]
    (folder / "bin/ghdl").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    (folder / "bin/ghdl").chmod(0o755)


def bring_simulators(folder, cache):
    asyncio.run(from_conda_forge(SIMULATORS, folder / "simulators", cache))
    for name in LINKED:
        link = folder / name
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(folder / "simulators" / name)
    if shutil.which("apt-get") and shutil.which("dpkg"):
        ghdl_from_debian(folder, cache)
    elif not shutil.which("ghdl"):
        print(
            "GHDL is fetched only on Debian and Ubuntu. Install it, or the VHDL tests skip.", file=sys.stderr
        )


def main():
    what, folder = sys.argv[1], Path(sys.argv[2])
    print(f"Fetching {what} into {folder}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=folder) as cache:
        try:
            if what == "python":
                asyncio.run(from_conda_forge(["python 3.13.*", "pip"], folder / "python", Path(cache)))
            else:
                bring_simulators(folder, Path(cache))
        except Exception as error:
            sys.exit(f"Fetching {what} failed: {error}")


if __name__ == "__main__":
    main()
