import pytest

from experiments.findings import NAMES, pages


@pytest.mark.parametrize("name", NAMES)
def test_a_reports_text_is_what_its_csv_gives(name):
    assert pages.text(name) == (pages.folder(name) / "README.md").read_text("utf-8")
