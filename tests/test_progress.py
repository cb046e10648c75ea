import threading

import nbformat
from nbclient import NotebookClient

from fimlreport import Study
from fimlreport.progress import watched_by
from fimlreport.report import relay
from fimlreport.report.kernel import private_kernel
from tests.studies import layers_table


def test_a_simulation_tells_its_own_progress_and_not_that_of_each_imputation():
    study = Study(layers_table(), outcomes="y*", predictors="arm", simulation={"replicates": 3, "methods": "mi"})
    told = []
    with watched_by(lambda step, done: told.append(step)):
        study.impute(m=4).estimates.mean(numeric_only=True)
        assert told == ["Imputation 1 of 4"]
        study.headline()
        _ = study.analysis.estimates
        told.clear()
        _ = study.own_patterns().performance
    assert told == ["Simulated study 1 of 3"]


def test_a_private_kernels_progress_reaches_its_parent_and_a_notebooks_shows_in_the_cell(tmp_path):
    start = "import fimlreport.progress as own\nown.PATIENCE = own.REFRESH = 0"
    work = "with own.long_work() as tell:\n    tell('<Step>', 0.25)\n    tell('Next', 0.5)"
    as_users = f"own._thread.watcher = None\n{work}"
    cells = [nbformat.v4.new_code_cell(source) for source in (start, work, as_users)]
    told, shown = [], []
    heard = threading.Event()

    class Client(NotebookClient):
        def process_message(self, message, cell, index):
            if message["msg_type"].endswith("display_data"):
                shown.append((index, message["content"]["data"]))
            return super().process_message(message, cell, index)

    def hear(step, done):
        told.append((step, done))
        if step == "Next":
            heard.set()

    with private_kernel(tmp_path) as kernel, relay.relayed(tmp_path, hear):
        Client(nbformat.v4.new_notebook(cells=cells), km=kernel).execute()
        assert heard.wait(30)
    assert told[-1] == ("Next", 0.5)
    assert [(index, data["text/plain"]) for index, data in shown] == [(2, "<Step>: 25%"), (2, "Next: 50%"), (2, "")]
    assert "&lt;Step&gt;" in shown[0][1]["text/html"]
