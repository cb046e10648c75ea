"""Predictors that change between visits, as imputation holds them: with a column for each visit.

A likelihood conditions on such a predictor, so it cannot use a value from a visit at which the predictor is missing.
With a column for each visit, the predictor is incomplete like any other, and imputation keeps that value.
"""

from dataclasses import replace
from itertools import product

from fimlreport.data.design import Design, code_terms
from fimlreport.data.exclusions import outside_likelihood


def with_columns_by_visit(design: Design) -> Design:
    """Return the design with every recorded value, and with each of `Panel.by_visit` split into a predictor a visit."""
    panel = design.panel
    split = {name: panel.variables[name].by_visit(panel.visits) for name in panel.by_visit}
    terms: dict[frozenset[str], tuple[str, ...]] = {}
    for column in design.columns:
        names = [name for name in column.term if design.variables[name].scope != "visit"]
        for term in product(*(split.get(name, [name]) for name in names)) if names else ():
            terms.setdefault(frozenset(term), term)
    spec = panel.spec.model_copy(update={"focus": panel.focus.name if panel.focus else None})
    by_visit = replace(
        panel.as_recorded,
        dataset=replace(panel.dataset, spec=spec),
        terms=tuple(sorted(terms.values(), key=len)),
        variables=panel.variables | {name: each for columns in split.values() for name, each in columns.items()},
    )
    by_visit = outside_likelihood(by_visit)
    return Design(by_visit, code_terms(by_visit, by_visit.terms), separate=True)
