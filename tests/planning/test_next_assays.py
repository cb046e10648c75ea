import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fimlreport import InputError, Simulator, Study
from tests.studies import layers_table, row

MODEL = {"participants": 300, "outcomes": ["rna", "protein", "lipid"], "correlation": 0.6}
KEYS = {"id": "id", "outcomes": MODEL["outcomes"], "predictors": "arm", "measure_next": {"outcome": "protein"}}
LOSS = [{"kind": "at_random", "share": 0.5, "strength": 2}]


def protein_se(table):
    return row(
        Study(table, outcomes=["rna", "protein"], predictors="arm").fit().estimates, "protein", "arm[treated]"
    ).se


def filled(table, whole, assays):
    table, whole = table.set_index("id"), whole.set_index("id")
    for name, own in assays.groupby("assay"):
        table.loc[own.id, name] = whole.loc[own.id, name]
    return table.reset_index()


def test_the_top_assays_narrow_the_interval_as_predicted_and_more_than_random_ones():
    """Only one layer has gaps, so chance is given the right layer and picks only the people."""
    model = {"participants": 1000, "outcomes": ["rna", "protein"], "correlation": 0.6, "effect": [1.5, 0.5]}
    complete, lossy, found = Simulator(**model), Simulator(**model, missing=LOSS), []
    for seed in range(25):
        whole, table = complete.table(seed), lossy.table(seed)
        assays = Study(table, **KEYS | {"outcomes": model["outcomes"]}).measure_next().assays
        last = assays[assays["rank"] >= 50].dropna().iloc[0]
        count, before = last["rank"], protein_se(table)
        choices = (assays.head(count), assays.sample(count, random_state=seed))
        found.append([last.se_ratio, *(protein_se(filled(table, whole, each)) / before for each in choices)])
    predicted, top, chance = np.mean(found, axis=0)
    assert top == pytest.approx(predicted, abs=0.006)
    assert top < chance - 0.008


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([{}, {"covariance_by": "arm"}, {"covariance": "compound_symmetry"}]))
def test_the_curve_falls_to_the_complete_data_error(seed, keys):
    """Filled with conditional means, ML's information is that of complete data at the same estimates."""
    table = layers_table(100, seed=seed)
    study = Study(table, outcomes=["y1", "y2", "y3"], predictors="arm", likelihood="ml", **keys)
    view, fit = study.replace(measure_next={"outcome": "y3"}).measure_next(), study.fit()
    variances = fit.covariance["y3"].to_numpy()[2::3]
    for _, curve in view.curve.groupby("order"):
        assert curve.se_ratio.round(9).is_monotonic_decreasing
        expected = np.sqrt(variances.mean() * 4 / 100) / row(fit.estimates, "y3", "arm[drug]").se
        assert curve.se_ratio.iloc[-1] == pytest.approx(expected, rel=1e-3)
    assert len(view.assays.drop_duplicates(["id", "assay"])) == table.isna().sum().sum()


def test_costs_put_a_cheap_layer_first():
    table = Simulator(**MODEL, missing=LOSS).table()
    priced = {"outcome": "protein", "costs": {"protein": 1000, "lipid": 1}}
    plain, cheap = (Study(table, **KEYS | keys).measure_next().assays for keys in ({}, {"measure_next": priced}))
    assert set(plain.assay[:20]) == {"protein"}
    assert set(cheap.assay[:20]) == {"lipid"}
    assert cheap.total_cost.iloc[-1] == 1000 * table.protein.isna().sum() + table.lipid.isna().sum()
    for options, said in (({"costs": {"protien": 1}}, "protein"), ({"costs": {"protein": 1}}, "a cost for lipid")):
        with pytest.raises(InputError, match=said):
            repr(Study(table, **KEYS | {"measure_next": options}).measure_next())


def test_a_layers_columns_are_one_assay(tmp_path):
    table = layers_table(missing=0)
    table[["id", "y2", "y3"]][20:].to_csv(tmp_path / "protein.csv", index=False)
    keys = {"layers": {"protein": tmp_path / "protein.csv"}, "outcomes": ["y1", "protein"], "predictors": "arm"}
    assays = Study(table.drop(columns=["y2", "y3"]), id="id", **keys).measure_next().assays
    assert sorted(zip(assays.id, assays.assay, strict=True)) == [(name, "protein") for name in table.id[:20]]


def test_ids_are_in_a_file_apart_and_only_on_request(tmp_path, command):
    table = Simulator(**MODEL, missing=LOSS).table()
    table.to_csv(tmp_path / "data.csv", index=False)
    study = Study(tmp_path / "data.csv", **KEYS)
    assert "SIM" not in repr(study.measure_next()) + study.measure_next().curve.to_csv()
    assert "next_assays.csv" not in study.table_files()
    study.save(tmp_path / "study.yaml")
    assert "narrow the interval" in command("next", "study.yaml", cwd=tmp_path).stdout
    written = tmp_path / "next" / "next_assays.csv"
    assert written.read_bytes() == study.replace(include_participants=True).table_files()["next_assays.csv"]
    assert table.set_index("id").protein[pd.read_csv(written).id[:20]].isna().all()
