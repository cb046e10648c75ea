"""The error of the rule for three or more censored cells: in one probability, and in a whole fit.

python -m benchmarks.cubature_error
"""

from unittest.mock import patch

import numpy as np
from scipy.special import log_ndtr, logsumexp

from benchmarks import workloads
from benchmarks.sizes import sized
from benchmarks.timing import print_header, print_row
from fimlreport import Study
from fimlreport.engine.censored import cubature
from fimlreport.engine.censored.truncated import truncated


def one_probability(cells: int, rng: np.random.Generator, cases: int) -> None:
    """Cells that share one factor are independent given it, so a fine sum over the factor is exact."""
    loadings = rng.uniform(0.3, 0.95, (cases, cells)) * rng.choice([1, -1], (cases, cells), p=[0.9, 0.1])
    limits, factor = np.sort(rng.normal(-0.5, 0.7, (cases, cells)), axis=1), np.linspace(-10, 10, 801)
    given = log_ndtr((limits[..., None] - loadings[..., None] * factor) / np.sqrt(1 - loadings**2)[..., None])
    exact = logsumexp(given.sum(axis=1) - factor**2 / 2, axis=1) - logsumexp(-(factor**2) / 2)
    covariance = loadings[:, :, None] * loadings[:, None] + np.eye(cells) * (1 - loadings**2)[:, None]
    errors = np.abs(truncated(np.linalg.cholesky(covariance), limits).log_mass - exact)
    print_row(cells, *(f"{value:.0e}" for value in np.quantile(errors, [0.5, 0.95])))


def whole_fit(visits: int, share: float) -> None:
    """Against the same fit with eight to thirty times the nodes."""
    table, fits = workloads.visits(200, visits), []
    keys = {"id": "id", "time": "visit", "outcomes": "y", "predictors": "arm", "likelihood": "ml"}
    for sizes in ((cubature.MOST_NODES, cubature.LATTICE_NODES), (8191, {})):
        cubature.rule.cache_clear()
        with patch.multiple(cubature, MOST_NODES=sizes[0], LATTICE_NODES=sizes[1]):
            study = Study(table, **keys, detection_limit={"y": table["y"].quantile(share)})
            fits.append(study.fit().estimates)
    ours, finer = fits
    errors = ((ours["estimate"] - finer["estimate"]) / finer["se"], ours["se"] / finer["se"] - 1)
    print_row(
        visits, f"{share:.0%}", int(study.panel.under.sum(axis=1).max()), *(f"{e.abs().max():.0e}" for e in errors)
    )


def main() -> None:
    print_header("censored cells", "median error of the log probability", "95th percentile")
    for cells in (1, 2, 3, 5, 8, 12, 20):
        one_probability(cells, np.random.default_rng(cells), sized(500, tiny=5))
    print()
    print_header("visits", "censored", "most in a row", "largest error, in SEs", "largest relative error of an SE")
    for visits, share in ((6, 0.3), (12, 0.5)):
        whole_fit(visits, share)


if __name__ == "__main__":
    main()
