"""What the controls are called. A key with no entry here goes by its own name and description."""

import re

Place = tuple[str, ...]  # the keys that lead to a value: ("sensitivity", "where", "arm")
READING = "How to read the file"

# By key, or by a group's key and its own: the label, and a hint. With no hint, the key's description stands in.
LABELS: dict[str, tuple[str, str | None]] = {
    "data": ("Data", "Or a saved study."),
    "layers": ("Further tables", "Such as assays."),
    "outcomes": ("What was measured", ""),
    "screen": ("One model for each feature", ""),
    "focus": ("Groups to compare", ""),
    "reference": ("Reference group", ""),
    "predictors": ("Adjust for", ""),
    "id": ("Participant", ""),
    "time": ("Time", "For repeated measures."),
    "trend": ("How time is modelled", ""),
    "windows": ("Windows", "First, target and last time."),
    "baseline": ("Baseline visit", "To analyse change from."),
    "sample": ("Sample names", "The column that further tables join on, if not the participant."),
    "subset": ("Rows to keep", "Only those with these values."),
    "missing": ("Codes for not measured", "Such as -999, in every column or in one."),
    "transform": ("Transforms", "Such as a log, for a column or a table."),
    "normalise": ("Normalisation", "Automatic logs and normalises raw values."),
    "categorical": ("Categories", "A column's levels in order, the reference first."),
    "as_is": ("Odd values that are real", "These columns or tables are taken as they are."),
    "feature_map": ("Links between features", "A table with a column for each layer."),
    "visits": ("Order of the visits", "The planned visits, first to last."),
    "visit_columns": ("Columns by visit", "For a table that has a column for each visit."),
    "eligible_until": ("Last possible visit", "A column that tells it, as after a death."),
    "formula": ("Formula", "In place of the groups and what to adjust for, as arm*visit + sex."),
    "contrasts": ("Custom comparisons", "Name each, and weigh the groups, as 1 and -1."),
    "block": ("Block", "A site, family or plex whose members share a random intercept."),
    "cluster": ("Cluster", "A family or plate whose members are not independent."),
    "covariance": ("Covariance", "Automatic lets each group have its own."),
    "factors": ("Number of factors", ""),
    "covariance_by": ("Separate covariances", "One for each level of this column."),
    "incomplete_predictors": ("People who lack a predictor", "Keep them in the model, or drop them."),
    "multiplicity": ("Allowing for many effects", ""),
    "moderate": ("Moderate the variances", "Across the features."),
    "auxiliary": ("Borrow from", "Columns or whole tables that help to predict the missing values."),
    "explain_by": ("Check missingness against", "Such as batch or site. No estimate changes."),
    "detection_limit": ("Lower detection limits", "Values at or under one are censored."),
    "upper_limit": ("Upper detection limits", "Values at or over one are censored."),
    "methods": ("Methods", "All that apply, unless some are chosen."),
    "primary": ("Leading method", "If an analysis plan names one."),
    "imputation": ("Imputation", ""),
    "imputation.m": ("Number of imputations", "By default, enough for the Monte Carlo error."),
    "imputation.model": ("Imputation model", None),
    "weighting": ("Weighting", ""),
    "weighting.predictors": ("Predictors of being observed", ""),
    "weighting.truncate": ("Cap on the weights", "A quantile, such as 0.99."),
    "seed": ("Random seed", ""),
    "sensitivity": ("Sensitivity analysis", ""),
    "sensitivity.delta": ("Deltas to tabulate", None),
    "sensitivity.log_odds": ("Log odds of being missing", "Their rise for each unit of a value."),
    "sensitivity.at": ("Delta on the slider", "The report quotes it."),
    "sensitivity.curve": ("The slider's curve", ""),
    "sensitivity.where": ("Whose values to shift", "By default, each group's in turn."),
    "sensitivity.by": ("Scale delta by", "A number, or a category whose levels take turns."),
    "sensitivity.outcomes": ("Outcomes to shift", "By default, all."),
    "sensitivity.kind": ("Values to shift", ""),
    "sensitivity.growth": ("Growth of delta", "It may be added once more at each visit after dropout."),
    "sensitivity.reference": ("Group to copy", "For jump to reference and its kin."),
    "sensitivity.reference_variance": ("Variance when copying", None),
    "subgroups": ("Subgroups", "Estimate the effect within each level of these columns."),
    "paths": ("Paths", "Split the effect on one outcome into what is direct and what runs through others."),
    "association": ("Clinical outcome", "Relate one to the assays."),
    "association.formula": ("Its formula", None),
    "simulation": ("Simulations", "On this study's own patterns."),
    "simulation.methods": ("Methods to simulate", None),
    "measure_next": ("What to measure next", "Which missing assays to rerun."),
    "include_participants": ("List participants", "This makes the report private."),
    "trend.spline": ("Degrees of freedom", "More let the curve bend more."),
    "trend.over": ("Period", "Its first and last time."),
}
WORDS = {
    "reml": "REML",
    "ml": "ML",
    "kenward_roger": "Kenward–Roger",
    "ar1": "AR(1)",
    "ar1_heterogeneous": "AR(1) heterogeneous",
    "max_t": "max-t",
    "linear": "a straight line",
}


def _entry(place: Place) -> tuple[str, str | None]:
    return LABELS.get(".".join(place), (place[-1].replace("_", " ").capitalize(), None))


def label_of(place: Place) -> str:
    return _entry(place)[0]


def quoted_label(place: Place) -> str:
    return f"“{label_of(place)}”"


def hint_of(place: Place, description: str) -> str:
    """Return the hint under a label: its own, or the key's description without the example in the file's syntax."""
    hint = _entry(place)[1]
    return re.sub(r": [{\[].*", ".", description) if hint is None else hint


def word_of(value: str) -> str:
    """Return one of a key's fixed words as a menu shows it."""
    return WORDS.get(value, value.replace("_", " "))
