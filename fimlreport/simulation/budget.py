"""How a report's simulated methods share the budget."""

from collections.abc import Mapping

from fimlreport.models.costs import BUDGET

FEWEST = 20  # replicates: they show a gross failure, and their Monte Carlo error says that they show no more
LEAD_SHARE = 1 / 4  # of the budget, up to which the first key gets more than the fewest
OTHER_SHARE = 1 / 8


def share_budget(costs: Mapping[tuple[str, ...], float], most: int) -> dict[str, int]:
    """Return the replicates of each key's methods, given the cost of one. Those that do not fit are left out.

    The first key has first claim, and then the cheapest. Each gets the fewest, and then more up to its share.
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
    for place, names in enumerate(kept):
        spare = min(BUDGET * (OTHER_SHARE if place else LEAD_SHARE) - FEWEST * costs[names], left)
        more = min(most - FEWEST, max(int(spare / costs[names]), 0) // 10 * 10)
        left -= more * costs[names]
        counts |= dict.fromkeys(names, FEWEST + more)
    return counts
