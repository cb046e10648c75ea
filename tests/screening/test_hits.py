"""What is counted as a hit, against what, and where it is listed."""

import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Screen
from tests.screens import BY_ARM, keys, lead_rows, log_intensities, proteins, screen_table


def with_low_values_lost(y, seed=0):
    return np.where(y > np.random.default_rng(seed).normal(17, 0.7, y.shape), y, np.nan)


def test_gains_are_against_each_layer_alone_and_every_hit_is_listed():
    table = screen_table(150, n=14, missing=0.2, effect=1, changed=60)
    screen = Screen(table, **keys())
    counts = screen.screening.hit_counts.set_index("layer")
    for layer in ("rna", "protein"):
        alone = set(Screen(table, **keys([layer])).hits.feature)
        together = set(screen.hits.query("layer == @layer").feature)
        assert (counts.gained[layer], counts.lost[layer]) == (len(together - alone), len(alone - together))
        assert set(screen.all_hits.query("layer == @layer").feature) >= alone | together
    assert counts.lost.sum() > 0
    assert screen.all_hits.hit.sum() == len(screen.hits)


def test_the_curve_borrows_from_another_layer():
    protein, arm = log_intensities(300, 60)
    rng = np.random.default_rng(1)
    shared = rng.normal(size=60)
    protein += np.outer(rng.normal(0, 0.5, 300), shared)
    rna = protein + rng.normal(0, 0.15, protein.shape)
    protein = with_low_values_lost(protein)
    protein[:, ((shared > 0.3) == (arm == "drug")) & (rng.random(60) < 0.7)] = np.nan
    table = proteins(protein, arm=arm).join(pd.DataFrame(rna[:100].T).add_prefix("rna.G"))
    both = {"outcomes": ["rna.*", "protein.*"], "as_is": ["rna", "protein"]}
    borrowing = lead_rows(Screen(table, **BY_ARM | both, methods=["fiml", "detection_curve"]))
    alone = lead_rows(Screen(table, **BY_ARM, as_is=["protein"]))
    assert set(borrowing.method) == {"detection_curve"}
    assert (borrowing.estimate[:100] ** 2).mean() < 0.5 * (alone.estimate[:100] ** 2).mean()
    np.testing.assert_allclose(borrowing.se[100:], alone.se[100:])


def test_a_few_values_are_no_strong_evidence():
    y, arm = log_intensities(600, 6)
    y[:100] += 2 * (arm == "drug")
    y = with_low_values_lost(y)
    y[-3:] = np.nan
    y[-1, 1] = 25
    y[-2, [1, 3]] = 25, 25.1
    y[-3, 1::2] = 25, 25.1, 25.2
    rows = lead_rows(Screen(proteins(y, arm=arm), **BY_ARM))
    assert rows.p_value[["G599", "G598"]].isna().all()
    assert 1e-5 < rows.p_value["G597"] < 0.05


@pytest.mark.parametrize("design", [{"contrasts": {"up": {"drug": 1, "control": -1}}}, {"predictors": ["dose"]}])
def test_every_hit_that_one_side_lacks_is_listed(design):
    y, arm = log_intensities(300, 20)
    y = with_low_values_lost(y)
    y[7] = np.where(arm == "drug", np.linspace(24, 25, 20), np.nan)
    screen = Screen(proteins(y, arm=arm, dose=10.0 * (arm == "drug")), **BY_ARM | design)
    assert screen.hits.set_index("feature").one_group_only["G7"].all()
    assert "G7" in set(list(screen.one_group_only().blocks())[-1].data.feature)


def test_a_subset_without_the_reference_takes_the_next_level():
    y, _ = log_intensities(20, 18)
    table = proteins(y, arm=["a", "b", "c"] * 6)
    screen = Screen(table, **BY_ARM, categorical={"arm": ["a", "c", "b"]}, subset={"arm": ["b", "c"]})
    np.testing.assert_allclose(lead_rows(screen).estimate, y[:, 1::3].mean(axis=1) - y[:, 2::3].mean(axis=1))
    assert "so c is the reference" in " ".join(repr(screen.summary()).split())
    assert screen.feature("G0").panel.focus.levels == ("c", "b")
    with pytest.raises(InputError, match="only b is left"):
        screen.replace(subset={"arm": ["b"]})


def test_names_that_differ_only_in_case_are_linked():
    table = screen_table(12)
    screen = Screen(table.rename(columns=lambda name: name.replace("protein.G", "protein.g")), **keys())
    np.testing.assert_allclose(screen.estimates.se, Screen(table, **keys()).estimates.se)
    assert "linked_by_case" in [note.code for note in screen.notes]
