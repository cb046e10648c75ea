"""The methods `complete_case` and `available_case`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.data.design import Design, visit_design
from fimlreport.engine import covariance as structures
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.gaussian.problem import standardise
from fimlreport.engine.gaussian.solution import fit
from fimlreport.engine.inference.satterthwaite import Tested, least_squares
from fimlreport.models.blocked.model import Blocked
from fimlreport.models.covariance import known_covariance, structure_named
from fimlreport.models.groups import Groups, stated_groups
from fimlreport.models.inference import Inference
from fimlreport.models.joint import JointModel, fallback_notes, fit_stepping_down
from fimlreport.models.registry import unsupported
from fimlreport.models.rows import Rows, coefficient_rows, described, model_rows, slot_rows
from fimlreport.models.within_participants import treatment_rows, with_treatment_rows, within_effects
from fimlreport.notes import counted, info
from fimlreport.results.estimates import MethodResult, estimates_table


def available_case(design: Design) -> MethodResult:
    """Regress each outcome at each visit on its own, among those who have it and every predictor."""
    panel = design.panel
    tables = []
    for part in design.in_parts():
        used = part.panel.seen & part.panel.known[:, None]
        table = _each_slot(visit_design(part), "available_case", used)
        tables.append(_within_participants(part, table, used) if panel.crossover else table)
    return MethodResult(pd.concat(tables, ignore_index=True))


def _within_participants(design: Design, table: pd.DataFrame, used: Mask) -> pd.DataFrame:
    """Give a crossover's table the treatment effects among those who have an outcome at two periods or more."""
    panel = design.panel
    rows = treatment_rows(design)
    estimate, variance, df = within_effects(design, rows, used, panel.y[None])[:, 0]
    tested = Tested.where(df > 0, estimate, variance, df)
    repeated = (used.reshape(len(used), len(panel.outcomes), -1).sum(axis=2) > 1).sum(axis=0)
    counts = repeated[[panel.outcomes.index(outcome) for outcome, _, _ in rows.labels]]
    effects = estimates_table(panel, table["method"].iloc[0], rows.labels, **vars(tested), n=counts, n_observed=counts)
    return with_treatment_rows(table, effects)


def complete_case(design: Design) -> MethodResult:
    """Analyse only the participants who have every value."""
    panel = design.panel
    count = int(panel.complete.sum())
    parts = [_among_complete(part, panel.complete) for part in design.in_parts()]
    table = pd.concat([part.estimates for part in parts], ignore_index=True).assign(n=count)
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    if not count:
        notes.append(info("no_complete_cases", "No participant has every value, so complete cases give no estimates."))
    elif len(lost := table[table["estimate"].isna() & (table["n_observed"] > 0)]):
        what = "anything" if table["estimate"].isna().all() else described(panel, lost["term"])
        notes.append(info("few_complete_cases", f"The {counted(count, 'complete case')} cannot estimate {what}."))
    return MethodResult(table, tuple(replace(note, level="info") for note in notes))


def _among_complete(design: Design, complete: Mask) -> MethodResult:
    """Estimate the design's rows from the `complete` participants (n,)."""
    panel = design.panel
    used = panel.seen & complete[:, None]
    if panel.spec.block and complete.any():
        blocked = Blocked(design, among=complete)
        notes = blocked.step_down_notes("The complete-case model")
        return MethodResult(blocked.table(blocked.rows, "complete_case"), tuple(notes))
    if panel.spec.block or design.separate or (unsupported(panel, "across_visits") and not design.ties_visits):
        return MethodResult(_each_slot(visit_design(design), "complete_case", used))
    table, model = _by_formula(design, used, complete)
    return MethodResult(table, tuple(fallback_notes(model, "The complete-case model") if design.ties_visits else ()))


def _by_formula(design: Design, used: Mask, complete: Mask) -> tuple[pd.DataFrame, JointModel]:
    """Fit a formula to the complete cases. If it does not tie the visits, REML is least squares at each."""
    panel = design.panel
    spec = panel.spec
    y = np.where(used, panel.y, np.nan)
    if design.ties_visits or spec.known_covariance:
        model = fit_stepping_down(design, y, stated_groups(panel), spec.structures, spec.likelihood == "reml")
        inference = Inference(model, spec.standard_errors, spec.degrees_of_freedom)
    else:
        model = _one_group(design, y, "unstructured")
        inference = Inference(model, "expected", "satterthwaite")
    if not (model.converged or design.ties_visits):
        return _each_slot(visit_design(design), "complete_case", used), model
    if unsupported(panel, "across_visits"):
        rows = coefficient_rows(design) + slot_rows(design, used)
    else:
        rows = model_rows(design, used)
    tested = inference.test(rows, complete)
    counts = rows.observed(panel, used)
    return estimates_table(panel, "complete_case", rows.labels, **vars(tested), n=0, n_observed=counts), model


def _each_slot(design: Design, method: str, used: Mask) -> pd.DataFrame:
    """Fit a regression at each slot to the values in `used` (n, q). The term `mean` is their plain mean."""
    panel = design.panel
    y = np.where(used, panel.y, np.nan)
    rows = slot_rows(design, used)
    tested = _regress(design, y, rows)
    intercept_only = Design(panel, design.columns[:1], separate=True)
    identity = np.eye(len(panel.slots))
    mean_rows = Rows(rows.take(rows.is_mean).labels, identity, identity, np.zeros(len(identity), bool))
    means = _regress(intercept_only, y, mean_rows)
    tested.estimate[rows.is_mean] = means.estimate
    tested.variance[rows.is_mean] = means.variance
    tested.df[rows.is_mean] = means.df
    counts: Index = rows.observed(panel, used)
    return estimates_table(panel, method, rows.labels, **vars(tested), n=counts, n_observed=counts)


def _regress(design: Design, y: Array, rows: Rows) -> Tested:
    """Test rows by least squares at each slot. Clusters and known variances need the joint model's inference."""
    spec = design.panel.spec
    if spec.related_by or spec.known_covariance:
        return Inference(_one_group(design, y, "diagonal"), "expected", "satterthwaite").test(rows)
    tested = least_squares(standardise(y[None], design.x[None], design.ties), rows.contrasts, rows.slot)
    return Tested(tested.estimate[0], tested.variance[0], tested.df[0])


def _one_group(design: Design, y: Array, name: str) -> JointModel:
    """Fit by REML, with no account of `covariance_by`. A known covariance lends it its variances."""
    structure = structure_named(name, design.panel)
    if design.panel.spec.known_covariance:
        structure = structures.Known(np.diag(np.diag(known_covariance(design.panel))))
    solution = fit(y[None], design.x[None], structure, ties=design.ties)
    return JointModel(design, solution, name, 0, Groups(np.zeros(len(y), np.intp)))
