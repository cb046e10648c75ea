"""Which of the study file's keys a screen takes. It refuses any other, so that none is silently ignored."""

from fimlreport.errors import InputError
from fimlreport.spec import Spec
from fimlreport.spec.formula import predictor_names

CURVE = "detection_curve"
CENSORED = "censored"
BORROWED = "fiml_auxiliary"
METHODS = ("complete_case", "available_case", "fiml", CURVE, CENSORED, BORROWED)
WITH_TREND = ("available_case", "fiml")
TAKEN = {
    *("title", "data", "layers", "sample", "subset", "id", "outcomes", "missing", "as_is", "transform"),
    *("time", "trend", "visits", "windows", "visit_columns", "baseline"),
    *("predictors", "formula", "categorical", "focus", "contrasts", "explain_by", "incomplete_predictors"),
    *("covariance", "factors", "likelihood", "standard_errors", "degrees_of_freedom", "confidence", "methods"),
    *("auxiliary", "block", "detection_limit", "upper_limit"),
    *("screen", "paths", "normalise", "moderate", "feature_map", "include_participants", "word", "seed"),
}
ON_HITS = "Leave it out, and use it on the hits: in a study without 'screen', or with Screen.feature(name, ...)."
SANDWICH = "sandwich standard errors cannot be moderated, and are unreliable at a screen's small p-values."
REASONS = {
    "association": f"it pools imputations of a few chosen assays. {ON_HITS}",
    "imputation": f"with no auxiliaries, imputing each feature would only repeat FIML with noise. {ON_HITS}",
    "weighting": f"who is observed differs by feature, so each would need its weights checked. {ON_HITS}",
    "cluster": (f"{SANDWICH} Give the column as 'block'."),
    "covariance_by": f"the variance prior is for one covariance in each feature. {ON_HITS}",
    "eligible_until": (
        "its delta-method standard errors cannot be moderated. Without it, the visits after a death count as missing."
        f" {ON_HITS}"
    ),
    "simulation": f"it simulates one joint model at a time. {ON_HITS}",
    "measure_next": "'fimlreport next' ranks a screen's samples with no options. Leave it out.",
    "sensitivity": f"it gives each hit the delta that would overturn it, unasked. {ON_HITS}",
    "primary": (
        "each layer leads with the last of 'methods' that applies to it, in the order complete_case, available_case,"
        " fiml, detection_curve, censored, fiml_auxiliary. To lead with an earlier one, leave the later ones out of"
        " 'methods'."
    ),
    "subgroups": "put the column's product with the focus in a 'formula', or screen each level with 'subset'.",
    "multiplicity": "its q-values allow for the number of features, unasked. Leave it out.",
    "scenarios": "they set single effects side by side, and a screen has thousands. Run the screen once for each.",
}
ONE_MODEL = f"that is worked out for one joint model at a time. {ON_HITS}"


def check_keys(spec: Spec) -> None:
    """Refuse the first thing that a screen cannot do, with the reason."""
    for key in sorted(spec.keys().keys() - TAKEN):
        _refuse(f"'{key}'", REASONS.get(key, ONE_MODEL))
    for name in spec.methods:
        if name not in METHODS:
            _refuse(f"'methods: {name}'", ONE_MODEL)
    if spec.auxiliary and spec.methods and BORROWED not in spec.methods:
        _refuse(f"'auxiliary' without {BORROWED}", "no other method would use it. Add that to 'methods'.")
    if spec.standard_errors == "sandwich":
        _refuse("'standard_errors: sandwich'", f"{SANDWICH} {ON_HITS}")
    if spec.known_covariance:
        reason = "the features do not share one covariance. Name a structure, or leave it out."
        _refuse("'covariance' as a matrix", reason)
    if spec.block and (spec.likelihood == "ml" or spec.standard_errors == "kenward_roger"):
        what = "'likelihood: ml'" if spec.likelihood == "ml" else "'standard_errors: kenward_roger'"
        _refuse(f"'block' with {what}", "its random intercepts are fitted by REML, with Satterthwaite's df.")
    if spec.trend and (others := [name for name in spec.methods if name not in WITH_TREND]):
        _refuse(f"'methods: {others[0]}' with 'trend'", f"it has {' and '.join(WITH_TREND)}. {ON_HITS}")
    if not spec.baseline:
        return
    names = predictor_names(spec)
    if not names:
        reason = "there is no effect to adjust. Leave it out to test each visit's change from the first."
        _refuse("'baseline' with no predictor", reason)
    if any(name.partition("(")[0] == "baseline" for name in (*names, spec.focus or "")):
        reason = "with 'baseline', each feature's has its own slope at each visit. Leave the term out."
        _refuse("baseline among its terms", reason)
    if CURVE in spec.methods:
        _refuse(f"'baseline' with {CURVE}", "the curve is of values, not of changes. Leave out one of the two.")


def relations_obstacle(spec: Spec, has_limits: bool) -> str:
    """Return a clause that says why the features' joint models give no correlations or paths; nothing if they do."""
    if spec.methods and {"fiml", BORROWED}.isdisjoint(spec.methods):
        return "it comes from FIML, which 'methods' leaves out"
    if spec.trend:
        return "it is worked out at planned visits, and with 'trend' everyone has their own times"
    if spec.block:
        return "with 'block', a feature's layers have no joint model"
    if has_limits:
        return "the joint model would take values beyond a limit as missing at random"
    if "diagonal" in spec.structures:
        return "'covariance: diagonal' takes the layers as unrelated"
    return ""


def _refuse(what: str, reason: str) -> None:
    raise InputError(f"A screen does not take {what}: {reason}")
