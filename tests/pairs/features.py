"""Every feature: the keys that ask for it, and the results that those keys must change."""

from dataclasses import dataclass, field

from tests.pairs.data import CODE

BASE = {"id": "id", "outcomes": ["y1", "y2"], "predictors": ["arm", "age"]}
ADDING = ("outcomes", "predictors", "auxiliary")  # two features' lists are joined; any other key has one value

# A result is a method's rows, a section of the report, or an output file.
COPYING = ("jump_to_reference", "copy_reference", "copy_increments")
LIKELIHOOD = ("fiml", "fiml_auxiliary", "half_limit", "censored", "selection")
JOINT = (*LIKELIHOOD, "mi", "delta", *COPYING)
METHODS = ("complete_case", "available_case", "ipw", "detection_curve", *JOINT)


@dataclass(frozen=True)
class Feature:
    keys: dict
    changes: tuple = METHODS  # each of these that the study has; and it must have one
    needs: dict = field(default_factory=dict)  # keys that are there with and without it


TIME = {"time": "visit"}
SCREEN = {"screen": True, "outcomes": ["g*"]}
BY_VISIT = TIME | {"data": {"file": "by_visit.csv"}}
LAYERS = {"layers": {"lab": "lab"}, "outcomes": ["lab.assay"]}
TWO_LAYERS = {
    "layers": {"rna": "rna.csv", "protein": "protein.csv"},
    "sample": "tube",
    "outcomes": ["rna.*", "protein.*"],
}
FEATURES = {
    "title": Feature({"title": "Another title"}, ("title",)),
    "file_options": Feature({"data": {"first_row": 6}}),
    "layers": Feature(LAYERS),
    "sample": Feature({"sample": "tube"}, needs=LAYERS | {"layers": {"lab": "lab_by_tube.csv"}}),
    "subset": Feature({"subset": {"qc": ["pass"]}}),
    "outcome": Feature({"outcomes": ["y3"]}),
    "time": Feature(TIME),
    "visits": Feature({"visits": [2, 6]}, needs=TIME),
    "windows": Feature({"windows": {"0": [-1, 0, 0], "2": [1, 2, 3]}}, needs=TIME),
    "visit_columns": Feature({"visit_columns": {name: f"{name}_*" for name in ("y1", "y2", "y3")}}, needs=BY_VISIT),
    "eligible_until": Feature({"eligible_until": "last"}, ("fiml", "fiml_auxiliary", "censored", "mi", "ipw"), TIME),
    "trend": Feature({"trend": "linear"}, ("complete_case", "available_case", "fiml", "delta"), TIME),
    "spline": Feature({"trend": {"spline": 2}}, ("complete_case", "fiml", "delta"), TIME),
    "baseline": Feature({"baseline": 0}, needs=TIME),
    "changing_predictor": Feature({"predictors": ["pulse"]}, needs=TIME),
    "incomplete_number": Feature({"predictors": ["bmi"]}),
    "incomplete_category": Feature({"predictors": ["smoker"]}),
    "single_participant": Feature({"predictors": ["ward"]}),
    "interaction": Feature({"formula": "arm*age"}),
    "curve": Feature({"formula": "arm + ns(age, 2)"}),
    "shared_effects": Feature({"formula": "arm*visit + age"}, LIKELIHOOD, TIME),
    "categorical": Feature({"categorical": {"site": []}}, needs={"predictors": ["site"]}),
    "reference_level": Feature({"categorical": {"arm": ["drug", "control"]}}),
    "focus": Feature({"focus": "age"}, ("summary",)),
    "contrasts": Feature({"contrasts": {"halved": {"drug": 0.5, "control": -0.5}}}),
    "auxiliary": Feature({"auxiliary": ["crp"]}, ("fiml_auxiliary", "censored", "mi", "delta", *COPYING)),
    "explain_by": Feature({"explain_by": ["batch"]}, ("missingness",)),
    "missing": Feature({"missing": {"y2": [CODE]}}, ("available_case", *JOINT)),
    "as_is": Feature({"as_is": ["balance"]}, needs={"predictors": ["balance"]}),
    "transform": Feature({"transform": {"y2": "log2"}}),
    "drop": Feature({"incomplete_predictors": "drop"}, ("fiml", "censored", "mi"), {"predictors": ["bmi"]}),
    "diagonal": Feature({"covariance": "diagonal"}, JOINT),
    "ar1": Feature({"covariance": ["ar1", "compound_symmetry"]}, JOINT, TIME),
    "random_slopes": Feature({"covariance": "random_slopes"}, JOINT, TIME),
    "known_covariance": Feature({"covariance": [[1, 0.5], [0.5, 1]]}, JOINT),
    "factors": Feature({"factors": 2}, JOINT, TIME | {"covariance": "factor"}),
    "covariance_by": Feature({"covariance_by": "arm"}, JOINT),
    "ml": Feature({"likelihood": "ml"}, LIKELIHOOD),
    "expected": Feature({"standard_errors": "expected"}, LIKELIHOOD),
    "sandwich": Feature({"standard_errors": "sandwich"}, LIKELIHOOD),
    "kenward_roger": Feature({"standard_errors": "kenward_roger"}, LIKELIHOOD),
    "cluster": Feature({"cluster": "family"}),
    "study_block": Feature({"block": "family"}),
    "normal": Feature({"degrees_of_freedom": "normal"}, LIKELIHOOD),
    "confidence": Feature({"confidence": 0.9}),
    "methods": Feature({"methods": ["available_case", "fiml"]}, ("estimates.csv",)),
    "primary": Feature({"primary": "available_case"}, ("summary",)),
    "imputations": Feature({"imputation": {"m": 7}}, ("mi",)),
    "chained": Feature({"imputation": {"model": "chained"}}, ("mi",)),
    "normal_imputation": Feature({"imputation": {"model": "normal"}}, ("mi",), {"auxiliary": ["smoker"]}),
    "logistic": Feature({"association": {"formula": "response ~ {y2} + age"}}, ("association",)),
    "cox": Feature({"association": {"formula": "Surv(days, response) ~ {y2}"}}, ("association",)),
    "paths": Feature({"paths": {"y2": ["y1"]}}, ("paths",)),
    "subgroups": Feature({"subgroups": ["batch"]}, ("subgroups",)),
    "max_t": Feature({"multiplicity": "max_t"}, ("multiplicity",)),
    "delta": Feature({"sensitivity": {"delta": [-1, 0, 1], "where": {"arm": "drug"}}}, ("delta",)),
    "dropout_delta": Feature({"sensitivity": {"kind": "dropout", "growth": "per_visit"}}, ("delta",), TIME),
    "reference": Feature({"sensitivity": {"reference": "control"}}, COPYING, TIME),
    "jackknife": Feature(
        {"sensitivity": {"reference_variance": "jackknife"}}, COPYING, TIME | {"sensitivity": {"reference": "control"}}
    ),
    "log_odds": Feature({"sensitivity": {"log_odds": [0, 0.5]}}, ("selection",)),
    "weighting": Feature({"weighting": {"predictors": ["crp"]}}, ("ipw",)),
    "doubly_robust": Feature({"weighting": {"doubly_robust": True}}, ("ipw",)),
    "detection_limit": Feature({"detection_limit": {"y2": 5}}),
    "upper_limit": Feature({"upper_limit": {"y1": 7.5}}),
    "simulation": Feature({"simulation": {"replicates": 8}}, ("own_patterns",)),
    "bootstrap": Feature({"simulation": {"bootstrap": 20}}, ("bootstrap",)),
    "measure_next": Feature({"measure_next": {"costs": {"y1": 1, "y2": 5}}}, ("measure_next",)),
    "screen": Feature(SCREEN),
    "unmoderated": Feature({"moderate": False}, ("fiml",), SCREEN),
    "normalise": Feature({"normalise": {"values": "median"}}, ("fiml",), SCREEN),
    "block": Feature({"block": "family"}, ("fiml",), SCREEN),
    "feature_map": Feature({"feature_map": "map.csv"}, ("fiml",), SCREEN | TWO_LAYERS),
    "scenarios": Feature({"scenarios": {"Unadjusted": {"confidence": 0.8}}}, ("scenarios",)),
    "include_participants": Feature({"include_participants": True}, ("participants",)),
    "word": Feature({"word": True}, ("report.docx",)),
    "seed": Feature({"seed": 5}, ("mi",)),
}
SCREENS = ("screen", "unmoderated", "normalise", "block", "feature_map")
TRENDS = ("trend", "spline")
# Beside these others, a feature asks for what is so already, and rightly changes nothing.
ALREADY_SO = {
    "drop": ("cluster", "study_block", *TRENDS, *SCREENS),  # they set such participants aside, with a note
    "sandwich": ("cluster", *TRENDS),
    # In a trend it only says who stopped. With these windows, everyone attended the last one before their time was up.
    "eligible_until": (*TRENDS, "windows"),
    "covariance_by": ("interaction",),  # the default parts the arms too, and the formula gives each its own slope
    "reference_level": ("focus",),  # the sensitivity analyses have rows for the other predictor alone
    "chained": ("incomplete_category",),  # its default
    "factors": ("incomplete_category",),  # chained imputation has no covariance structure, as a note says
    "as_is": ("file_options",),  # the rows with the odd values are not read
    "seed": ("cluster", "study_block", "methods", *SCREENS),  # nothing is imputed
    **dict.fromkeys(("ml", "normal"), ("known_covariance",)),  # no variance is estimated
    # With one layer to a feature, the fit is least squares.
    **dict.fromkeys(
        ("diagonal", "expected", "kenward_roger"), ("screen", "unmoderated", "normalise", "block", "known_covariance")
    ),
    "simulation": ("eligible_until",),  # the section says why it is left out, asked for or not
    "include_participants": SCREENS,  # a screen lists nobody, and withholds nothing here
}


class Rivals(Exception):
    """Two features are values of one key, so no study has both."""


def merged(*parts):
    keys = {}
    for part in parts:
        for key, value in part.items():
            if key not in keys or keys[key] == value:
                keys[key] = value
            elif key in ADDING:
                keys[key] = list(dict.fromkeys(keys[key] + value))
            elif isinstance(value, dict) and isinstance(keys[key], dict):
                keys[key] = merged(keys[key], value)
            else:
                raise Rivals(key)
    return keys


def study_keys(*parts):
    """The base study with these keys, spelt for its layout as a user would."""
    keys = merged(BASE, *parts)
    keys["data"] = {"file": "long.csv" if "time" in keys else "wide.csv"} | keys.get("data", {})
    if "screen" in keys:
        keys["data"]["file"] = f"screen_{keys['data']['file']}"
    else:  # by default, simulations take most of a small report's time
        keys["simulation"] = {"replicates": 4} | keys.get("simulation", {})
    if "formula" in keys:
        keys["formula"] = " + ".join([keys["formula"], *keys.pop("predictors")[2:]])
    if "association" in keys:
        keys["association"] = {
            "formula": keys["association"]["formula"].format(y2="`y2@2`" if "time" in keys else "y2")
        }
    if keys.get("layers", {}).get("lab") == "lab":
        keys |= {"sample": "tube"} if "time" in keys else {}
        keys["layers"] = keys["layers"] | {"lab": "lab_by_tube.csv" if "sample" in keys else "lab_by_id.csv"}
    return keys
