"""The simulator of a two-arm study whose model the user states."""

from collections.abc import Callable, Iterator, Mapping
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from fimlreport.data import sizes
from fimlreport.data.assembly import assemble
from fimlreport.data.design import model_design
from fimlreport.data.loading import load
from fimlreport.engine.arrays import Array
from fimlreport.errors import InputError
from fimlreport.simulation.mechanisms import BelowLimit, Dropout, Lost, Mechanism, Subset
from fimlreport.simulation.population import FeaturePopulation, Population
from fimlreport.simulation.simulator import StudySimulator
from fimlreport.spec import Spec
from fimlreport.spec.simulated_study import ARMS, Loss, SimulatedStudy

PILOT = 20_000  # participants in the fixed sample that sets each mechanism's intercept or limit


def covariance_of(plan: SimulatedStudy) -> Array:
    """Return the covariance (q, q), through the visits of one outcome and then of the next."""
    visit = np.tile(np.arange(plan.visits), len(plan.outcomes))
    if isinstance(plan.correlation, tuple):
        if [len(row) for row in plan.correlation] != [len(visit)] * len(visit):
            raise InputError(f"'correlation' must be one number, or {len(visit)} by {len(visit)}.")
        matrix = np.array(plan.correlation)
    else:
        matrix = plan.correlation * plan.decay ** np.maximum(np.abs(visit[:, None] - visit) - 1, 0)
        np.fill_diagonal(matrix, 1)
    if not (np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1) and np.linalg.eigvalsh(matrix)[0] > 0):
        raise InputError("'correlation' must give a symmetric, positive definite matrix with ones on its diagonal.")
    return np.asarray(matrix * np.outer(plan.sd, plan.sd))


def study_keys(plan: SimulatedStudy) -> dict[str, Any]:
    """Return the study keys that describe a simulated table."""
    keys = {"id": "id", "outcomes": list(plan.outcomes), "predictors": list(_predictors(plan))}
    visits = {"time": "visit", "visits": list(range(1, plan.visits + 1))} if plan.visits > 1 else {}
    return keys | {"categorical": {"arm": list(ARMS)}} | visits


def _predictors(plan: SimulatedStudy) -> dict[str, Array]:
    """Return alternating arms and, if age has an effect, normal quantiles in an order that never changes."""
    n = plan.participants
    age = np.random.default_rng(0).permutation(ndtri((np.arange(n) + 0.5) / n))
    return {"arm": np.resize(np.array([0, 1], np.float64), n)} | ({} if plan.age_effect is None else {"age": age})


def _population(plan: SimulatedStudy, effect: Array | float) -> Population:
    covariance = covariance_of(plan)
    predictors = _predictors(plan)
    means: Array = plan.mean + predictors["arm"][:, None] * np.broadcast_to(effect, len(covariance))
    if plan.age_effect:
        means += plan.age_effect * predictors["age"][:, None]
    covariances = np.stack([covariance, plan.sd_ratio**2 * covariance])
    return Population(means, covariances, predictors["arm"].astype(np.intp), plan.errors)


def two_arm_screen(plan: SimulatedStudy, sizes: Array, seed: int) -> Array:
    """Draw a screen (features, n, q). A feature's effect is the stated one times its entry in `sizes`."""
    typical = _population(plan, 0)
    predictors = _predictors(plan)
    count = ceil(PILOT / plan.participants)
    effects = np.outer(sizes, np.broadcast_to(plan.effect, typical.sd.shape))
    rng = np.random.default_rng(0)
    one = typical.draw(count, rng)
    many = FeaturePopulation(typical, predictors["arm"]).draw(np.zeros((max(count, 1000), len(typical.sd))), rng)
    within: list[Mechanism] = []
    across: list[Mechanism] = []
    for loss in plan.missing:
        if loss.kind in ("not_at_random", "below_limit"):
            across += _mechanisms(plan, loss, predictors, many)
        else:
            within += _mechanisms(plan, loss, predictors, one)
    return FeaturePopulation(typical, predictors["arm"], within, across).draw(effects, np.random.default_rng(seed))


def two_arm_simulator(plan: SimulatedStudy, keys: Mapping[str, Any]) -> StudySimulator:
    """Build the simulator. `keys` are further study keys, which say how each simulated study is analysed."""
    sizes.check_size(plan.participants, len(plan.outcomes), plan.visits)
    population = _population(plan, np.array(plan.effect))
    predictors = _predictors(plan)
    n = plan.participants
    pilot = population.draw(ceil(PILOT / n), np.random.default_rng(0))

    columns = {"id": np.arange(1, n + 1), **predictors, "arm": np.array(ARMS)[population.group]}
    table = pd.DataFrame({name: np.repeat(values, plan.visits) for name, values in columns.items()})
    table["visit"] = np.tile(np.arange(1, plan.visits + 1), n)
    table[list(plan.outcomes)] = pilot[0].reshape(n, -1, plan.visits).swapaxes(1, 2).reshape(len(table), -1)
    design = model_design(assemble(load(Spec.parse(study_keys(plan) | dict(keys)), table)))
    if design.panel.y.shape != population.means.shape or any(design.panel.transforms):
        raise InputError("A simulated study is analysed as it is drawn: leave out keys that change its values or rows.")
    mechanisms = (each for loss in plan.missing for each in _mechanisms(plan, loss, predictors, pilot))
    return StudySimulator(design, population, tuple(mechanisms))


def _intercept(share: float, lost: Callable[[float], Array], linear: Array) -> float:
    """Find the log odds at which the mean of `lost` is `share`, searching about those that cancel `linear`."""
    near = -float(np.round(linear.mean(), -2))
    return float(brentq(lambda log_odds: lost(log_odds).mean() - share, near - 500, near + 500, xtol=1e-4))


def _mechanisms(plan: SimulatedStudy, loss: Loss, predictors: dict[str, Array], pilot: Array) -> Iterator[Mechanism]:
    """Yield the mechanisms of one kind of loss, tuned so that they lose the stated share of the `pilot` studies."""
    visits = plan.visits
    q = pilot.shape[2]
    firsts = [plan.outcomes.index(name) * visits for name in loss.outcomes or plan.outcomes[1:] or plan.outcomes]
    given = loss.given or plan.outcomes[0]
    driver = plan.outcomes.index(given) * visits if given in plan.outcomes else 0
    slots = [first + visit for first in firsts for visit in range(visits)]
    if loss.kind == "dropout":
        slope = loss.strength / pilot[..., 0].std()
        linear = slope * pilot[..., : visits - 1]
        start = _intercept(loss.share, lambda a: 1 - expit(-a - linear).prod(axis=2), linear)
        yield Dropout(visits, start, slope)
    elif loss.kind == "below_limit":
        yield BelowLimit(np.where(np.isin(np.arange(q), slots), np.quantile(pilot, loss.share, axis=(0, 1)), -np.inf))
    elif loss.kind == "subset":
        yield Subset(slots, np.arange(plan.participants) < round((1 - loss.share) * plan.participants))
    else:
        if loss.kind == "at_random" and given in plan.outcomes:
            if slots == [driver]:
                raise InputError(f"'{given}' cannot be missing at random given itself. Give 'given: arm'.")
            slots = [slot for slot in slots if slot != driver]
        by_visit = [[slot for slot in slots if slot % visits == visit] for visit in range(visits)]
        for block in filter(None, by_visit) if loss.together else ([slot] for slot in slots):
            if loss.kind == "at_random" and given in predictors:
                yield _by_predictor(block, loss, predictors[given])
            else:
                yield _by_value(block, loss, block[0] if loss.kind == "not_at_random" else driver, pilot)


def _by_predictor(slots: list[int], loss: Loss, values: Array) -> Lost:
    linear = loss.strength * values / values.std()
    return Lost(slots, _intercept(loss.share, lambda a: expit(a + linear), linear) + linear)


def _by_value(slots: list[int], loss: Loss, given: int, pilot: Array) -> Lost:
    slope = 0 if loss.kind == "completely_at_random" else loss.strength / pilot[..., given].std()
    linear = slope * pilot[..., given]
    return Lost(slots, _intercept(loss.share, lambda a: expit(a + linear), linear), given, slope)
