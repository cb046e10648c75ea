"""Which of the study file's keys go with `trend`. Any other is refused, so that none is silently ignored."""

from fimlreport.errors import InputError
from fimlreport.spec import Spec

STRUCTURES = ("random_slopes", "random_intercept")
TAKEN = {
    *("title", "data", "layers", "sample", "subset", "id", "outcomes", "missing", "as_is", "transform"),
    *("time", "trend", "visit_columns", "eligible_until", "block", "detection_limit", "upper_limit"),
    *("predictors", "formula", "categorical", "focus", "contrasts", "explain_by", "incomplete_predictors"),
    *("covariance", "covariance_by", "likelihood", "standard_errors", "degrees_of_freedom", "confidence"),
    *("methods", "primary", "sensitivity", "scenarios", "include_participants", "seed", "multiplicity"),
    *("screen", "normalise", "moderate", "feature_map", "word"),
    *("imputation", "simulation"),
}
AT_VISITS = "it is worked out at planned visits, and under 'trend' everyone has their own times."
REASONS = {
    "visits": "everyone has their own times. Choose rows with 'subset'.",
    "windows": "they turn actual times into visits, and 'trend' uses the times as they are. Choose one.",
    "baseline": (
        "the first value is on each participant's line, like any other. For arms that start level, leave the arm's main"
        " effect out of a 'formula', as in 'years + arm:years'."
    ),
    "auxiliary": "list a column that is measured at the visits among 'outcomes', which are modelled jointly.",
    "cluster": "its standard errors take participants as independent. Give the column as 'block'.",
}


def check_keys(spec: Spec) -> None:
    """Refuse the first thing that does not go with `trend`, with the reason."""
    given = (key for key in spec.model_fields_set - TAKEN if getattr(spec, key) != Spec.model_fields[key].default)
    for key in sorted(given):
        refuse(f"'{key}'", REASONS.get(key, AT_VISITS))
    if not set(spec.structures) <= set(STRUCTURES):
        refuse("this 'covariance'", f"with everyone's own times it is {' or '.join(STRUCTURES)}.")
    if spec.primary not in (None, "fiml", "censored"):
        refuse(f"'primary: {spec.primary}'", "the mixed model, fiml, always leads.")
    if spec.multiplicity == "max_t":
        refuse("'multiplicity: max_t'", "it is worked out from a fit at planned visits. The default, holm, holds here.")
    if spec.imputation and spec.imputation.model:
        refuse("'imputation: model'", "the values are drawn from the mixed model.")
    stated = spec.sensitivity.model_dump(exclude_defaults=True) if spec.sensitivity else {}
    for key in sorted(stated.keys() - {"delta", "at", "curve", "where", "by", "outcomes"}):
        refuse(f"'sensitivity: {key}'", "its one departure is delta, a change of slope after the last visit.")
    if spec.sensitivity and spec.time in spec.sensitivity.columns:
        refuse(f"'sensitivity' by '{spec.time}'", "delta already grows with the time since the last visit.")


def refuse(what: str, reason: str) -> None:
    raise InputError(f"A study with 'trend' does not take {what}: {reason}")
