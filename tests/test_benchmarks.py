"""Every benchmark runs once at a tiny size, so that none goes stale. Nothing here is timed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.recipes import RECIPES
from fimlreport import Study

ROOT = Path(__file__).parents[1]
BENCHMARKS = sorted(path.stem for path in (ROOT / "benchmarks").glob("*.py") if "__main__" in path.read_text())
# Beside BENCHMARK_TINY, which shrinks the tables, these ask for few studies.
ARGUMENTS = {
    "beyond_mar_coverage": ["--studies", "2"],
    "borrowing": ["2", "40 people"],
    "calibration": ["--only", "100 people"],
    "calibration_peers": ["2"],
    "explorer": ["60", "3"],
    "features": ["--sizes", "60", "binary"],
    "headline": ["--studies", "2", "--only", "each"],
    "imputation_coverage": ["--studies", "1", "--m", "3"],
    "many_outcomes_coverage": ["--studies", "2"],
    "reading": ["long", "matrix"],
    "relations_coverage": ["--replicates", "2", "--people", "30", "--designs", "plain"],
    "scales_coverage": ["--studies", "2"],
    "screen": ["growth", "rates"],
    "screen_discoveries": ["3", "6"],
    "screen_spike_ins": ["{mixture}"],
    "block_coverage": ["1"],
    "trend_coverage": ["3", "30 people"],
}


@pytest.fixture
def mixture(tmp_path):
    """A simulated spike-in study, in the files that screen_spike_ins reads."""
    rng = np.random.default_rng(1)
    samples = pd.DataFrame({"group": list("AAABBB")}, index=[f"run{number}" for number in range(6)])
    truth = pd.DataFrame({"species": ["spiked"] * 20 + ["background"] * 180}, index=[f"P{n}" for n in range(200)])
    values = rng.normal(20, 2, (200, 1)) + rng.normal(0, 0.3, (200, 6))
    values[:20, 3:] += 2
    values[values + rng.normal(0, 0.5, values.shape) < 18] = np.nan
    pd.DataFrame(values, truth.index, samples.index).to_csv(tmp_path / "values.csv")
    samples.to_csv(tmp_path / "samples.csv")
    truth.to_csv(tmp_path / "truth.csv")
    (tmp_path / "amounts.csv").write_text("species,A,B\nspiked,1,4\nbackground,1,1\n")
    (tmp_path / "pairs.csv").write_text("low,high\nA,B\n")
    return tmp_path


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_prints_its_figures(name, mixture, request):
    if name in ("explorer", "screen_page"):
        request.getfixturevalue("browser")  # which skips the test on a machine without Chromium
    arguments = [word.format(mixture=mixture) for word in ARGUMENTS.get(name, [])]
    call = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    environment = os.environ | {"BENCHMARK_TINY": "1"}
    done = subprocess.run(call, capture_output=True, text=True, cwd=ROOT, env=environment, timeout=900)
    assert done.returncode == 0, done.stderr
    assert re.search(r"\d", done.stdout.splitlines()[-1]) or re.search(r"\| -?\d", done.stdout), done.stdout


@pytest.mark.parametrize("name", RECIPES)
def test_the_recipe_of_a_feature_gives_a_result(name, monkeypatch, tmp_path):
    monkeypatch.setenv("BENCHMARK_TINY", "1")
    recipe = RECIPES[name]
    assert recipe.call(Study(recipe.table(120, 0), **recipe.keys_with_export(120, 0, tmp_path))) is not None
