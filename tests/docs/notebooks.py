"""Run a worked notebook, as its reader would."""

import contextlib

import papermill

from fimlreport.report.kernel import private_kernel


def run_cleanly(path, folder):
    with contextlib.chdir(folder), private_kernel(folder) as kernel:
        notebook = papermill.execute_notebook(str(path), None, km=kernel, progress_bar=False)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"] == []
    assert "could not be finished" not in str(outputs)
    assert any("image/png" in output.get("data", {}) for output in outputs)
