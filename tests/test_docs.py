"""Every page's examples run, in order, in an empty folder, and print what the page shows."""

import re
from pathlib import Path

import pytest
import yaml

import simkit
from tests import documents
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SEEDED = re.compile(r"simkit\.study\(|simkit (run|simulate)")


def without_numbers(text):
    """Random streams differ between numpy's versions, and the widths of columns follow the numbers."""
    return re.sub(r"[-─:]*[-─\d][-─\d.,:]*", "#", text).split()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if documents.BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch, blank_figures, request):
    monkeypatch.chdir(tmp_path)
    if all(block["output"] is None for block in documents.BLOCK.finditer(page.read_text("utf-8"))):
        request.getfixturevalue("rough_plans")
        request.getfixturevalue("few_null_leaderboards")
    if not documents.figures(page):
        request.getfixturevalue("no_figures")
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", _touch)
    compared = without_numbers if SEEDED.search(page.read_text("utf-8")) else str
    for block, printed in documents.run(page):
        assert "gave no interval" not in printed
        if block["output"] is not None:
            assert compared(printed) == compared(block["output"]), "run python -m tests.documents"
    assert [name for name in documents.figures(page) if not any(Path().rglob(name))] == []


def _touch(figure, file, **_):
    if isinstance(file, str):
        Path(file).touch()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_citation_is_of_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["version"] == simkit.__version__
