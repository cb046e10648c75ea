"""How far one participant moves a `focus` effect."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.engine.inference.sandwich import by_participant, influence
from fimlreport.methods.fiml import Fiml
from fimlreport.models.rows import focus_terms
from fimlreport.notes import Note, info, listed
from fimlreport.results.estimates import KEYS

INFLUENTIAL = 1.0  # standard errors
INFLUENCE_CELLS = 3e7  # participants times coefficients; with more, no one participant matters


def largest_shifts(fiml: Fiml) -> pd.DataFrame:
    """To first order, the most that leaving out one participant would move each `focus` effect."""
    panel = fiml.panel
    solution = fiml.model.solution
    columns = [*KEYS, "largest_shift", "participant"]
    if not fiml.model.converged or len(panel.y) * fiml.model.design.size > INFLUENCE_CELLS:
        return pd.DataFrame(columns=columns)
    rows = fiml.rows.at_visits(panel, focus_terms(panel)).padded(fiml.model.design)
    standard = rows.contrasts @ solution.problem.to_raw
    direct, indirect = influence(solution, by_participant(solution))
    errors = np.sqrt(fiml.inference.test(rows).variance)
    moves = np.abs(direct[0] @ (standard[0] @ solution.point.phi[0]).T + indirect[0] @ standard[0].T)
    usable = np.flatnonzero(solution.problem.estimable(standard)[0] & (errors > 0))
    found = [(*rows.labels[row], moves[:, row].max() / errors[row], moves[:, row].argmax()) for row in usable]
    return pd.DataFrame(found, columns=columns).sort_values("largest_shift", ascending=False, ignore_index=True)


def influence_notes(moved: pd.DataFrame) -> Iterator[Note]:
    if len(large := moved[moved["largest_shift"] > INFLUENTIAL]):
        what = f"{listed(large['term'].unique())} for {listed(large['outcome'].unique())}"
        yield info(
            "influential",
            f"One participant alone moves {what} by up to {large['largest_shift'].max():.1f} standard errors.",
        )
