"""C/RTL co-simulation reports."""

from pathlib import Path

from tagforge.results import Check, State
from tagforge.tools.reports.report import VendorReport
from tagforge.tools.reports.text import cells, lines, span, top_in_name


def from_text(path: Path, text: str) -> VendorReport:
    # A row holds the language, the status, then the least, mean and greatest latency and interval.
    rows = {row[0]: row for row in map(cells, lines(text)) if len(row) >= 8}
    if "Verilog" not in rows:
        raise ValueError("it has no row for Verilog")
    ran = [rows[language] for language in ("Verilog", "VHDL") if language in rows]
    ran = [row for row in ran if row[1] != "NA"]
    if ran:
        detail = ", ".join(f"{language}: {status}" for language, status, *_ in ran)
        check = Check.of("cosim", all(row[1] == "Pass" for row in ran), detail)
    else:
        check = Check("cosim", State.NOT_RUN, "the status is NA in every row")
    row = ran[0] if ran else rows["Verilog"]
    return VendorReport(
        path,
        "cosim",
        "cosim",
        top=top_in_name(path, "_cosim.rpt"),
        latency=span(row[2], row[4]),
        interval=span(row[5], row[7]),
        checks=(check,),
    )
