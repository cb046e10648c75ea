"""Hypotheses about several rows of the estimates: the joint tests of `focus`, and a user's own contrasts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from itertools import compress

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.f_tests import JointTest
from fimlreport.errors import InputError
from fimlreport.models.rows import Rows
from fimlreport.results.estimates import Label
from fimlreport.spec.options import as_text

TEST_COLUMNS = ["outcome", "test", "statistic", "numerator_df", "denominator_df", "p_value"]


def by_visit_test(panel: Panel) -> str:
    """Name the test that the effect of `focus` is the same at every visit."""
    return f"{panel.focus.name if panel.focus else ''} by visit"


def focus_tests(panel: Panel, rows: Rows, joint_test: Callable[[Rows, int], JointTest | None]) -> pd.DataFrame:
    """Test the focus over each outcome's levels and visits, by visit, and across outcomes, with `joint_test`."""
    effects = [term.label for term in panel.focus_effects]
    name = panel.focus.name if panel.focus else ""
    found = []

    def add(outcome: str, test: str, outcomes: Sequence[str], times: Sequence[str], least: int = 2) -> None:
        chosen = np.array([o in outcomes and t in times and term in effects for o, t, term in rows.labels])
        if any(panel.hides("", list(compress(rows.labels, chosen)))):
            return  # the statistic would give the withheld effect back
        if chosen.sum() >= least and (result := joint_test(rows.take(chosen), chosen.sum() // len(effects))):
            found.append({"outcome": outcome, "test": test} | asdict(result))

    changes = [time for _, time, _ in rows.labels if panel.time_named(time).kind == "change"]
    if len(panel.outcomes) > 1:
        add("(all)", f"{name}, any outcome", panel.outcomes, panel.times)
    for outcome in panel.outcomes:
        add(outcome, f"{name}, any visit" if len(panel.visits) > 1 else name, [outcome], panel.times)
        add(outcome, by_visit_test(panel), [outcome], changes, least=1)
    return pd.DataFrame(found, columns=TEST_COLUMNS)


def label_of(key: object) -> tuple[str, ...]:
    """Return the row's label that a contrast's key stands for. A key is (outcome, term) or (outcome, time, term)."""
    parts = tuple(map(as_text, key)) if isinstance(key, tuple) else ()
    return (parts[0], "", parts[1]) if len(parts) == 2 else parts


def weighted_sums(
    panel: Panel, rows: Rows, contrasts: Sequence[Mapping[tuple[object, ...], float]], name: str
) -> tuple[list[Label], Array]:
    """Return each contrast's label and weights (contrasts, rows)."""
    places = {label: place for place, label in enumerate(rows.labels)}
    mixes = np.zeros((len(contrasts), len(places)))
    labels = list[Label]()
    for mix, weights in zip(mixes, contrasts, strict=True):
        for key, weight in weights.items():
            if (label := label_of(key)) not in places:
                raise InputError(f"{key!r} is no row of the estimates. Name one as {rows.labels[-1]!r}.")
            mix[places[label]] += weight
        outcomes = dict.fromkeys(rows.labels[place][0] for place in np.flatnonzero(mix))
        labels.append((", ".join(outcomes), "", name))
    return labels, mixes
