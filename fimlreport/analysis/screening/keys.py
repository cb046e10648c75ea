"""Which of the study file's keys a screen takes. It refuses any other, so that none is silently ignored."""

from fimlreport.data.spec import Spec
from fimlreport.errors import InputError

METHODS = ("complete_case", "available_case", "fiml", "detection_curve")
TAKEN = {
    *("title", "data", "layers", "sample", "subset", "id", "outcomes", "time", "visits", "missing", "as_is"),
    *("predictors", "formula", "categorical", "focus", "contrasts", "explain_by", "transform", "incomplete_predictors"),
    *("covariance", "factors", "likelihood", "standard_errors", "degrees_of_freedom", "confidence", "methods"),
    *("screen", "moderate", "feature_map", "include_participants", "seed"),
}
REASONS = {
    "baseline": "each feature would need predictors of its own; the table has each visit's change from the first",
    "visit_columns": "it needs a row for each participant and visit",
    "cluster": "sandwich standard errors cannot be moderated, and are unreliable at a screen's small p-values",
    "detection_limit": "it learns how detection falls with abundance from all features, in 'detection_curve'",
    "upper_limit": "a censored model is fitted to one set of outcomes at a time",
    "simulation": "it simulates one joint model at a time",
    "measure_next": "it ranks assays for one effect at a time",
    "sensitivity": "it gives each hit the delta that would overturn it",
}


def check_keys(spec: Spec) -> None:
    """Refuse what a screen cannot do."""
    refused = [(key, REASONS.get(key, "")) for key in spec.keys().keys() - TAKEN]
    refused += [(f"methods: {name}", "") for name in spec.methods if name not in METHODS]
    if spec.standard_errors == "sandwich":
        refused.append(("standard_errors: sandwich", REASONS["cluster"]))
    if spec.known_covariance:
        refused.append(("covariance: [a matrix]", "the features do not share one covariance"))
    if refused:
        key, reason = min(refused)
        raise InputError(
            f"A screen does not take '{key}': {reason or 'that is worked out for one joint model at a time'}. Leave it"
            " out, or use it on chosen features without 'screen'."
        )
