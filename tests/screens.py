"""Small simulated screens."""

import numpy as np
import pandas as pd

from fimlreport import Simulator
from tests.studies import as_drug_trial

EFFECT = "arm[drug]"
BY_ARM = {"id": "id", "outcomes": ["protein.*"], "predictors": ["arm"]}


def screen_table(features=30, n=40, layers=("rna", "protein"), missing=0.15, seed=0, effect=1.0, changed=5):
    """id, arm, age and a column `layer.G0`... for each feature. The first `changed` have an effect in every layer."""
    by_chance = [{"kind": "completely_at_random", "share": missing, "outcomes": layers}] if missing else []
    model = {"mean": 20, "sd": 0.5, "effect": effect, "age_effect": 0, "missing": by_chance}
    table = Simulator(participants=max(n, 4), outcomes=layers, **model).screen_table(
        features, min(changed, features), seed + 2
    )
    names = [f"{layer}.G{place}" for layer in layers for place in range(features)]
    return as_drug_trial(table[:n]).set_axis(["id", "arm", "age", *names], axis=1)


def keys(layers=("rna", "protein"), **others):
    return {"id": "id", "outcomes": [f"{layer}.*" for layer in layers], "predictors": ["arm", "age"]} | others


def lose_low_values(table, midpoint=19.0, width=0.8, seed=0):
    """The protein columns, with each value detected if it passes a normally distributed threshold."""
    values = table.filter(like="protein.")
    thresholds = np.random.default_rng(seed).normal(midpoint, width, values.shape)
    return pd.concat([table.drop(columns=values.columns), values.where(values > thresholds)], axis=1)


def proteins(values, **columns):
    """A table of these columns, an id, and `protein.G0`... from values (features, samples)."""
    table = pd.DataFrame(np.transpose(values)).add_prefix("protein.G")
    return pd.concat([pd.DataFrame({"id": [f"S{place}" for place in table.index]} | columns), table], axis=1)


def log_intensities(features, n, seed=0, sd=0.3):
    """Values (features, n) with no effect, and the arms, which alternate."""
    rng = np.random.default_rng(seed)
    spreads = sd * np.sqrt(6 / rng.chisquare(6, (features, 1)))
    arms = np.array(["control", "drug"])[np.arange(n) % 2]
    return rng.normal(20, 2, (features, 1)) + spreads * rng.normal(size=(features, n)), arms


def lead_rows(screen):
    """The lead method's tests of the focus, by feature, in the last layer."""
    effects = screen.screening.effects
    return effects[effects.layer == effects.layer.iloc[-1]].set_index("feature")


def by_visit(features=12, n=40, seed=0):
    """A long table: id, arm, age, visit (V1 to V3), and G0..."""
    visits = ("V1", "V2", "V3")
    wide = screen_table(features, n, visits, seed=seed)
    parts = [wide.filter(like=f"{visit}.").rename(columns=lambda name: name[3:]) for visit in visits]
    return pd.concat(
        [
            pd.concat([wide[["id", "arm", "age"]].assign(visit=v), part], axis=1)
            for v, part in zip(visits, parts, strict=True)
        ],
        ignore_index=True,
    )
