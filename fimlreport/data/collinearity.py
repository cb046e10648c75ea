"""Predictors that earlier ones determine."""

import numpy as np

from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.gaussian.problem import standardise
from fimlreport.notes import Note, listed, warning
from fimlreport.spec.formula import Term


def drop_redundant(design: Design) -> tuple[Design, list[Note]]:
    """Leave out each term that earlier ones determine wholly, among those with an outcome, and name them all.

    A term that they determine only in part stays. The effects that it confounds are then not estimable, where
    dropping one of its levels would have given them a meaning that nobody asked for.
    """
    panel = design.panel
    columns = design.columns
    # Those who lack a predictor would hide a collinearity, but a handful of the others would show a false one.
    judged = panel.known | (np.count_nonzero(panel.known) <= 2 * len(columns))
    if not design.has_ties and _clearly_independent(design.x if judged.all() else design.x[judged]):
        return design, []
    attended = panel.attended & judged[:, None]
    loadings = design.loadings()
    if design.separate:
        loadings = np.einsum("pvc,vw->pvcw", loadings, np.eye(len(panel.times))).reshape(*loadings.shape[:2], -1)
    problem = standardise(np.where(attended, 0.0, np.nan)[None], design.x[None], loadings)
    kept = problem.kept[0].reshape(len(columns), -1)
    lengths = np.linalg.norm(loadings * problem.x_scale[:, None, None], axis=(0, 1))
    null = (problem.to_raw @ problem.null)[0] * lengths[:, None]
    involved = (np.abs(null) > 1e-6 * np.abs(null).max(axis=0)).reshape(len(columns), -1, *kept.shape).any(axis=(1, 3))
    dropped: set[Term] = set()
    notes = []
    for term in dict.fromkeys(column.term for column in columns[1:]):
        own = np.array([column.term == term for column in columns])
        aliased = own & ~kept.any(axis=1)
        if not aliased.any() or _has_empty_level(design, term, attended):
            continue
        partners = {columns[place].term: None for place in np.flatnonzero(involved[:, aliased].any(axis=1) & ~own)}
        name = ":".join(term)
        others = listed(":".join(other) for other in partners if other)
        if others and not kept[own].any():
            message = f"{name} is collinear with {others}: its effect is not estimable, and theirs includes it."
        elif not kept[own].any():
            when = " at each visit" if panel.visits else ""
            message = f"{name} is the same for everyone{when}: its effect is not estimable."
        elif others and len(term) == 1:
            message = f"{name} is partly collinear with {others}: the effects that they share are not estimable."
        else:
            continue
        if not kept[own].any() and len(term) == 1:
            dropped.add(term)
        notes.append(warning("collinear", message))
    return design.without(dropped) if dropped else design, notes


def _clearly_independent(x: Array) -> bool:
    """Say whether the features are far enough from collinear to need no closer look."""
    centred = x[:, 1:] - x[0, 1:]
    sums = centred.sum(axis=0)
    gram = centred.T @ centred
    spread = gram - np.outer(sums, sums) / len(x) - 1e-7 * np.diag(gram.diagonal())
    try:
        np.linalg.cholesky(spread)
    except np.linalg.LinAlgError:
        return False
    return True


def _has_empty_level(design: Design, term: Term, attended: Mask) -> bool:
    """Say whether nobody attended at some level of the term. That loses the level's effects, but is no collinearity."""
    variables = (design.variables[name] for name in term)
    return any(
        len(np.unique(np.broadcast_to(each.values, attended.shape)[attended])) < len(each.levels)
        for each in variables
        if each.levels
    )
