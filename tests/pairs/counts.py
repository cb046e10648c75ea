"""The counts of a study of the pairs' data, made from its raw table with pandas alone."""

from dataclasses import dataclass

import pandas as pd

from tests.pairs.data import VISITS


@dataclass(frozen=True)
class RawStudy:
    """Tables with a row for each participant who is not set aside, and a column for each (outcome, visit)."""

    read: int
    values: pd.DataFrame
    due: pd.DataFrame
    under: pd.DataFrame
    over: pd.DataFrame
    lacks: pd.DataFrame  # a column for each predictor

    @property
    def has_outcome(self):
        return self.values.notna().any(axis=1)

    @property
    def complete(self):
        usable = self.values.notna() & ~self.under & ~self.over
        return (usable | ~self.due).all(axis=1) & self.has_outcome & ~self.lacks.any(axis=1)


def raw_study(keys, folder):
    table = pd.read_csv(folder / "long.csv").merge(pd.read_csv(folder / "lab_by_tube.csv"), how="left")
    table = table.rename(columns={"assay": "lab.assay"})
    table = table[table.visit.isin(keys.get("visits", VISITS) if "time" in keys else [VISITS[1]])]
    read = table.id.nunique()
    for column, wanted in keys.get("subset", {}).items():
        table = table[table[column].isin(wanted)]
    for column, codes in keys.get("missing", {}).items():
        table = table.assign(**{column: table[column].mask(table[column].isin(codes))})
    people = table.groupby("id").first()
    values = table.pivot(index="id", columns="visit", values=keys["outcomes"])
    under = values.apply(lambda cells: cells <= keys.get("detection_limit", {}).get(cells.name[0], -1e9))
    over = values.apply(lambda cells: cells >= keys.get("upper_limit", {}).get(cells.name[0], 1e9))
    due = values.apply(lambda cells: (people["last"] >= cells.name[1]) | ("eligible_until" not in keys))

    named = keys.get("predictors") or keys["formula"].split()
    lacks = people[[name for name in ("bmi", "smoker") if name in named]].isna()
    kept = pd.Series(True, people.index)
    later = values.columns
    if "baseline" in keys:
        first = [slot for slot in values.columns if slot[1] == keys["baseline"]]
        later = values.columns.drop(first)
        lacks = lacks.assign(**{f"baseline({outcome})": values[outcome, visit].isna() for outcome, visit in first})
        kept &= ~(under | over)[first].any(axis=1)
    if keys.get("incomplete_predictors") == "drop":
        kept &= ~lacks.any(axis=1)
    return RawStudy(read, *(each.loc[kept, later] for each in (values, due, under, over)), lacks[kept])
