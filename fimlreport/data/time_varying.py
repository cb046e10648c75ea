"""Predictors that change between visits, as imputation holds them: with a column for each visit.

A likelihood conditions on such a predictor, so it cannot use a value from a visit at which the predictor is missing.
With a column for each visit, the predictor is incomplete like any other, and imputation keeps that value.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from fimlreport.data.design import Design, code_terms
from fimlreport.data.exclusions import outside_likelihood
from fimlreport.data.panel import Panel
from fimlreport.data.roles.auxiliaries import at_visit
from fimlreport.data.roles.variables import Variable


def with_columns_by_visit(design: Design) -> Design:
    """The design with every recorded value, and each of `Panel.by_visit` as a predictor of all visits for each one."""
    panel = design.panel
    split = {name: _columns(panel, panel.variables[name]) for name in panel.by_visit}
    terms: dict[frozenset[str], tuple[str, ...]] = {}
    for column in design.columns:
        names = [name for name in column.term if design.variables[name].scope != "visit"]
        for term in product(*(split.get(name, [name]) for name in names)) if names else ():
            terms.setdefault(frozenset(term), term)
    spec = panel.spec.model_copy(update={"focus": panel.focus.name if panel.focus else None})
    widened = replace(
        panel.as_recorded,
        dataset=replace(panel.dataset, spec=spec),
        terms=tuple(sorted(terms.values(), key=len)),
        variables=panel.variables | {name: each for columns in split.values() for name, each in columns.items()},
    )
    widened = outside_likelihood(widened)
    return Design(widened, code_terms(widened, widened.terms), separate=True)


def _columns(panel: Panel, variable: Variable) -> dict[str, Variable]:
    """One for each visit at which someone has the variable."""
    columns = (
        replace(variable, name=at_visit(variable.name, visit), values=values[:, None], scope="participant")
        for visit, values in zip(panel.visits, variable.values.T, strict=True)
        if not np.isnan(values).all()
    )
    return {column.name: column for column in columns}
