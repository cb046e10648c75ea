"""Raw intensities and counts are logged and normalised, and nothing else is."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Screen
from fimlreport.engine.features.normalisation import median_offsets, quantile_normalised
from tests.screens import BY_ARM, EFFECT, lead_rows, log_intensities, proteins
from tests.studies import row

GENES = pd.read_csv(Path(__file__).parents[1] / "peers" / "counts.csv", index_col="gene")
COUNTS = GENES.filter(regex="^S")
RNA = COUNTS.T.add_prefix("rna.").assign(arm=np.repeat(["control", "drug"], 4)).reset_index(names="id")
RNA_KEYS = BY_ARM | {"outcomes": ["rna.*"]}
Y, ARM = log_intensities(400, 12)
LOADING = np.random.default_rng(1).normal(0, 0.25, 12) + 0.4 * (ARM == "drug")


def test_counts_are_analysed_as_edger_and_voom_do():
    screen = Screen(RNA, **RNA_KEYS)
    expected = GENES.dropna(subset="t")
    found = lead_rows(screen)
    assert list(found.index) == list(expected.index)
    np.testing.assert_allclose(found.estimate, expected.estimate, atol=2e-3)
    np.testing.assert_allclose(found.estimate / found.se, expected.t, rtol=0.01, atol=0.01)
    assert (screen.features.status == "low counts").sum() == len(GENES) - len(expected) > 0
    assert "TMM" in repr(screen.summary())


def test_counts_beside_another_layer_keep_their_weights():
    other = proteins(log_intensities(400, 8)[0]).drop(columns="id")
    both = Screen(pd.concat([RNA, other], axis=1), **BY_ARM | {"outcomes": ["protein.*", "rna.*"]})
    alone = lead_rows(Screen(RNA, **RNA_KEYS))
    np.testing.assert_allclose(lead_rows(both).se[alone.index], alone.se)


def test_estimated_counts_of_a_shallow_run_are_counts_and_tpm_are_not():
    counts = np.random.default_rng(0).poisson(2 ** (1.5 * (Y - 17) + LOADING))
    estimated = counts * np.where(np.arange(400) % 2, 1, 0.973)[:, None]
    assert estimated.sum(axis=0).max() < 1e6
    assert "TMM" in repr(Screen(proteins(estimated.round(2), arm=ARM), **BY_ARM).summary())
    tpm = 1e6 * counts / counts.sum(axis=0)
    assert "TMM" not in repr(Screen(proteins(tpm.round(1), arm=ARM), **BY_ARM).summary())


def test_raw_intensities_are_logged_though_their_logs_are_skewed():
    abundances = 14 + np.random.default_rng(0).exponential(2, (400, 1))
    logs = Y - Y.mean(axis=1, keepdims=True) + abundances + LOADING
    found, expected = (lead_rows(Screen(proteins(each, arm=ARM), **BY_ARM)) for each in (2**logs, logs))
    np.testing.assert_allclose(found.estimate, expected.estimate, atol=1e-9)
    assert found.hit.sum() <= 1


def test_log10_intensities_with_unequal_loading_give_the_tests_of_log2_ones():
    logs = Y + 2 * LOADING - 0.4 * (ARM == "drug")
    found, expected = (lead_rows(Screen(proteins(each, arm=ARM), **BY_ARM)) for each in (logs * np.log10(2), logs))
    np.testing.assert_allclose(found.estimate, expected.estimate * np.log10(2), atol=1e-6)
    assert found.hit.sum() <= 1


def test_quantiles_are_limmas():
    found = quantile_normalised(np.log2(COUNTS.where(COUNTS > 3)).to_numpy())
    np.testing.assert_allclose(found[:, 0], GENES.quantile_S1, rtol=1e-6)


def test_offsets_are_not_biased_by_a_samples_missing_low_values():
    limits = np.linspace(15, 20, 12)
    y = np.where(limits < Y + LOADING, Y + LOADING, np.nan)
    assert np.ptp(np.nanmedian(y, axis=0) - LOADING) > 1
    assert np.ptp(median_offsets(y) - LOADING) < 0.12


@pytest.mark.parametrize("scale", [np.exp2, np.positive])
def test_loading_is_removed_unasked(scale):
    screen = Screen(proteins(scale(Y + LOADING), arm=ARM), **BY_ARM)
    assert len(screen.hits) <= 1
    assert abs(lead_rows(screen).estimate.mean()) < 0.03
    assert "median deviation" in " ".join(repr(screen.methods()).split())
    kept = screen.replace(normalise={"protein": "none"})
    assert lead_rows(kept).estimate.mean() == pytest.approx(LOADING[1::2].mean() - LOADING[::2].mean(), abs=0.03)


@pytest.mark.parametrize(
    ("values", "keys"),
    [(Y, {}), (Y[:150] + LOADING, {}), (Y + LOADING, {"as_is": ["protein"]}), (Y - 20 + LOADING, {})],
    ids=["normalised already", "a small panel", "as is", "ratios"],
)
def test_other_values_are_left_alone(values, keys):
    found = lead_rows(Screen(proteins(values, arm=ARM), **BY_ARM, **keys)).estimate
    np.testing.assert_allclose(found, values[:, 1::2].mean(axis=1) - values[:, ::2].mean(axis=1), atol=1e-9)


@pytest.mark.parametrize(
    "values",
    [
        Y + 0.6 * (ARM == "drug"),
        Y + LOADING + 1.5 * (ARM == "drug"),
        Y + LOADING + np.outer(np.arange(400) < 140, 3 * (ARM == "drug")),
    ],
    ids=["a shift", "a shift with loading", "a pull-down"],
)
def test_what_may_be_loading_or_biology_is_refused_with_both_choices(values):
    table = proteins(2**values, arm=ARM)
    with pytest.raises(InputError, match=r"\{protein: median\}.*\{protein: none\}"):
        Screen(table, **BY_ARM)
    assert len(Screen(table, **BY_ARM, normalise={"protein": "none"}).hits) > 100


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (RNA, {"normalise": {"rnas": "counts"}}, "'rnas', which is no layer"),
        (RNA, {"normalise": {"rna": "counts"}, "transform": {"rna": "log1p"}}, "takes its own logs"),
        (RNA.assign(**{"rna.G1": [np.nan, *range(7)]}), {"normalise": {"rna": "counts"}}, "1 cell is empty"),
        (RNA.mask(np.outer(RNA.index == 2, RNA.columns.str.startswith("rna")), 0), {}, "'S3' has no reads"),
    ],
)
def test_counts_that_cannot_be_normalised_are_refused(table, keys, message):
    with pytest.raises(InputError, match=message):
        Screen(table, **RNA_KEYS, **keys)


@pytest.mark.parametrize("method", ["median", "quantile"])
def test_a_features_study_has_the_normalised_values(method):
    screen = Screen(proteins(2 ** (Y + LOADING), arm=ARM), **BY_ARM, normalise={"protein": method})
    study = screen.feature("G3").replace(confidence=0.9)
    own, in_screen = (row(each.estimates, "protein.G3", EFFECT, method="fiml") for each in (study.compare(), screen))
    assert own.ratio == pytest.approx(in_screen.ratio)
