"""The manual's examples run, its other commands parse, and its links lead somewhere."""

import argparse
import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest
from shared_data import ROOT, SHARED_DATA

from tagforge.cli import command_parser
from tagforge.ir import storage
from tagforge.reports.report import load_report
from tagforge.reports.summary import terminal_summary
from tagforge.taggers.recipes import load_recipe

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, ROOT / "firmware/README.md", *sorted(ROOT.glob("hls_projects/*/README.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
NANOAOD = SHARED_DATA / "jets/coffea/nano_tt_v15.root"
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def blocks(page, *languages):
    return [(kind, code) for kind, code in BLOCK.findall(page.read_text("utf-8")) if kind in languages]


def examples(page):
    """`./run` would install tagforge again."""
    return [(kind, code) for kind, code in blocks(page, "sh", "python") if "./run" not in code]


def run_examples(page, folder):
    """In order. A page's Python blocks share their names, as a notebook's cells do."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    names = {}
    with contextlib.chdir(folder):
        for kind, code in examples(page):
            if kind == "python":
                exec(compile(code, f"<{page.name}>", "exec"), names)
            else:
                subprocess.run(["bash", "-euo", "pipefail", "-c", code], env=environment, check=True)


@pytest.fixture(scope="session")
def after_tutorial(made_once):
    def follow(folder):
        made_here = shutil.ignore_patterns(".*", "__pycache__", "build", "work")
        for name in ("examples", "hls_projects", "src/tagforge/data"):
            shutil.copytree(ROOT / name, folder / name, ignore=made_here, dirs_exist_ok=True)
        run_examples(TUTORIAL, folder)

    return made_once("tutorial", follow)


def test_the_tutorial_shows_the_lines_that_it_prints(after_tutorial):
    def without_figures(text):
        return re.sub(r"-?\d[\d.,]*", "N", text.strip())

    summary, scores = (code for _, code in blocks(TUTORIAL, "text"))
    printed = terminal_summary(load_report(after_tutorial / "build/forest"), Path("build/forest"))
    assert set(without_figures(summary).splitlines()) <= set(without_figures(printed).splitlines())
    assert (after_tutorial / "scores.csv").read_text().startswith(scores.splitlines()[0])


@each([page for page in MANUAL if examples(page) and page != TUTORIAL])
def test_examples_run_after_the_tutorial(page, after_tutorial, tmp_path):
    folder = shutil.copytree(after_tutorial, tmp_path / "checkout")
    if any("nano.root" in code for _, code in examples(page)):
        if not NANOAOD.exists():
            pytest.skip("the NanoAOD file in ../shared/data is not there")
        (folder / "nano.root").symlink_to(NANOAOD)
    run_examples(page, folder)


def commands(code):
    """The arguments of each line that calls tagforge, up to any redirection or comment."""
    for line in code.replace("\\\n", " ").splitlines():
        if re.match(r"\s*(\$ )?(tagforge|\./run(?! test))\b", line):
            words = shlex.split(line.strip().removeprefix("$ "), comments=True)[1:]
            yield list(takewhile(lambda word: word[0] not in "|&;<>", words))


def parses(arguments):
    try:
        command_parser().parse_args(arguments)
    except SystemExit as ending:
        return ending.code == 0
    return True


@each(PAGES)
def test_commands_parse(page):
    found = [arguments for _, code in blocks(page, "console", "sh") for arguments in commands(code)]
    assert [shlex.join(arguments) for arguments in found if not parses(arguments)] == []


def test_every_command_and_option_is_in_the_manual():
    mentioned = set(re.findall(r"[\w-]+", " ".join(page.read_text("utf-8") for page in MANUAL)))
    (verbs,) = (each for each in command_parser()._actions if isinstance(each, argparse._SubParsersAction))
    for verb, parser in verbs.choices.items():
        assert f" [`{verb} " in (ROOT / "docs/commands.md").read_text("utf-8")
        options = {action.option_strings[-1] for action in parser._actions if action.option_strings}
        assert options - mentioned == set(), verb


def test_the_recipes_and_the_model_that_are_shown_load(tmp_path):
    recipes = [code for page in MANUAL for _, code in blocks(page, "yaml") if code.startswith("format:")]
    assert recipes
    for code in recipes:
        (tmp_path / "shown.yaml").write_text(code, "utf-8")
        load_recipe(tmp_path / "shown.yaml")
    ((_, code),) = blocks(ROOT / "docs/formats.md", "json")
    assert storage.loads(code).features == ("mass",)


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub and GitLab spell them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if "://" not in link and not (target.exists() and (not anchor or anchor in anchors(target))):
            yield link


@each(PAGES)
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_a_faulty_page_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `title`\n[a](#a-title) [b](#other) [c](absent.md)\n"
        "```console\ntagforge build --most-luts 9 > log\ntagforge build > log  # fine\n```\n"
        "```sh\nfalse\ntrue\n```\n"
    )
    assert list(broken_links(page)) == ["#other", "absent.md"]
    assert [parses(arguments) for arguments in commands(blocks(page, "console")[0][1])] == [False, True]
    with pytest.raises(subprocess.CalledProcessError):
        run_examples(page, tmp_path)
