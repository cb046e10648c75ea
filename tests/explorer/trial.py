"""A simulated trial whose FIML estimate has a closed form, and ways to work the explorer without a browser."""

import re
from html import unescape

import numpy as np

from fimlreport import Simulator
from tests.studies import as_drug_trial

KEYS = {"id": "id", "outcomes": ["early", "late"], "predictors": ["arm"]}


def trial(n=120, seed=3):
    """`early` is complete, and `late` is missing more often where `early` is high."""
    model = {"effect": [0, 1.5, 0], "sd": [1, 1.28, 1], "correlation": [[1, 0.625, 0], [0.625, 1, 0], [0, 0, 1]]}
    missing = [{"kind": "at_random", "share": 0.325, "outcomes": "late", "strength": 0.6}]
    simulator = Simulator(participants=n, outcomes=["early", "late", "other"], missing=missing, **model)
    return as_drug_trial(simulator.table(seed)).round(4)


def effect(table, delta=0.0):
    """Drug less control in `late`, by Anderson's (1957) factored likelihood, with delta added to drug's missing values.

    Each arm has its own covariance, and the pattern is monotone. So an arm's mean is that of `late` once the arm's own
    regression on `early` has filled it.
    """

    def mean(arm, shift):
        own = table[table.arm == arm]
        seen = own.dropna(subset="late")
        slope, intercept = np.polyfit(seen.early, seen.late, 1)
        return own.late.fillna(intercept + slope * own.early + shift).mean()

    return mean("drug", delta) - mean("control", 0)


def quoted(sentence):
    """The estimate in a slider's sentence."""
    return float(re.search(r"estimate would be (\S+)", sentence)[1].replace("−", "-"))


def within(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from within(child)


def find(widget, name, kind=None):
    """The first widget of this class name or, given `kind`, the last of that type inside it."""
    found = next(each for each in within(widget) if f"fiml-{name}" in each._dom_classes)
    return [each for each in within(found) if type(each).__name__ == kind][-1] if kind else found


def text(widget):
    markup = " ".join(each.value for each in within(widget) if type(each).__name__ == "HTML")
    return unescape(re.sub(r"<[^>]*>", "", markup))


def settled(explorer):
    explorer._worker.wait()
    explorer._exports.worker.wait()
    return explorer


def choose(explorer, fold, key, value, kind="Dropdown"):
    settled(explorer)._form.open(fold)
    find(explorer.widget, f"key-{key}", kind).value = value
    settled(explorer)


def turn_to(explorer, title):
    find(settled(explorer).widget, "tabs").value = title
    return find(settled(explorer).widget, "body")


def press(explorer, label):
    next(each for each in within(settled(explorer).widget) if getattr(each, "description", "") == label).click()
    return text(find(settled(explorer).widget, "message"))
