"""Every model that a study can have, and what each does not support.

A study may match several rows, as a clustered study with detection limits does. It is fitted by the first of them
that has a class of its own, and it supports what all of them support.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.errors import InputError
from fimlreport.models.among_eligible import OTHER_PEOPLE, AmongEligible
from fimlreport.models.blocked.model import Blocked
from fimlreport.models.by_outcome.model import ByOutcome
from fimlreport.models.fiml import Fiml
from fimlreport.models.protocol import FittedModel
from fimlreport.models.trend.censored import CensoredTrajectories
from fimlreport.models.trend.model import Trajectories

# Methods. A reason completes the sentence "The method needs ...".
MethodUse = Literal["auxiliaries", "imputation", "weighting", "delta", "reference_based", "selection"]
# Everything else. A reason is a clause that says why not.
Use = Literal[
    MethodUse,
    "leading",  # the likelihood gives the headline, although imputation could
    "without_likelihood",  # a study's `methods` may leave the likelihood out
    "patterns",  # the diagnostics of which planned values are missing
    "across_visits",  # estimates that combine several visits
    "checks",  # of residuals
    "refitting",  # with other covariance structures, and without each participant
    "simulation",  # of the methods, on the study's own patterns
    "batches",  # many simulated studies are fitted at once
    "bootstrap",
    "next_assays",
    "relations",  # correlations and paths between the outcomes, by any method
    "fitted_relations",  # and as functions of the likelihood's covariance
    "planning",  # the fit stands for a future study
]


@dataclass(frozen=True)
class Model:
    """A row of the table."""

    applies: Callable[[Panel], bool]
    lacks: Mapping[Use, str] = field(default_factory=dict)  # each use that it does not support, with the reason
    fit: Callable[[Design, bool], FittedModel] | None = None  # from the design, and whether to hold the auxiliaries


WHO_REMAINS = f"with 'eligible_until' {OTHER_PEOPLE}, and the model does not say who remains"
INDEPENDENT = "it takes participants as independent, and 'cluster' says that they are not"
LIMITS = "it takes every value as measured or missing, and this study has limits"
OWN_TIMES = "with 'trend' everyone has their own times"
IN_BLOCKS = "'block' says that they are not"

OWN_MODELS = "the outcomes are so many that each has a model of its own"
WITH_MANY_OUTCOMES: tuple[Use, ...] = (
    "auxiliaries",
    "without_likelihood",
    "delta",
    "leading",
    "patterns",
    "across_visits",
    "fitted_relations",
)


def _by_outcome(design: Design, auxiliary: bool) -> ByOutcome:
    return ByOutcome(design, auxiliary, Fiml if design.panel.eligible is None else AmongEligible)


def _all_but(supported: Collection[Use], needs: str, because: str) -> dict[Use, str]:
    """Return the reasons of a model that has only the `supported` uses. Any other `needs` what it has not."""
    reason = f"{needs}, and {because}"
    others = (use for use in get_args(Use) if use not in supported)
    return {use: reason if use in get_args(MethodUse) else f"it needs {reason}" for use in others}


def _trend_model(design: Design, auxiliary: bool) -> FittedModel:
    return (CensoredTrajectories if design.panel.censored else Trajectories)(design)


EVERY_MODEL: tuple[Use, ...] = ("leading", "imputation", "delta", "simulation", "bootstrap")
MODELS = {
    "many outcomes": Model(
        lambda panel: panel.many_outcomes,
        _all_but(WITH_MANY_OUTCOMES, "one joint model of all the outcomes", f"here {OWN_MODELS}"),
        _by_outcome,
    ),
    "trend": Model(
        lambda panel: panel.series is not None, _all_but(EVERY_MODEL, "planned visits", OWN_TIMES), _trend_model
    ),
    "trend, with limits": Model(
        lambda panel: panel.series is not None and panel.beyond_limits,
        {"simulation": "with 'trend' and limits, each simulated study would take draws of its own censored values"},
    ),
    "blocks": Model(
        lambda panel: bool(panel.spec.block) and panel.series is None,
        _all_but(
            (*EVERY_MODEL, "without_likelihood", "weighting", "patterns", "across_visits", "checks"),
            "independent participants",
            IN_BLOCKS,
        ),
        Blocked,
    ),
    "blocks, with auxiliaries": Model(
        lambda panel: bool(panel.spec.block and panel.auxiliary), {"leading": "it cannot hold the auxiliaries"}
    ),
    "censored": Model(
        lambda panel: panel.beyond_limits,
        {
            "weighting": (
                "values that go missing for recorded reasons, and a value beyond a limit is lost because of its size"
            ),
            "selection": "outcomes with no value beyond a limit",
        },
    ),
    "among the eligible": Model(
        lambda panel: panel.eligible is not None,
        {
            "selection": "everyone to be eligible at every visit, and 'eligible_until' says otherwise",
            "across_visits": OTHER_PEOPLE,
            "fitted_relations": "its covariance is of everyone, as though all were still eligible",
            "simulation": WHO_REMAINS,
            "bootstrap": WHO_REMAINS,
            "next_assays": WHO_REMAINS,
            "planning": WHO_REMAINS,
        },
        AmongEligible,
    ),
    "clustered": Model(
        lambda panel: panel.cluster is not None,
        {
            "selection": "independent participants, and 'cluster' says that they are not",
            "batches": "a cluster-robust variance is worked out for one fit at a time",
            "next_assays": INDEPENDENT,
            "planning": INDEPENDENT,
        },
    ),
    "clustered, among the eligible": Model(
        lambda panel: panel.cluster is not None and panel.eligible is not None,
        {"leading": "what the missing values add to the variance ignores the clusters"},
    ),
    "with limits, whether or not a value passes them": Model(
        lambda panel: panel.censored is not None, {"bootstrap": LIMITS, "next_assays": LIMITS, "planning": LIMITS}
    ),
    "crossover": Model(
        lambda panel: panel.crossover,
        {
            "batches": "its least squares within participants is worked out for one study at a time",
            "planning": "a plan is for parallel arms, and this study is a crossover",
        },
    ),
    "incomplete predictors": Model(
        lambda panel: bool(panel.lacking),
        {"selection": "every predictor of everyone: set the others aside with 'incomplete_predictors: drop'"},
    ),
    "joint": Model(lambda panel: True, fit=Fiml),
}


def model_of(design: Design, auxiliary: bool = False) -> FittedModel:
    """Return the study's model, not yet fitted. With `auxiliary` it holds the study's auxiliary columns too."""
    return next(row.fit(design, auxiliary) for row in MODELS.values() if row.fit and row.applies(design.panel))


def unsupported(panel: Panel, use: Use) -> str:
    """Return the reason why the study's model does not support a use, or nothing if it does."""
    return next((row.lacks[use] for row in MODELS.values() if use in row.lacks and row.applies(panel)), "")


def require(panel: Panel, use: Use, what: str) -> None:
    """Refuse `what` was asked for, with the reason, unless the study's model supports that use."""
    if reason := unsupported(panel, use):
        raise InputError(
            f"{what} needs {reason}." if use in get_args(MethodUse) else f"{what} is not possible: {reason}."
        )
