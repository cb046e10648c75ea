"""A small simulated trial with dropout."""

from fimlreport import Simulator
from tests.studies import as_drug_trial


def trial_table(n=80, seed=0):
    """id, arm, age, visit (1 to 4) and y. The drug's effect grows; there are gaps, and dropout after high values."""
    dropout, gaps = {"kind": "dropout", "share": 0.32}, {"kind": "at_random", "share": 0.08, "strength": 0}
    model = {"mean": 11, "effect": [-0.3, -0.6, -0.9, -1.2], "age_effect": 0.2, "correlation": 0.76, "decay": 0.79}
    table = Simulator(participants=n, visits=4, missing=[dropout | {"strength": 0.7}, gaps], **model).table(seed)
    table = as_drug_trial(table).dropna().reset_index(drop=True).astype({"visit": int})
    return table[["id", "arm", "age", "visit", "y"]]
