"""report.html in a real browser, wide and narrow."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tagforge.reports.datasheet import data_sheet
from tagforge.reports.report import load_report
from tagforge.reports.summary import markdown_summary

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *["--no-sandbox"] * (os.geteuid() == 0),
]
MARKUP = '<img src=x onerror="document.title=1"> $x^$ & | *τ*'
# A headless window cannot be as narrow as a phone, and a frame can.
PROBE = """<script>onload = () => document.body.textContent = JSON.stringify(Array.from(frames, frame => ({
  overflow: frame.document.documentElement.scrollWidth - frame.innerWidth,
  plots: [...frame.document.images].filter(i => i.naturalWidth && i.width >= 250).map(i => i.alt),
  images: frame.document.images.length,
  fetched: frame.performance.getEntriesByType("resource").map(entry => entry.name),
  text: frame.document.body.innerText,
})))</script>"""


@pytest.fixture
def report():
    report = load_report(Path(__file__).parents[1] / "format_1")
    report.name = report.inputs[0].column = report.check_details["rtl_sim"] = MARKUP
    return report


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not installed")
def test_the_page_shows_everything_at_any_width_and_fetches_nothing(report, tmp_path):
    page = html.escape(data_sheet(report))
    frames = "".join(f'<iframe width="{width}" srcdoc="{page}"></iframe>' for width in (1200, 360))
    (tmp_path / "probe.html").write_text(f'<meta charset="utf-8">{PROBE}{frames}', "utf-8")
    command = [
        CHROMIUM,
        *FLAGS,
        f"--user-data-dir={tmp_path}",
        "--dump-dom",
        (tmp_path / "probe.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    wide, narrow = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))

    figures = [f"{report.accuracy.auc:.4f}", f"{report.results[0].lut:,} LUTs", "Vivado has not run"]
    wanted = [*figures, *report.sources.values(), *(port.type for port in report.inputs)]
    for seen in (wide, narrow):
        assert seen["overflow"] <= 0 and seen["fetched"] == []
        assert seen["plots"] == [
            *("Latency against the budget", "Size against the device", "Where the LUTs go"),
            *("ROC curve", "Score agreement", "Candidates by size", "Candidates by latency"),
        ]
        assert [text for text in wanted if text not in seen["text"]] == []
        assert seen["text"].count(MARKUP) == 3 and seen["images"] == len(seen["plots"])


def test_a_user_s_text_is_no_markup_in_the_summary(report):
    (row,) = (line for line in markdown_summary(report).splitlines() if line.startswith("| rtl_sim"))
    assert re.sub(r"\\(.)", r"\1", row) == f"| rtl_sim | passed | {MARKUP} |"
    assert re.findall(r"(?<!\\)[<>|*$&]", row) == ["|"] * 4
