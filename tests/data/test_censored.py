"""The ways of saying that a value is beyond a limit."""

import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Study

RAW = np.array([0.2, 0.5, 0.9, 2.0, np.nan, 0.7, 0.8, 3.0, 9.0, 1.5])
PLATE = list("AAAAABBBBB")
LIMIT = np.repeat([0.5, 0.8], 5)
UNDER = [1, 1, 0, 0, 0, 1, 1, 0, 0, 0]
AT_LIMIT = np.maximum(RAW, LIMIT)
TYPED = ["<0.5", "≤ 0.5", "0.9", 2.0, "", "<=0.8", "< .8", "3", "9", "1.5"]
WORDED = ["<LOD", "BLQ", 0.9, 2, None, "below LOQ", "Not detected", 3, 9, 1.5]
BY_PLATE = {"by": "plate", "values": {"A": 0.5, "B": 0.8}}


def study(y, **keys):
    flag = np.where(UNDER, "Yes", "no")
    return Study(pd.DataFrame({"y": y, "plate": PLATE, "lod": LIMIT, "flag": flag}), **{"outcomes": "y"} | keys)


@pytest.mark.parametrize(
    ("cells", "limit"),
    [
        (TYPED, None),
        (RAW, BY_PLATE),
        (RAW, {"column": "lod"}),
        (AT_LIMIT, {"flag": "flag"}),
        (np.where(UNDER, np.nan, RAW), {"flag": "flag", "column": "lod"}),
        (np.where(UNDER, 0, RAW), BY_PLATE),
        (WORDED, BY_PLATE),
    ],
)
def test_every_way_gives_the_same_cells(cells, limit):
    made = study(cells, transform={"y": "log2"}, detection_limit=limit and {"y": limit})
    for panel in (made.panel, made.replace(seed=2).panel):
        np.testing.assert_allclose(panel.y[:, 0], np.log2(AT_LIMIT))
        assert list(panel.under[:, 0]) == UNDER
        np.testing.assert_allclose(panel.censored.to_half[:, 0], np.negative(UNDER))


def test_an_upper_limit_mirrors_it():
    typed = study([*RAW[:7], ">3", ">3", 1.5]).panel
    keyed = study(RAW, upper_limit={"y": 3}).panel
    assert list(typed.under[:, 0]) == list(keyed.under[:, 0]) == [0] * 7 + [-1, -1, 0]
    np.testing.assert_array_equal(typed.y, keyed.y)


def test_a_file_with_decimal_commas(tmp_path):
    (tmp_path / "a.csv").write_text(
        "id;y\n" + "\n".join(f"{i};{str(c).replace('.', ',')}" for i, c in enumerate(TYPED))
    )
    np.testing.assert_allclose(Study(tmp_path / "a.csv", outcomes="y").panel.y[:, 0], AT_LIMIT)


def test_olink_limits_are_used_when_asked(tmp_path):
    rows = {"SampleID": [f"S{i}" for i in range(10)], "OlinkID": "OID1", "Assay": "IL6", "LOD": LIMIT, "NPX": RAW}
    pd.DataFrame(rows).to_csv(tmp_path / "npx.csv", index=False)
    plain = Study(tmp_path / "npx.csv", id="SampleID", outcomes="IL6")
    assert plain.panel.censored is None
    assert list(plain.replace(detection_limit={"*": "file"}).panel.under[:, 0]) == UNDER


@pytest.mark.parametrize(
    ("cells", "keys", "said"),
    [
        (WORDED, {}, "row 1, column 'y'.*detection_limit"),
        (RAW, {"detection_limit": {"z": 1}}, "'z', which is not an outcome"),
        (RAW, {"detection_limit": {"y": {"flag": "plate"}}}, "row 1, column 'plate'.*neither true nor false"),
        (RAW, {"detection_limit": {"y": {"by": "plate", "values": {"A": 1}}}}, "row 6, column 'plate'"),
        (RAW, {"detection_limit": {"y": {"by": "plate"}}}, "'by' and 'values' go together"),
        (RAW, {"detection_limit": {"y": "file"}}, "states none"),
        (RAW, {"detection_limit": {"y": 2}, "upper_limit": {"y": 1}}, "not under 'upper_limit'"),
        (RAW, {"detection_limit": {"y": 1}, "methods": "ipw"}, "ipw, which needs"),
        (RAW, {"detection_limit": {"y": 1}, "weighting": {"truncate": 0.9}}, "'weighting' asks for ipw"),
        (RAW, {"detection_limit": {"y": 1}, "sensitivity": {"log_odds": 1}}, "asks for selection"),
        (RAW, {"methods": "censored"}, "censored, which needs limits"),
        (TYPED, {"outcomes": "lod", "predictors": "y"}, "Only outcomes take limits"),
    ],
)
def test_refusals(cells, keys, said):
    with pytest.raises(InputError, match=said):
        study(cells, **keys).compare()


def test_too_many_censored_cells_are_refused_at_once():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 90))).add_prefix("y")
    with pytest.raises(InputError, match="choose fewer outcomes"):
        Study(table, outcomes="y*", detection_limit={"y*": 1}, covariance="unstructured")
