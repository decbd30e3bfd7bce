"""Whether the Tcl still gives the vendor's tools the part, the clock and the budget of the report."""

import re
from pathlib import Path

from tagforge.backends.scripts import constrained_period_ns
from tagforge.results import Check
from tagforge.target import Target

# Where a command takes a setting.
_USES = {"period_ns": r"create_clock\b[^\n]*?-period", "part": r"(?:\bset_part| -part)"}


def tcl_check(folder: Path, top: str, target: Target) -> Check:
    """It reads the scripts without running them. `synth` checks the same in what the tools report."""
    settings = {
        "top": top,
        "part": target.part,
        "period_ns": constrained_period_ns(target),
        "ii": target.ii,
        "budget_cycles": target.budget_cycles,
        "max_luts": target.max_luts or "",
    }
    scripts = {path.name: _commands(path) for path in sorted(folder.glob("tcl/*")) if _is_script(path)}
    faults = [] if "create_clock" in scripts.get("hls.tcl", "") else ["tcl/hls.tcl creates no clock"]
    for name, wanted in settings.items():
        assignment = rf"\b(?:variable|set) +(?:\w*::)*{name}"
        if not re.search(rf"{assignment} +\S", scripts.get("settings.tcl", "")):
            faults.append(f"tcl/settings.tcl does not set {name}")
        pattern = rf"(?:{assignment}|{_USES.get(name, assignment)}) +([^\s;]+)"
        faults += [
            f"tcl/{script} gives {name} as {value:.40}, not {wanted or '{}'}"
            for script, commands in scripts.items()
            for value in re.findall(pattern, commands)
            if not _means(value.strip('{}"]'), name, wanted)
        ]
    if faults:
        return Check.of("tcl", False, f"{'; '.join(faults[:3])}. Build again for another target")
    return Check.of("tcl", True, f"the scripts set {target.part} and a period of {settings['period_ns']} ns")


def _is_script(path: Path) -> bool:
    return path.suffix in (".tcl", ".xdc") and path.is_file()


def _commands(path: Path) -> str:
    text = path.read_text(encoding="utf-8", errors="replace").replace("\\\n", " ").replace("\t", " ")
    return "\n".join(
        line.partition(";#")[0] for line in text.splitlines() if not line.lstrip().startswith("#")
    )


def _means(value: str, name: str, wanted: object) -> bool:
    if re.fullmatch(r"\d+\.\d*", value):
        return float(value) == wanted
    return value == str(wanted).removesuffix(".0") or bool(re.fullmatch(rf"\$\{{?(\w*::)*{name}", value))
