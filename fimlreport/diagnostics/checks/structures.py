"""The other covariance structures, beside the one in use."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.errors import InputError
from fimlreport.models.covariance import FAMILIES, TIMED
from fimlreport.models.groups import stated_groups
from fimlreport.models.joint import JointModel, fit_structure

BY_GROUP = "unstructured_by_group"
COMPARED_WORK = 1e9  # rows times pairs squared; past it, other structures are not fitted for comparison
COMPARED_CELLS = 2000  # of the participants with three or more censored values; likewise


def compare_structures(model: JointModel) -> pd.DataFrame:
    """Each covariance structure that applies, by AIC and BIC, on the values that `model` uses."""
    panel = model.design.panel
    point = model.solution.point
    names = ["unstructured", "diagonal"]
    if len(panel.visits) > 1:
        names += [*(family + kind for family in FAMILIES for kind in ("", "_heterogeneous")), *TIMED]
    elif len(panel.slots) > 3:
        names.append("factor")
    affordable = point.problem.data.x.shape[1] * point.pairs.count**2 < COMPARED_WORK
    affordable &= not panel.beyond_limits or panel.under[np.abs(panel.under).sum(axis=1) > 2].size < COMPARED_CELLS
    y = np.where(model.used, panel.y, np.nan)
    found = []
    # Naming a structure gives one for everyone, so those are what the default's groups are set beside.
    stated = stated_groups(panel)
    used = model.structure if model.groups.count == stated.count else BY_GROUP
    compared = dict.fromkeys([used, *names] if affordable else [used])

    def fitted(name: str) -> JointModel | None:
        if name != used:
            return None if name in model.rejected else fit_structure(model.design, y, stated, name, point.reml)
        if model.groups.slopes and affordable:  # restricted likelihoods compare only under the same means
            return fit_structure(model.design, y, replace(model.groups, slopes=()), model.structure, point.reml)
        return model

    for name in compared if len(panel.slots) > 1 and model.structure != "known" else ():
        try:
            other = fitted(name)
        except InputError:
            continue  # it needs an order or times that the visits do not have
        comparable = other is not None and (other.used == model.used).all()
        found.append({"structure": name, "used": name == used} | (other.criteria if other and comparable else {}))
    table = pd.DataFrame(found, columns=["structure", "used", "parameters", "loglik", "aic", "bic"])
    return table.sort_values("aic", kind="stable", ignore_index=True)
