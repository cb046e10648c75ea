"""Study files and result folders that a release wrote open whole."""

import json

import pandas as pd
import pytest

from fimlreport import Study
from fimlreport.spec.schema import study_schema

each_study = pytest.mark.parametrize("name", ["layers", "visits", "screen"])
ROW = ["method", "outcome", "time", "term"]
# The changelog's steps to the earlier numbers.
UPGRADE = {
    "layers": {"covariance": "unstructured"},
    "visits": {"covariance": "unstructured"},
    "screen": {"methods": ["complete_case", "available_case", "fiml"]},
}


def paths(value, path=()):
    """Every path of keys through nested JSON. The items of a list share their path."""
    if isinstance(value, dict):
        return {path}.union(*(paths(inner, (*path, key)) for key, inner in value.items()))
    if isinstance(value, list):
        return {path}.union(*(paths(inner, path) for inner in value))
    return {path}


def words(part):
    """The keys and the choices that a JSON schema allows, at any depth."""
    if isinstance(part, list):
        return set().union(*map(words, part))
    if not isinstance(part, dict):
        return set()
    return {*part.get("properties", ()), *part.get("enum", ())} | words(list(part.values()))


def test_every_released_key_and_choice_is_still_taken(release):
    released = words(json.loads((release / "docs" / "study.schema.json").read_text()))
    assert {"covariance_by", "kenward_roger"} <= released
    assert released - words(study_schema()) == set()


@each_study
def test_a_stored_study_file_gives_the_stored_estimates_after_the_upgrade_step(release, name, tmp_path):
    out = release / "results" / name / "out"
    (tmp_path / "now.csv").write_bytes(Study.load(out / "study.yaml", **UPGRADE[name]).table_files()["estimates.csv"])
    stored = pd.read_csv(out / "estimates.csv").query("method in ['complete_case', 'fiml']")
    both = stored.merge(pd.read_csv(tmp_path / "now.csv"), on=ROW, how="left", suffixes=("", "_now"))
    assert len(both) == len(stored) > 10
    for column in ("estimate", "se", "n"):
        assert both[f"{column}_now"].to_numpy() == pytest.approx(both[column].to_numpy(), rel=1e-4, abs=1e-6)


@each_study
def test_a_stored_notebook_runs_in_its_folder(release, name, monkeypatch):
    monkeypatch.chdir(release / "results" / name / "out")
    notebook = json.loads((release / "results" / name / "out" / "report.ipynb").read_text(encoding="utf-8"))
    names, shown = {}, ""
    for cell in notebook["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "code" and source.startswith("study."):
            shown += repr(eval(source, names))
        elif cell["cell_type"] == "code":
            exec(source, names)
    assert "drug" in shown
    assert "could not be finished" not in shown


@each_study
def test_a_run_into_a_stored_folder_writes_all_that_it_held(release, name, command):
    home = release / "results" / name
    out = home / "out"
    files = {path.name for path in out.iterdir()}
    columns = {path.name: set(pd.read_csv(path, nrows=0)) for path in out.glob("*.csv")}
    results = json.loads((out / "results.json").read_text())
    (home / "template.ipynb").write_bytes((out / "report.ipynb").read_bytes())

    flags = [word for key, value in UPGRADE[name].items() for word in (f"--{key}", json.dumps(value).strip('"'))]
    done = command("run", "mine.yaml", "-o", "out", "--template", "template.ipynb", *flags, cwd=home)

    assert done.returncode == 0, done.stderr
    assert files <= {path.name for path in out.iterdir()}
    assert [*out.glob("*.edited.*"), *out.glob("*.earlier.*")] == []
    for table, stored in columns.items():
        assert stored - set(pd.read_csv(out / table, nrows=0)) == set(), table
    now = json.loads((out / "results.json").read_text())
    assert now["provenance"]["format"] == results["provenance"]["format"]
    assert paths(results) - paths(now) == set()
