import base64
import getpass
import json
import re
import shutil

import nbformat
import pandas as pd
import papermill
import pytest

from fimlreport import InputError, Study
from fimlreport.report.catalog import templates
from fimlreport.report.kernel import private_kernel
from tests.studies import layers_table

ODD = ["<img src=x onerror=alert(1)>", "$a_b$ & {{ 7*7 }}", "='''+1 </script>"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A study whose names are markup, in a folder whose name is awkward."""
    folder = tmp_path_factory.mktemp("home") / "résumé {x}"
    folder.mkdir()
    table = layers_table(120).rename(columns=dict(zip(["y1", "y2", "y3"], ODD, strict=True)))
    table.replace({"arm": {"drug": "<b>drug</b>"}}).to_csv(folder / "data.csv", index=False)
    keys = {"id": "id", "outcomes": ODD, "predictors": ["arm", "age"], "subset": {"id": list(table.id[1:])}}
    study = Study(folder / "data.csv", title="</title><h1>Mine", **keys)
    return study, table, study.report(folder / "out")


def test_the_page_is_offline_quiet_and_shows_names_as_text(made, browser):
    page, requests, complaints = browser.new_page(viewport={"width": 390, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.goto(made[2].as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert complaints == []
    assert page.locator("h1").all_inner_texts() == ["</title><h1>Mine"]
    assert all(name in page.inner_text("main") for name in [*ODD, "<b>drug</b>"])
    assert page.locator("nav a").first.inner_text() == "Summary"
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0 && image.alt.length > 20)")
    assert drawn == [True] * max(len(drawn), 6)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_page_is_safe_to_share(made):
    _, table, report = made
    html = report.read_text()
    embedded = [base64.b64decode(data).decode() for data in re.findall(r'(?:csv|xml);base64,([^"]+)', html)]
    everything = re.sub(r'base64,[^"]+', "", html + "".join(embedded))
    assert len(embedded) > 12
    assert not re.search(r"P0\d{3}", everything)
    assert "résumé" not in everything
    assert f"-of-{getpass.getuser()}" not in everything
    assert not [value for value in table[ODD[0]] if f"{value:.8g}" in everything]
    assert len(html) < 2e6


def test_the_tables_are_the_studys_and_its_file_gives_them_again(made):
    study, _, report = made
    written = pd.read_csv(report.with_name("estimates.csv"))
    assert written.estimate.tolist() == pytest.approx(study.compare().estimates.estimate.tolist(), rel=1e-9)
    assert Study.load(report.with_name("study.yaml")).spec == study.spec
    assert json.loads(report.with_name("results.json").read_text())["participants"]["total"] == 120


def test_the_notebook_has_no_machine_path_and_reruns_from_its_folder(made, tmp_path, monkeypatch):
    kept = made[2].with_name("report.ipynb")
    assert "résumé" not in kept.read_text()
    notebook = nbformat.read(kept, 4)
    nbformat.validate(notebook)
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))
    notebook.cells = [*notebook.cells, nbformat.v4.new_code_cell("print(study.panel.outcomes[2])")]
    monkeypatch.chdir(kept.parent)
    with private_kernel(tmp_path) as kernel:
        again = papermill.execute_notebook(notebook, None, km=kernel, progress_bar=False)
    assert again.cells[-1].outputs[0].text.strip() == ODD[2]


def own_template(folder, *cells):
    notebook = nbformat.read(templates() / "study.ipynb", 4)
    heading = nbformat.v4.new_markdown_cell("## Ours\nSome *words*.")
    notebook.cells = [*notebook.cells, heading, *map(nbformat.v4.new_code_cell, cells)]
    nbformat.write(notebook, folder / "mine.ipynb")
    return folder / "mine.ipynb"


def test_a_dataframe_through_a_users_template(tmp_path):
    study = Study(layers_table(), id="id", outcomes="y*", include_participants=True)
    template = own_template(tmp_path, "print(len(data), '<rows>')", "study.participants()")
    html = study.report(tmp_path / "out", template).read_text()
    assert all(part in html for part in ("<h2>Ours</h2>", "<em>words</em>", "80 &lt;rows&gt;", "P0079", "private use"))
    assert "pickle" not in (tmp_path / "out" / "report.ipynb").read_text()


@pytest.mark.parametrize(
    ("cell", "words"), [("1 / 0", "Ours.*ZeroDivisionError"), ("import os; os._exit(1)", "kernel died")]
)
def test_a_failed_run_leaves_earlier_results_whole(made, tmp_path, cell, words):
    out = shutil.copytree(made[2].parent, tmp_path / "out")
    before = {file.name: file.read_bytes() for file in out.iterdir()}
    with pytest.raises(RuntimeError, match=words):
        made[0].report(out, own_template(tmp_path, cell))
    assert {file.name: file.read_bytes() for file in out.iterdir()} == before


def test_a_file_that_is_no_template_is_refused(made, tmp_path):
    with pytest.raises(InputError, match="not a notebook"):
        made[0].report(tmp_path / "out", made[2])
    assert not (tmp_path / "out").exists()


def test_a_slip_that_the_kernel_finds_is_refused_as_by_fit(command, tmp_path):
    layers_table().fillna(-999).to_csv(tmp_path / "data.csv", index=False)
    fit, run = (command(verb, "data.csv", "--outcomes", "y*", "-o", "out", cwd=tmp_path) for verb in ("fit", "run"))
    assert "-999" in fit.stderr
    assert (run.returncode, run.stderr) == (2, fit.stderr)
