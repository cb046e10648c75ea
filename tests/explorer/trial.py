"""A simulated trial whose FIML estimate has a closed form, and ways to work the explorer without a browser."""

import re
from html import unescape

import numpy as np
import pandas as pd

from fimlreport import Simulator
from tests.studies import as_drug_trial

KEYS = {"id": "id", "outcomes": ["early", "late"], "predictors": ["arm"]}


def trial(n=120, seed=3):
    """`early` is complete, and `late` is missing more often where `early` is high."""
    model = {"effect": [0, 1.5, 0], "sd": [1, 1.28, 1], "correlation": [[1, 0.625, 0], [0.625, 1, 0], [0, 0, 1]]}
    missing = [{"kind": "at_random", "share": 0.325, "outcomes": "late", "strength": 0.6}]
    simulator = Simulator(participants=n, outcomes=["early", "late", "other"], missing=missing, **model)
    return as_drug_trial(simulator.table(seed)).round(4)


def write_proteins(folder, features=220):
    """A sample sheet, and beside it raw intensities in which low values go undetected. The first 20 rise in cases."""
    rng = np.random.default_rng(5)
    samples = pd.DataFrame({"sample": [f"S{n}" for n in range(16)], "group": ["case", "control"] * 8})
    logs = rng.normal(22, 2, (features, 1)) + rng.normal(0, 0.5, (features, 16)) + rng.normal(0, 0.3, 16)
    logs[:20, ::2] += 1.5
    values = np.where(logs + rng.normal(0, 0.5, logs.shape) < 19.5, np.nan, np.round(2**logs))
    table = pd.DataFrame(values, columns=samples["sample"])
    table.insert(0, "Gene names", [f"GENE{n}x" for n in range(features)])
    table.insert(0, "protein", [f"P{60000 + n};Q{10000 + n}" for n in range(features)])
    samples.to_csv(folder / "samples.csv", index=False)
    table.to_csv(folder / "protein.csv", index=False)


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
    explorer._session.wait()
    explorer._exports.worker.wait()
    explorer._session.wait()
    return explorer


def control(explorer, key):
    """The row of a key's control, with any message under it. A key within a group is given as 'imputation.m'."""
    key, *inner = key.split(".")
    settled(explorer)._form.open(key)
    row = explorer._form._rows[key]
    assert row.layout.display != "none", f"{key} is not on show"
    return find(row, f"key-{inner[0]}") if inner else row


def choose(explorer, key, value, kind="Dropdown"):
    [each for each in within(control(explorer, key)) if type(each).__name__ == kind][-1].value = value
    settled(explorer)


def pick_file(explorer, key, path):
    """Type a path into the last file picker of a control."""
    picker = [each for each in within(control(explorer, key)) if "fiml-picker" in each._dom_classes][-1]
    if len(picker.children) == 1:
        picker.children[0].click()
    picker.children[1].value = str(path)
    settled(explorer)


def turn_to(explorer, title):
    find(settled(explorer).widget, "tabs").value = title
    return find(settled(explorer).widget, "body")


def buttons(widget):
    return [each for each in within(widget) if type(each).__name__ == "Button"]


def press(explorer, start, inside=None):
    """Press the first button whose text starts so, and return what the exports then say."""
    found = next(each for each in buttons(inside or settled(explorer).widget) if each.description.startswith(start))
    assert not found.disabled, start
    found.click()
    return text(find(settled(explorer).widget, "message")).strip()


def pin(explorer, name):
    find(settled(explorer).widget, "pin-name").value = name
    press(explorer, "Pin scenario")


def pins(explorer):
    return [each.description for each in buttons(find(settled(explorer).widget, "pins")) if each.description != "✕"]


def slide(explorer, delta, curve=""):
    """Choose the curve whose label ends so, move to the stop nearest `delta`, and return the slider's sentence."""
    body = turn_to(explorer, "Sensitivity")
    if curve:
        menu = find(body, "delta", "Dropdown")
        menu.label = next(label for label, _ in menu.options if label.endswith(curve))
    slider = find(settled(explorer).widget, "delta", "SelectionSlider")
    slider.value = min((stop for _, stop in slider.options), key=lambda stop: abs(stop - delta))
    return sentence(explorer)


def sentence(explorer):
    return text(find(turn_to(explorer, "Sensitivity"), "sentence"))


def open_feature(explorer, query):
    body = turn_to(explorer, "Top features")
    find(body, "search").value = query
    press(explorer, "Open ", body)
