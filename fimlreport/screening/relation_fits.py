"""The correlations between a feature's layers, and its paths, as functions of its joint model."""

from dataclasses import dataclass

import numpy as np

from fimlreport.data.panel import Panel
from fimlreport.data.paths import outcome_paths
from fimlreport.engine.arrays import Array, Index, diagonal
from fimlreport.engine.gaussian.solution import Solution
from fimlreport.engine.inference.satterthwaite import delta_covariance, delta_variance
from fimlreport.engine.relations.correlations import FEWEST_DF, from_covariance, pairs_of, uncertain_slope_factor
from fimlreport.engine.relations.derivatives import CovarianceGradients, as_gradients
from fimlreport.engine.relations.paths import PathCoefficients, decomposed, slopes_from_covariance
from fimlreport.models.batch import Arrays
from fimlreport.results.estimates import Label

ONE_GROUP = np.ones(1)


@dataclass(frozen=True)
class PathPlaces:
    """Where one path at one visit is in the joint model."""

    slots: Index  # (J + 1,) the mediators', then the outcome's
    rows: Index  # (t, J + 1) of each effect on each of those


@dataclass(frozen=True)
class RelationSettings:
    """The pairs of slots to correlate, visit by visit, and each path at each visit."""

    first: Index
    second: Index
    paths: tuple[PathPlaces, ...]
    small_sample: bool

    @classmethod
    def of(cls, panel: Panel, labels: list[Label]) -> "RelationSettings":
        """`labels` are those of the joint model's rows."""
        slots = panel.slots_by_outcome.T
        later, earlier = pairs_of(len(panel.outcomes))
        paths = []
        for path in outcome_paths(panel):
            for own in slots[:, path.columns]:
                names = [panel.slots[slot] for slot in own.tolist()]
                rows = [labels.index((layer, time, term)) for term in path.effect_labels for layer, time in names]
                paths.append(PathPlaces(own, np.array(rows, np.intp).reshape(-1, len(own))))
        small_sample = panel.spec.degrees_of_freedom != "normal"
        return cls(slots[:, later].ravel(), slots[:, earlier].ravel(), tuple(paths), small_sample)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each array that `relations_of` gives for one feature."""
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("fisher_z", "fisher_variance"), (len(self.first),))
        for place, path in enumerate(self.paths):
            blank = PathCoefficients.unknown(len(path.slots) - 1, len(path.rows))
            shapes |= {path_key(place, name): array.shape[1:] for name, array in vars(blank).items()}
        return shapes


def path_key(place: int, name: str) -> str:
    return f"path {place} {name}"


def relations_of(settings: RelationSettings, solution: Solution, standard: Array, rows: Arrays) -> Arrays:
    """Return the relations of a batch of fits. `standard` (B, c, P) are the contrasts of the model's `rows`."""
    together = solution.together
    coefficients = (diagonal(together) - solution.problem.residual_df).max(axis=1)
    df = together - coefficients[:, None, None]
    complete_df = solution.y.shape[1] - coefficients
    z, gradients = from_covariance(solution.covariance, settings.first, settings.second)
    none = np.zeros((*z.shape, standard.shape[2]))
    variance = delta_variance(solution, as_gradients(solution, gradients.by_entry(solution, ONE_GROUP), none))
    pair_df = df[:, settings.first, settings.second]
    if settings.small_sample:
        variance *= uncertain_slope_factor(pair_df, complete_df[:, None], 1)
        variance *= 1 if solution.point.reml else 1 + coefficients[:, None] / pair_df
    results = {"fisher_z": np.where(pair_df >= FEWEST_DF, z, np.nan), "fisher_variance": variance}
    for place, path in enumerate(settings.paths):
        path_df = df[:, path.slots[:, None], path.slots].min(axis=(1, 2))
        found = _path(path, solution, standard, rows, path_df[:, None], settings.small_sample)
        results |= {path_key(place, name): array for name, array in vars(found).items()}
    return results


def _path(
    path: PathPlaces, solution: Solution, standard: Array, rows: Arrays, df: Array, small_sample: bool
) -> PathCoefficients:
    """Split each effect, where those who have the path's pairs leave `df` (B, 1) after the predictors."""
    count = len(path.slots) - 1
    slopes, by_path = slopes_from_covariance(solution.covariance[:, path.slots[:, None], path.slots])
    slopes = np.where(df - count >= FEWEST_DF - 1, slopes, np.nan)
    by_slots = by_path.through(np.eye(solution.y.shape[2])[:, path.slots])
    totals = path.rows.ravel()
    room = ((0, 0), (0, len(totals)), (0, 0), (0, 0))
    by_entry = CovarianceGradients(np.pad(by_slots.left, room), np.pad(by_slots.right, room)).by_entry(
        solution, ONE_GROUP
    )
    contrasts = np.pad(standard[:, totals], ((0, 0), (count, 0), (0, 0)))
    covariance = delta_covariance(solution, as_gradients(solution, by_entry, contrasts))
    effect_df = np.minimum(rows["df"], rows["cap"])[:, path.rows]
    own_df = [
        np.repeat(df - count, count, axis=1),
        np.minimum(effect_df[..., -1], df - count),
        effect_df[..., :-1].reshape(len(df), -1),
    ]
    found = decomposed(slopes, rows["estimate"][:, path.rows], covariance, np.hstack(own_df))
    if not small_sample:
        return PathCoefficients(found.values, found.covariance, found.df + np.inf, found.indirect)
    is_of_outcome = np.arange(found.values.shape[1]) < count + len(path.rows)
    return found.scaled(np.where(is_of_outcome, df / np.maximum(df - count, 1), 1))
