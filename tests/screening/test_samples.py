"""Outlying and swapped samples are named to the user, and to nobody else."""

import numpy as np
import pytest

from fimlreport import Screen
from tests.screens import BY_ARM, log_intensities, proteins


def study(n, seed=0):
    y, arm = log_intensities(300, n, seed)
    y[:60] += np.random.default_rng(seed).choice([-1, 1], (60, 1)) * (arm == "drug")
    return y, arm


def findings(y, arm):
    samples = Screen(proteins(y, arm=arm), **BY_ARM).samples
    return samples.query("finding != ''").set_index("sample").finding.to_dict()


@pytest.mark.parametrize("n", [6, 12, 60])
def test_sound_samples_have_no_finding(n):
    assert not any(
        findings(*make(n, seed)) for seed in range(3) for make in (study, lambda n, seed: log_intensities(300, n, seed))
    )


@pytest.mark.parametrize("n", [6, 12, 60])
def test_a_swapped_pair_is_found(n):
    y, arm = study(n)
    arm[[2, 5]] = arm[[5, 2]]
    found = findings(y, arm)
    assert found.keys() == {"S2", "S5"}
    assert "has arm drug but resembles control" in found["S2"]


def test_a_noisy_and_a_sparse_sample_are_found():
    y, arm = study(12)
    rng = np.random.default_rng(5)
    y[:, 3] += rng.normal(0, 1, 300)
    y[rng.random(300) < 0.5, 8] = np.nan
    assert findings(y, arm) == {
        "S3": "is far from its group in most features",
        "S8": "has far fewer features than the others",
    }


def test_the_terminal_names_a_sample_and_no_file_does(tmp_path, capsys):
    y, arm = study(12)
    arm[[2, 5]] = arm[[5, 2]]
    table = proteins(y, arm=arm).assign(id=[f"tube-{place}-x" for place in range(12)])
    Screen(table, **BY_ARM).report(tmp_path)
    assert "Check sample 'tube-2-x'" in capsys.readouterr().err
    assert "2 samples stood out" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not [file.name for file in tmp_path.iterdir() if b"tube-" in file.read_bytes()]
