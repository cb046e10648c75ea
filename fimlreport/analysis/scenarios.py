"""The study under each of its `scenarios`."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.errors import InputError
from fimlreport.methods.comparison import focus_rows
from fimlreport.spec.keys import changes_to, scenario_keys

Analyse = Callable[[dict[str, Any]], Analysis]  # from all of a study's keys
OWN = "This study"


def scenario_analyses(analysis: Analysis, analyse: Analyse) -> dict[str, Analysis]:
    """Analyse each scenario, and return them by name. The study itself comes last, unless it is one of them."""
    spec = analysis.panel.spec
    found = {}
    for name, changes in spec.scenarios.items():
        try:
            found[name] = analyse(scenario_keys(spec.keys(), changes))
            _ = found[name].results
        except InputError as error:
            raise InputError(f"Scenario '{name}': {error}") from None
    if found and all(changes_to(each.panel.spec.keys(), spec.keys()) for each in found.values()):
        found[f"{OWN} itself" if OWN in found else OWN] = analysis
    return found


def scenario_estimates(analyses: dict[str, Analysis]) -> pd.DataFrame:
    """Return every method's `focus` rows under each scenario, with its name as the first column."""
    parts = {name: focus_rows(each.panel, each.estimates) for name, each in analyses.items()}
    return pd.concat(parts, names=["scenario"]).reset_index(level=0).reset_index(drop=True) if parts else pd.DataFrame()
