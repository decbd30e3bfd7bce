"""Writes the pages of results, the README's results and its plot, from the stored results.

python -m benchmarks.pages.write
"""

import re
import textwrap
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from benchmarks.folders import ROOT
from benchmarks.pages import frontier, markdown, papers, plot, tables

PLOT = ROOT / "docs/frontier.svg"
_NOTE = "<!-- Written by benchmarks/pages/write.py -->\n"
_README_BLOCK = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- /results -->)", re.DOTALL)
_WIDTH = 120


def _rendered(name, figures):
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), undefined=StrictUndefined)
    templates.filters["span"] = markdown.span
    blocks = templates.get_template(f"{name}.md.j2").render(figures).split("\n\n")
    filled = (
        block
        if block[0] in "#|!-"
        else textwrap.fill(block, _WIDTH, break_long_words=False, break_on_hyphens=False)
        for block in blocks
    )
    return "\n\n".join(filled) + "\n"


def pages():
    """The text that each file should have."""
    figures = {"frontier": frontier.figures()} | tables.figures()
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    (block,) = _README_BLOCK.findall(readme)
    return {
        ROOT / "README.md": readme.replace(f"-->\n{block}<!--", f"-->\n{_rendered('readme', figures)}<!--"),
        ROOT / "docs/benchmarks.md": _NOTE + _rendered("benchmarks", figures),
        ROOT / "docs/papers.md": _NOTE + _rendered("papers", papers.figures()),
    }


def main():
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
    plot.draw(PLOT)


if __name__ == "__main__":
    main()
