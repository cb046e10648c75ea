import pytest

from tests.docs.notebooks import run_cleanly
from tests.docs.pages import ROOT


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_worked_notebook_runs_cleanly(path, tmp_path):
    run_cleanly(path, tmp_path)
