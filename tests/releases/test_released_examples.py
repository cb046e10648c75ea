"""A program that follows a release's docs keeps working. Its numbers may differ, where a default has changed."""

import json

import pytest

from tests.docs.examples import follow
from tests.docs.notebooks import run_cleanly
from tests.docs.pages import ROOT, blocks

# Each test follows every fourth page, so that the pages are shared among the workers.
SHARES = 4


def examples(page):
    return [token.content for token in blocks(page) if token.type == "fence"]


def is_run_elsewhere(page, release):
    """Whether today's page has the same examples, which tests/docs then follows."""
    today = ROOT / page.relative_to(release)
    return today.exists() and examples(today) == examples(page)


def code_cells(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


@pytest.mark.parametrize("share", range(SHARES))
def test_the_examples_of_the_released_pages_run(release, share, tmp_path):
    pages = sorted(release.rglob("*.md"))[share::SHARES]
    assert pages
    for page in pages:
        if not is_run_elsewhere(page, release):
            (folder := tmp_path / page.stem).mkdir()
            follow(page, folder, compare_output=False)


def test_the_released_notebooks_run(release, tmp_path):
    notebooks = sorted((release / "notebooks").glob("*.ipynb"))
    assert notebooks
    for path in notebooks:
        today = ROOT / "notebooks" / path.name
        if not today.exists() or code_cells(today) != code_cells(path):
            (folder := tmp_path / path.stem).mkdir()
            run_cleanly(path, folder)
