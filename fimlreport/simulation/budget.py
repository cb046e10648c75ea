"""How many replicates a report can afford. Costs come from the study's shape and not a clock, so that reruns agree."""

from collections.abc import Mapping

from fimlreport.models.joint import JointModel

BUDGET = 2.0  # seconds, as this module counts them
FEWEST = 20  # replicates: they show a gross failure, and their Monte Carlo error says that they show no more
OVERHEAD = 0.004  # of a step that is taken for one study alone


def seconds_per_fit(model: JointModel) -> float:
    """Estimate the time that it takes to fit the model to one study of a batch."""
    solution = model.solution
    _, n, q = solution.y.shape
    _, rows, p = solution.problem.data.x.shape
    pairs = solution.point.pairs.count
    coefficients = solution.point.beta.shape[1]
    work = 4e5 + 12 * n * (q + p) + rows * (400 * q + 40 * q * q + coefficients**2 / 2) + pairs**3 / 4
    if not solution.structure.is_entries:
        return 3e-9 * float(work)
    # Where few have a pair of slots, fits take more steps, and some go on to a ridge prior.
    scarcity = min((q + p) / solution.together[solution.together > 0].min(), 0.6)
    return 1e-9 * float(work + 100 * scarcity**3 * (work + 2 * rows * pairs**2))


def share_budget(costs: Mapping[tuple[str, ...], float], most: int) -> dict[str, int]:
    """Return the replicates of each key's methods, given the cost of one. Those that do not fit are left out.

    The first key has first claim, and then the cheapest. Each gets the fewest, and an equal part of what is left.
    """
    order = [*list(costs)[:1], *sorted(list(costs)[1:], key=costs.__getitem__)]
    kept = list[tuple[str, ...]]()
    left = BUDGET
    for names in order:
        if FEWEST * costs[names] > left:
            break
        left -= FEWEST * costs[names]
        kept.append(names)
    counts = dict[str, int]()
    for place, names in enumerate(sorted(kept, key=costs.__getitem__)):
        more = min(most - FEWEST, int(left / (len(kept) - place) / costs[names]) // 10 * 10)
        left -= more * costs[names]
        counts |= dict.fromkeys(names, FEWEST + more)
    return counts
