"""One simulated study, with a column for every feature, saved in each layout."""

import numpy as np
import pandas as pd

N, VISITS, CODE = 72, (0, 2, 6), 5.5
GENES = [f"g{j}" for j in range(10)]  # enough for a screen to moderate


def write_tables(folder, seed):
    """wide.csv has one visit, long.csv a row for each, and by_visit.csv a column for each. Layers have both namings."""
    long = _long_table(np.random.default_rng(seed))
    wide = long[long.visit == VISITS[1]].drop(columns="visit")
    across = long.pivot(index="id", columns="visit", values=["y1", "y2", "y3"])
    across.columns = [f"{outcome}_{visit}" for outcome, visit in across.columns]
    by_visit = wide.drop(columns=["y1", "y2", "y3"]).join(across, on="id")
    for name, table in {"wide": wide, "long": long, "by_visit": by_visit}.items():
        table.drop(columns="assay").to_csv(folder / f"screen_{name}.csv", index=False)
        table.drop(columns=["assay", *GENES]).to_csv(folder / f"{name}.csv", index=False)
    wide[["id", "assay"]].dropna().to_csv(folder / "lab_by_id.csv", index=False)
    long[["tube", "assay"]].dropna().to_csv(folder / "lab_by_tube.csv", index=False)
    for layer, names in {"rna": {"y1": "A", "y2": "B"}, "protein": {"y3": "a", "assay": "b"}}.items():
        long[["tube", *names]].rename(columns=names).to_csv(folder / f"{layer}.csv", index=False)
    pd.DataFrame({"rna": ["A", "B"], "protein": ["a", "b"]}).to_csv(folder / "map.csv", index=False)


def _long_table(rng):
    who, own = np.arange(N), rng.normal(size=N)
    people = pd.DataFrame(
        {
            "id": [f"P{i:03}" for i in who],
            "arm": np.where(who % 2, "drug", "control"),
            "age": rng.normal(50, 10, N).round(),
            "site": rng.permutation(who % 3 + 1),
            "batch": rng.permutation(np.where(who % 2, "first", "second")),
            "family": [f"F{i}" for i in rng.permutation(who // 3)],
            "qc": np.where(rng.permutation(who) < 6, "fail", "pass"),
            "ward": np.where(who == 5, "solo", rng.choice(["east", "west"], N)),
            "bmi": np.where(rng.permutation(who) < 8, np.nan, (25 + own + rng.normal(size=N)).round(1)),
            "smoker": np.where(rng.permutation(who) < 8, "", rng.choice(["no", "yes"], N)),
            "balance": np.where(who < 3, -999, rng.normal(100, 10, N).round()),
            "crp": (3 + own + rng.normal(0, 0.7, N)).round(2),
            "response": (own + rng.normal(0, 2, N) > 0).astype(int),
            "days": rng.exponential(100 * np.exp(-0.3 * own)).round() + 1,
            "last": np.where(rng.permutation(who) < 10, VISITS[1], VISITS[2]),
        }
    )
    visits = []
    for place, visit in enumerate(VISITS):
        y = 6 + 0.7 * own + 0.4 * rng.normal(size=N) + rng.normal(0, 0.6, (4, N)) + 0.3 * place * (who % 2)
        y[1, rng.permutation(who) < 3] = CODE
        y[1:, :][rng.random((3, N)) < 0.1 + 0.1 * (y[0] > 6)] = np.nan
        y[:, (rng.random(N) < 0.06 + 0.04 * place) | (people["last"] < visit)] = np.nan
        columns = dict(zip(["y1", "y2", "y3", "assay"], y.round(3), strict=True))
        columns |= {gene: (y[0] + rng.normal(0, 0.2 + j / 5, N)).round(3) for j, gene in enumerate(GENES)}
        tubes = [f"T{place}{i:03}" for i in who]
        visits.append(people.assign(visit=visit, tube=tubes, pulse=rng.normal(70, 5, N).round(), **columns))
    return pd.concat(visits, ignore_index=True)
