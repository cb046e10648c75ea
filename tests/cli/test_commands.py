import json
import subprocess
import sys

import pandas as pd
import pytest

from fimlreport import Study
from tests.studies import layers_table


@pytest.fixture
def folder(tmp_path):
    layers_table().to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "study.yaml").write_text("data: data.csv\nid: id\noutcomes: [y1, y2]\npredictors: [arm]\n")
    return tmp_path


@pytest.mark.parametrize(("name", "heading"), [("layers", "What is missing"), ("longitudinal", "Gaps and dropout")])
def test_demo(command, tmp_path, name, heading):
    done = command("demo", name, "-o", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    html = (tmp_path / "report.html").read_text()
    assert heading in html
    assert "Simulated" in html
    assert 'class="warning"' not in html


def test_another_study_in_a_demos_folder_keeps_the_demos_study_file(command, folder):
    assert command("demo", "-o", "out", cwd=folder).returncode == 0
    written = (folder / "out" / "study.yaml").read_bytes()
    done = command("fit", "study.yaml", "--methods", "fiml", "-o", "out", cwd=folder)
    assert "kept as study.earlier.yaml" in done.stdout
    assert (folder / "out" / "study.earlier.yaml").read_bytes() == written


def test_flags_override_the_study_file(command, folder):
    flags = ["--outcomes", "y2,y3", "--categorical", "arm: [drug, control]", "--likelihood", "ml", "--methods", "fiml"]
    done = command("fit", "study.yaml", *flags, "-o", "out", cwd=folder)
    expected = Study(
        layers_table(),
        outcomes=["y2", "y3"],
        predictors="arm",
        categorical={"arm": ["drug", "control"]},
        likelihood="ml",
    )
    written = pd.read_csv(folder / "out" / "estimates.csv")
    assert "control vs drug" in done.stdout
    assert written.se.tolist() == pytest.approx(expected.fit().estimates.se.tolist())
    assert json.loads((folder / "out" / "results.json").read_text())["provenance"]["format"] == 1


def test_fit_leaves_the_list_that_next_wrote(command, folder):
    assert command("next", "study.yaml", "-o", "out", cwd=folder).returncode == 0
    written = (folder / "out" / "next_assays.csv").read_bytes()
    assert command("fit", "study.yaml", "--methods", "fiml", "-o", "out", cwd=folder).returncode == 0
    assert (folder / "out" / "next_assays.csv").read_bytes() == written


def test_init_writes_a_study_that_runs_and_overwrites_nothing(command, folder):
    assert command("init", "data.csv", cwd=folder).returncode == 2
    assert command("init", "data.csv", "-o", "new.yaml", cwd=folder).returncode == 0
    assert "drug vs control" in command("fit", "new.yaml", cwd=folder).stdout


@pytest.mark.parametrize("verb", ["fit", "run"])
def test_bad_input_exits_with_2_and_writes_nothing(command, folder, verb):
    done = command(verb, "data.csv", "--outcomes", "y1,y22", "-o", "out", cwd=folder)
    assert done.returncode == 2
    assert "Did you mean 'y2'" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (folder / "out").exists()


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, fimlreport.cli.commands; print(*{'numpy', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip() == ""
