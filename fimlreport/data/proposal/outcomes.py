"""Which of a table's columns of numbers are its outcomes, and which only restate them or flag their limits."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.data import sizes
from fimlreport.data.proposal.roles import ColumnProfile, columns_of
from fimlreport.data.validation.labels import name_words
from fimlreport.data.variables import skewness
from fimlreport.engine.arrays import Array
from fimlreport.io import RawTable
from fimlreport.spec import Keys

CHANGE = re.compile(r"(.* )?(change|chg|cfb|delta|diff)( .*)?")
FLAGS = {
    "detection_limit": re.compile(r"(.* )?(below|under|left censored|bl?lo[dq]|blq|bdl|nondetect)( .*)?"),
    "upper_limit": re.compile(r"(.* )?(above|over|right censored|aloq|alq)( .*)?"),
}
TRUTHS = ({"0", "1"}, {"false", "true"}, {"no", "yes"})
FEW = 4  # outcomes
EXACT = 1e-5  # of a column's variance, left by the others: values rounded for export still count as exact
Columns = dict[str, Array]


def measurements(table: RawTable) -> Columns:
    """Return the columns that hold mostly numbers, of more than two values, under a name of their own."""
    dataset = columns_of(table)
    repeated = pd.Index(table.header).duplicated(keep=False)
    found = {}
    for name in (name for name, twice in zip(table.header, repeated, strict=True) if name and not twice):
        column = replace(dataset.columns[name](), role="outcomes")
        if not column.order and column.share_of_numbers() > 0.5:
            values = column.numbers_and_text()[0]
            if len(np.unique(values[~np.isnan(values)][:1000])) > 2:
                found[name] = values
    return found


def needs_screen(outcomes: int, visits: int, participants: int) -> bool:
    """Tell whether there are too many outcomes for one joint model, which needs several people for each slot."""
    most = sizes.SLOTS if outcomes <= FEW else min(sizes.SLOTS, participants / 3)
    return outcomes > 1 and outcomes * visits > most


def without_restated(outcomes: Columns, predictors: Columns) -> tuple[list[str], list[str]]:
    """Return the outcomes less those that the others determine, and a question for each that is left out.

    A table works out a change from baseline for its endpoint, so such a change is proposed alone.
    """
    if len(outcomes) > sizes.SLOTS:
        return list(outcomes), []
    kept: Columns = {}
    questions = []
    for name, values in outcomes.items():
        twin = next((other for other in kept if _same_order(values, kept[other])), None)
        if twin and not CHANGE.fullmatch(name_words(name)):
            first, second = sorted(
                (twin, name), key=lambda each: abs(skewness(outcomes[each][~np.isnan(outcomes[each])]))
            )
            kept = {first if each == twin else each: outcomes[first if each == twin else each] for each in kept}
            questions.append(f"{second} is {first} on another scale, and is left out. Is {first} the one you want?")
        elif not (sources := _determined_by(values, predictors | kept)):
            kept[name] = values
        elif len(scores := [each for each in sources if each in kept]) == 1 < len(sources) and (
            changes := [each for each in (name, *scores) if CHANGE.fullmatch(name_words(each))]
        ):
            score = next(each for each in (name, *scores) if each != changes[0])
            return changes[:1], [f"{changes[0]} is worked out from {score}, so it was taken as the endpoint. Is it?"]
        else:
            questions.append(f"{name} follows exactly from {' and '.join(sources)}. Is it the one to leave out?")
    return list(kept), questions


def _same_order(first: Array, second: Array) -> bool:
    """Tell whether two columns rank their rows alike, as a value and its logarithm do."""
    both = np.flatnonzero(~np.isnan(first + second))[:500]
    if min(len(np.unique(each[both])) for each in (first, second)) < 20:
        return False
    return bool((np.diff(second[both][np.lexsort((second[both], first[both]))]) >= 0).all())


def _determined_by(values: Array, others: Columns) -> list[str]:
    """List those of `others` of which `values` is an exact linear function. Columns with gaps do not count."""
    rows = np.flatnonzero(~np.isnan(values))[:2000]
    names = [name for name, other in others.items() if not np.isnan(other[rows]).any()]
    if not names or len(rows) < len(names) + 6:
        return []
    x = np.column_stack([others[name][rows] for name in names])
    y = values[rows] - values[rows].mean()
    x = (x - x.mean(axis=0)) / np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    weights = np.linalg.lstsq(x, y)[0]
    if (y - x @ weights).var() >= EXACT * y.var():
        return []
    return [name for name, weight in zip(names, weights, strict=True) if abs(weight) > 0.02 * y.std()]


def limit_keys(profiles: list[ColumnProfile], outcomes: list[str]) -> tuple[Keys, list[str]]:
    """Return keys and questions for the columns that flag values beyond a limit."""
    keys: Keys = {}
    questions = []
    for key, pattern in FLAGS.items():
        for flag in (each for each in profiles if len(each.texts) == 2 and pattern.fullmatch(each.words)):
            named = [name for name in outcomes if f" {name_words(name)} " in f" {flag.words} "]
            if len(own := named or outcomes) == 1 and {text.casefold() for text in flag.texts} in TRUTHS:
                keys.setdefault(key, {})[own[0]] = {"flag": flag.name}
                questions.append(f"Where {flag.name} is true, is {own[0]} the assay's limit? '{key}' takes it so.")
            else:
                questions.append(
                    f"Does {flag.name} mark values beyond a limit? They count as measured until you add"
                    f" '{key}: {{OUTCOME: {{flag: {flag.name}}}}}'."
                )
    return keys, questions
