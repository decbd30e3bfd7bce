"""A study's findings as one HTML page that needs no other file."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from tagforge.studies.findings import Findings
from tagforge.studies.output.drawing import draw
from tagforge.studies.output.text import spelled_rows


def page(findings: Findings, document: dict[str, Any]) -> str:
    template = jinja2.Template(Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True)
    images = {
        plot.name: base64.b64encode(draw(plot, "svg", findings.plots)).decode() for plot in findings.plots
    }
    return template.render(document, title=findings.title, images=images, spelled_rows=spelled_rows)
