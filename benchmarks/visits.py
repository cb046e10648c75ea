"""The default repeated-measures fit beside mmrm, on mmrm's own data sets; then its growth with the rows.

python -m benchmarks.visits
"""

from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import workloads
from benchmarks.timing import cpu_seconds, peak_megabytes, print_header, print_row, run_r, scratch
from fimlreport import Study
from fimlreport.api.fitted import FitView

STRUCTURES = {
    "us": "unstructured",
    "cs": "compound_symmetry",
    "csh": "compound_symmetry_heterogeneous",
    "ar1": "ar1",
    "ar1h": "ar1_heterogeneous",
    "toep": "toeplitz",
    "toeph": "toeplitz_heterogeneous",
    "ad": "ante_dependence",
    "adh": "ante_dependence_heterogeneous",
    "sp_exp": "spatial_exponential",
}
MODELS = {
    "fev_data": ("FEV1", "RACE + SEX + ARMCD * AVISIT"),
    "bcva_data": ("BCVA_CHG", "RACE + BCVA_BL + ARMCD * AVISIT"),
}


def fit(table: pd.DataFrame, **keys: str) -> FitView:
    return Study(table, **keys).fit()


def beside_mmrm(name: str, outcome: str, formula: str) -> None:
    with scratch() as folder:
        said = run_r("visits.R", name, f"{outcome} ~ {formula}", "USUBJID", "AVISIT", Path(folder, "table.csv"))
        if said is None:
            return
        table = pd.read_csv(Path(folder, "table.csv"))
    keys = {"id": "USUBJID", "time": "AVISIT", "outcomes": outcome, "formula": formula, "focus": "ARMCD"}
    for structure, seconds, loglik in zip(said[::3], said[1::3], said[2::3], strict=True):
        job = partial(fit, table, covariance=STRUCTURES[structure], **keys)
        ours = cpu_seconds(job, 0.3)
        print_row(
            name, STRUCTURES[structure], ours, float(seconds), float(seconds) / ours, job().loglik - float(loglik)
        )


def fit_large(participants: int) -> partial[FitView]:
    return partial(
        fit, workloads.visits(participants, 12), id="id", time="visit", outcomes="y", formula="arm * visit + age"
    )


def main() -> None:
    print_header("data", "covariance", "ours (s)", "mmrm (s)", "mmrm / ours", "log-likelihood above mmrm's")
    for name, model in MODELS.items():
        beside_mmrm(name, *model)
    print_header("participants, at 12 visits", "seconds", "peak MB")
    for participants in (500, 5_000, 50_000):
        memory = peak_megabytes(f"from benchmarks.visits import fit_large\nfit_large({participants})()")
        print_row(f"{participants:,}", cpu_seconds(fit_large(participants)), round(memory))


if __name__ == "__main__":
    main()
