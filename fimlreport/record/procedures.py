"""What a study ran. A procedure is here only if it ran and had something to act on."""

from dataclasses import dataclass

from fimlreport.analysis.explained_loss import association_explains_loss, binary_columns_lost_by_numbers
from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import Shift
from fimlreport.methods.imputation.model import is_category
from fimlreport.methods.multiplicity import adjustment
from fimlreport.methods.registry import LIKELIHOODS
from fimlreport.models.groups import Groups
from fimlreport.models.protocol import Description
from fimlreport.models.registry import unsupported


@dataclass(frozen=True)
class ImputationProcedure:
    """How the missing values were drawn."""

    m: int
    m_was_chosen: bool  # by the Monte Carlo error, and not by the study
    approximate: bool  # the parameters come from the large-sample approximation to their posterior
    normal_outcomes: tuple[str, ...]
    binary_outcomes: tuple[str, ...]
    added: tuple[str, ...]  # the other columns of the normal model
    given: tuple[str, ...]  # the columns that it conditions on
    chained: tuple[str, ...]  # the predictors that are drawn from a regression of their own
    several_normal: bool  # the normal model has more than one column
    separate_for: str | Groups | None  # the category, or else the groups, that each have their own covariance
    partly_pooled: bool  # those covariances borrow from each other
    compatible: bool  # the draws are weighted by the association's likelihood
    random_intercepts: int  # none, one for each cluster, or also one for each level of `focus` in a cluster


@dataclass(frozen=True)
class WeightingProcedure:
    """How the chances of being observed were modelled."""

    losses: tuple[str, ...]  # 'dropout', 'gaps' or both
    predictors: tuple[str, ...]
    doubly_robust: bool
    truncated_at: float | None  # a quantile of the weights
    positivity_fails: tuple[str, ...]  # the slots that have no estimate for that reason


@dataclass(frozen=True)
class ReferenceProcedure:
    """The reference-based methods that ran."""

    methods: tuple[str, ...]
    leavers: int  # the participants whose values after dropout they impute
    m: int | None  # the number of imputations, or None for conditional means and the jackknife


@dataclass(frozen=True)
class Multiplicity:
    """How the lead method's p-values were adjusted."""

    method: str  # a value of the key `multiplicity`
    count: int  # of the effects that were allowed for


@dataclass(frozen=True)
class Procedures:
    """The methods that gave results, and how each was carried out."""

    lead: str
    association_explains_loss: bool  # imputation leads, and who lacks a value goes with the association's columns
    binary_lost_by_numbers: tuple[str, ...]  # if imputation leads, the two-valued columns that need its logistic curves
    ran: tuple[str, ...]
    likelihood: Description | None
    likelihood_failed: bool  # it gave no estimate
    imputation: ImputationProcedure | None
    weighting: WeightingProcedure | None
    shifts: tuple[Shift, ...]  # of the delta adjustment, where they reach a `focus` effect
    association_shifted: bool
    reference: ReferenceProcedure | None
    selection: bool
    little_test: bool
    multiplicity: Multiplicity | None
    ties_visits: bool  # the formula shares effects between visits
    has_own_coefficients: bool  # the formula has rows besides those of a regression at each visit


def procedures_of(analysis: Analysis) -> Procedures:
    """Run the study's methods, and describe them."""
    results = analysis.results
    fits = [results[name].estimates for name in LIKELIHOODS if name in results]
    shifts: tuple[Shift, ...] = ()
    association_shifted = False
    if "delta" in results and analysis.sensitivity.delta.data:
        delta = analysis.sensitivity.delta
        shifts = tuple(each for each in delta.shifts if each.label in set(delta.focus_curves.table["shifted"]))
        clinical = analysis.panel.clinical
        association_shifted = bool(clinical and (results["delta"].estimates["outcome"] == clinical.label).any())
    missingness = None
    if not unsupported(analysis.panel, "patterns"):
        missingness = analysis.attempt("The missingness diagnostics", lambda: analysis.missingness)
    return Procedures(
        lead=analysis.primary,
        association_explains_loss=analysis.primary == "mi" and association_explains_loss(analysis.design),
        binary_lost_by_numbers=binary_columns_lost_by_numbers(analysis.design) if analysis.primary == "mi" else (),
        ran=tuple(results),
        likelihood=described_fit(analysis) if fits else None,
        likelihood_failed=all(rows["estimate"].isna().all() for rows in fits),
        imputation=imputation_of(analysis),
        weighting=weighting_of(analysis),
        shifts=shifts,
        association_shifted=association_shifted,
        reference=_reference_of(analysis),
        selection="selection" in results and bool(len(results["selection"].estimates)),
        little_test=bool(missingness and missingness.associations.little_test),
        multiplicity=multiplicity_of(analysis),
        ties_visits=analysis.design.ties_visits,
        has_own_coefficients=not analysis.design.separate,
    )


def multiplicity_of(analysis: Analysis) -> Multiplicity | None:
    """Describe the adjustment, or return None if there is none or only one effect."""
    rows = analysis.lead_estimates
    count = int(rows["p_adjusted"].count()) if "p_adjusted" in rows else 0
    return Multiplicity(adjustment(analysis, analysis.primary), count) if count > 1 else None


def described_fit(analysis: Analysis) -> Description:
    """Describe the likelihood fit that leads, or else the fullest that the study reports."""
    model = analysis.fiml if analysis.primary == "fiml" else analysis.sensitivity.likelihood
    return model.description


def imputation_of(analysis: Analysis) -> ImputationProcedure | None:
    """Describe the imputations, or return None if no value was imputed."""
    if not analysis.imputed or not (analysis.mi.model.missing.any() or analysis.mi.model.drawn):
        return None
    panel = analysis.panel
    mi = analysis.mi
    model = mi.model
    layout = mi.imputations.sampler.factorisation
    logistic = {outcome for (outcome, _), is_binary in zip(panel.slots, model.binary, strict=False) if is_binary}
    features = dict.fromkeys((*panel.predictors, *(name for column in model.design.columns for name in column.term)))
    separate_for: str | Groups | None = None
    if layout.groups.count > 1 and len(layout.normal_slots):
        focus = layout.groups.focus
        separate_for = focus.name if focus and is_category(focus) else model.start.groups
    return ImputationProcedure(
        m=mi.imputations.m,
        m_was_chosen=not mi.asked,
        approximate=not mi.imputations.sampler.steps,
        normal_outcomes=tuple(name for name in panel.outcomes if name not in logistic),
        binary_outcomes=tuple(name for name in panel.outcomes if name in logistic),
        added=tuple(model.design.added),
        given=tuple(name for name in features if name not in (*model.normal_predictors, panel.spec.time)),
        chained=tuple(variable.name for variable in model.chained),
        several_normal=len(layout.normal_slots) > 1,
        separate_for=separate_for,
        partly_pooled=bool(separate_for and layout.groups.are_pooled),
        compatible=model.response is not None,
        random_intercepts=len(layout.clusters),
    )


def weighting_of(analysis: Analysis) -> WeightingProcedure | None:
    """Describe the weights, or return None if no value needed one."""
    ipw = analysis.ipw
    if not analysis.weighted or not (models := [each for own in ipw.slots for each in own.models]):
        return None
    slots = zip(analysis.panel.slot_names, ipw.slots, strict=True)
    return WeightingProcedure(
        losses=tuple(sorted({"dropout" if each.occasion.dropout else "gaps" for each in models})),
        predictors=tuple(dict.fromkeys(term.source for each in models for term in each.terms)),
        doubly_robust=ipw.options.doubly_robust,
        truncated_at=ipw.options.truncate,
        positivity_fails=tuple(name for name, own in slots if own.failure),
    )


def _reference_of(analysis: Analysis) -> ReferenceProcedure | None:
    sensitivity = analysis.sensitivity
    if not (methods := tuple(name for name in sensitivity.reference_methods if name in analysis.results)):
        return None
    facts = analysis.result(methods[0]).facts
    m = facts["m"] if facts["variance"] == "rubin" else None
    return ReferenceProcedure(methods, len(sensitivity.reference.leavers.rows), m)
