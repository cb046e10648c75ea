"""Marked identifiers and values, planted in every role that a column can have, never reach a shared file."""

import re
from string import ascii_lowercase
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel

from fimlreport import Study
from fimlreport.spec import Spec
from tests.disclosure.shared_text import shared_text

# The marked texts have no digit, so the last search for ids cannot find them: the boundary's design must hold alone.
MARK = "zq"
N = 48
LONE_VALUE = 731.77
QUICK = {"simulation": {"replicates": 0}, "imputation": {"m": 3}, "methods": ["fiml", "delta"]}


def marked(prefix, numbers):
    return [f"{MARK}{prefix}{ascii_lowercase[k // 26]}{ascii_lowercase[k % 26]}" for k in numbers]


KIN = marked("k", range(N // 4))
RECORDS = marked("r", range(N))


def table(seed):
    """Participants with a marked id, record, sample and kin. The first is the only one whose `rare` is yes."""
    rng = np.random.default_rng(seed)
    place = np.arange(N)
    data = pd.DataFrame(
        {
            "id": marked("i", place),
            "record": RECORDS,
            "tube": marked("t", place),
            "kin": marked("k", place // 4),
            "arm": np.where(place % 2, "drug", "control"),
            "rare": np.where(place, "no", "yes"),
            "age": rng.normal(50, 10, N).round(),
            "score": rng.normal(size=N),
            "until": 2,
            "below": 0,
            "limit": 1.0,
        }
    )
    data[["y1", "y2"]] = 700 + 5 * rng.normal(size=(N, 1)) + 3 * rng.normal(size=(N, 2))
    data.loc[rng.choice(place[1:], 12, replace=False), "y2"] = np.nan
    return data


def long(data):
    rows = data.melt([name for name in data if name[0] != "y"], var_name="visit", value_name="y")
    return rows.assign(visit=rows.visit.str[1], tube=marked("t", rows.index))


def actual_days(data):
    rows = long(data)
    return rows.assign(visit=30 * rows.visit.astype(int) + rows.index % 7)


def screen(data):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((N, 24)) < 0.1, np.nan, rng.normal(20, 1, (N, 24)))
    values[5] += 8  # a sample that the checks pick out
    return data.join(pd.DataFrame(values).add_prefix("g"))


VISITS = {"outcomes": "y", "time": "visit"}
TREND = VISITS | {"trend": "linear", "simulation": None, "imputation": None, "methods": None}
SCREEN = {"outcomes": "g*", "screen": True, "simulation": None, "imputation": None, "methods": None}
BY_KIN = {"by": "kin", "values": dict.fromkeys(KIN, 694.0)}

# Each case: the paths of the keys that it tries, the table's shape, and the keys.
CASES = {
    "chosen": (
        "id sample subset title scenarios categorical explain_by cluster missing as_is",
        None,
        {
            "sample": "tube",
            "subset": {"record": RECORDS[:-2], "id": marked("i", range(N - 1)), "tube": marked("t", range(N - 1))},
            "scenarios": {"fewer": {"subset": {"record": RECORDS[:-8]}}, "by kin": {"predictors": ["arm", "kin"]}},
            "categorical": {"kin": KIN},
            "explain_by": ["kin", "tube"],
            "cluster": "kin",
            "missing": {"y1": [-9]},
            "as_is": ["kin"],
        },
    ),
    "predictor": ("predictors outcomes", None, {"predictors": ["arm", "kin"], "methods": None}),
    "focus": (
        "focus contrasts measure_next.term measure_next.outcome measure_next.costs",
        None,
        {"predictors": ["arm", "kin"], "focus": "kin", "contrasts": {"gap": {KIN[1]: 1, KIN[2]: -1}}},
    ),
    "visits": (
        "formula time visits eligible_until",
        long,
        VISITS | {"predictors": None, "formula": "arm*visit + kin", "visits": [1, 2], "eligible_until": "until"},
    ),
    "windows": (
        "windows",
        actual_days,
        VISITS | {"predictors": ["arm", "kin"], "windows": {"early": [20, 30, 40], "late": [50, 60, 70]}},
    ),
    "trend": ("", actual_days, TREND | {"predictors": ["arm", "kin"], "explain_by": "record"}),
    "reference": (
        "sensitivity.reference baseline",
        long,
        VISITS | {"predictors": "kin", "baseline": 1, "sensitivity": {"reference": KIN[3]}, "methods": None},
    ),
    "wide": ("visit_columns", None, VISITS | {"visit_columns": {"y": "y*"}, "subset": {"kin": KIN[:-1]}}),
    "auxiliary": ("auxiliary", None, {"auxiliary": "kin", "methods": None}),
    "covariance": ("covariance_by", None, {"covariance_by": "kin", "outcomes": "y1"}),
    "shift": (
        "sensitivity.where sensitivity.by sensitivity.outcomes",
        None,
        {"sensitivity": {"where": {"record": RECORDS[:30]}, "by": "kin", "outcomes": "y2"}},
    ),
    "curve": (
        " ".join(f"sensitivity.curve.{part}" for part in ("outcome", "time", "term", "shifted")),
        None,
        {"sensitivity": {"by": "kin", "at": 1, "curve": {"outcome": "y2", "shifted": f"kin[{KIN[2]}]"}}},
    ),
    "weighting": (
        "weighting.predictors weighting.outcome_predictors",
        None,
        {"weighting": {"predictors": ["kin"], "doubly_robust": True, "outcome_predictors": ["kin"]}, "methods": None},
    ),
    "paths": ("paths", None, {"predictors": ["arm", "kin"], "paths": {"y2": "y1"}}),
    "subgroups": ("subgroups", None, {"subgroups": "kin"}),
    "association": ("association.formula", None, {"association": {"formula": "score ~ y2 + kin"}, "methods": None}),
    "limits": (
        " ".join(f"{key}{part}" for key in ("detection_limit", "upper_limit") for part in ("", ".by", ".values")),
        None,
        {
            "detection_limit": {"y1": BY_KIN},
            "upper_limit": {"y2": {"by": "record", "values": dict.fromkeys(RECORDS, 708.0)}},
            "methods": None,
        },
    ),
    "screen": (
        "",
        screen,
        SCREEN | {"sample": "tube", "predictors": ["arm", "kin"], "subset": {"record": RECORDS[1:]}},
    ),
    "screen by kin": ("", screen, SCREEN | {"predictors": "kin"}),
    "block": ("block", screen, SCREEN | {"block": "kin", "explain_by": "record"}),
}
# These keys name a column that must hold numbers or flags, a file or a part of one, or no column at all.
NO_LEVELS = {
    *("transform", "normalise", "layers"),
    *(f"{key}.{part}" for key in ("detection_limit", "upper_limit") for part in ("flag", "column")),
}
FILE_KEYS = ("data.", "layers.", "feature_map.")


def takes_text(annotation):
    return annotation is str or any(map(takes_text, get_args(annotation)))


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for each in get_args(annotation):
        yield from models_in(each)


def text_keys(model, above=""):
    """The path of every key that takes free text, and so could name a column or a level."""
    for name, field in model.model_fields.items():
        if takes_text(field.annotation):
            yield above + name
        for inner in models_in(field.annotation):
            yield from text_keys(inner, f"{above}{name}.")


def test_every_key_that_can_name_a_column_has_a_case():
    tried = {path for paths, _, _ in CASES.values() for path in paths.split()}
    keys = {path for path in text_keys(Spec) if not path.startswith(FILE_KEYS)}
    assert keys - tried - NO_LEVELS == set(), "Plant an identifier under each of these keys, in CASES."
    assert tried | NO_LEVELS <= keys


@pytest.mark.parametrize("case", CASES)
def test_no_identifier_is_shared_in_any_role(case):
    _, shape, keys = CASES[case]
    data = table(seed=len(case))
    usual = {"id": "id", "outcomes": ["y1", "y2"], "predictors": "arm"}
    text = shared_text(Study(shape(data) if shape else data, **usual | QUICK | keys))
    assert re.findall(rf".{{0,60}}{MARK}.{{0,20}}", text) == []


def test_the_marks_are_found_where_participants_are_asked_for():
    study = Study(table(0), id="id", outcomes="y*", predictors=["arm", "kin"], include_participants=True, **QUICK)
    text = shared_text(study)
    assert KIN[1] in text
    assert marked("i", [7])[0] in text


def test_nine_doses_in_triplicate_are_groups_and_nine_patients_are_not():
    data = table(0).head(27).assign(dose=marked("d", np.arange(27) // 3))
    keys = {"id": "id", "outcomes": "y1", **QUICK}
    assert "zqdai" in shared_text(Study(data, predictors="dose", **keys))
    assert "zqdai" not in shared_text(Study(data.rename(columns={"dose": "patient"}), predictors="patient", **keys))


LONE_ROLES = {
    "focus": (None, {"predictors": ["rare"]}),
    "predictor": (None, {"predictors": ["arm", "rare"], "methods": None, "simulation": {"bootstrap": 20}}),
    "number": (lambda data: data.assign(rare=(data.rare == "yes") * 1), {"predictors": ["rare"]}),
    "reference": (None, {"predictors": ["rare"], "categorical": {"rare": ["yes", "no"]}}),
    "contrast": (None, {"predictors": ["rare"], "contrasts": {"own": {"yes": 1}}}),
    "formula": (long, VISITS | {"formula": "rare*visit"}),
    "trend": (actual_days, TREND | {"predictors": "rare"}),
    "association": (None, {"association": {"formula": "y1 ~ rare"}, "outcomes": "y2", "methods": None}),
    "subgroup": (None, {"predictors": "arm", "subgroups": "rare"}),
    "scenario": (None, {"scenarios": {"rare": {"predictors": ["rare"]}}}),
    "described": (None, {"explain_by": "rare", "auxiliary": "rare", "sensitivity": {"by": "rare"}, "methods": None}),
}


@pytest.mark.parametrize("role", LONE_ROLES)
def test_one_participants_value_is_not_shared_in_any_role(role):
    shape, keys = LONE_ROLES[role]
    data = table(seed=len(role))
    data.loc[0, "y1"] = LONE_VALUE
    text = shared_text(Study(shape(data) if shape else data, **{"id": "id", "outcomes": ["y1", "y2"]} | QUICK | keys))
    numbers = np.array(re.findall(r"\d+\.\d+", text), float)
    rest = data.y1[1:]
    for revealing in (LONE_VALUE, LONE_VALUE - rest.mean(), LONE_VALUE - rest[data.arm == "control"].mean()):
        assert np.abs(numbers - revealing).min() > 1e-4
    assert not re.search(r"rare: (yes|1) +1 ", text)
