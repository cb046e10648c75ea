from pathlib import Path

import papermill
import pytest

from fimlreport.report.kernel import private_kernel

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_worked_notebook_runs_cleanly(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with private_kernel(tmp_path) as kernel:
        notebook = papermill.execute_notebook(str(path), None, km=kernel, progress_bar=False)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"] == []
    assert "could not be finished" not in str(outputs)
    assert any("image/png" in output.get("data", {}) for output in outputs)
