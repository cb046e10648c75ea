"""Which participants share a covariance: as the study states it, or else the groups of `focus` that can have their own.

Under one covariance for everyone, a missing value is predicted by the same slopes in every group. Where the slopes
differ, that alone can make an effect. So by default each group has its own, wherever it has values enough. The choice
goes by how many values there are, and never by a test of whether the groups differ, which would miss moderate
differences.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fimlreport.data import sizes
from fimlreport.data.augmented_design import AugmentedDesign
from fimlreport.data.binning import quantile_bins
from fimlreport.data.design import Design, DesignColumn
from fimlreport.data.panel import Panel
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Index, Mask, diagonal, varies
from fimlreport.engine.covariance import SharedRegression, Structure, by_group
from fimlreport.engine.gaussian.problem import standardise
from fimlreport.engine.inference.small_samples import FEWEST_SPARE, count_predicting_slots, supports_own_covariance
from fimlreport.errors import InputError
from fimlreport.models.own_slopes import SlopeCandidates

Places = tuple[int, ...]
MOST_VALUES = 5  # a numeric focus with no more distinct values has a group for each
MOST_BINS = 8  # of any other numeric focus
PEOPLE_PER_COLUMN = 12  # a bin holds this many for each slot, and two more
MOST_GROUPS = 40  # past which the smallest levels share a covariance
BINNED_ENTRIES = 3000  # of all bins' covariances, which limits the bins where there are many slots
MOST_SHARING_SLOTS = 30  # past this, a slot that is too thin to differ by group makes the groups share everything


@dataclass(frozen=True, eq=False)
class Groups:
    """The participants who share each covariance, and what else differs between them."""

    index: Index  # (n,) each participant's covariance
    names: tuple[str, ...] = ("",)
    by: str = ""  # the column that makes the groups
    shared: Places = ()  # slots whose regression on the other slots is the same in all groups
    slopes: tuple[DesignColumn, ...] = ()  # further columns of the design: see `own_slopes`
    strata: Index | None = None  # (n,) for robust errors, the sets of participants that may still differ in spread
    is_binned: bool = False  # whether they are ranges of a number

    @property
    def count(self) -> int:
        return len(self.names)

    @property
    def robust(self) -> bool:
        return self.strata is not None

    def structure(self, inner: Structure) -> Structure:
        """Return the structure of all groups' covariances, from that of one."""
        if self.shared:
            return SharedRegression(~np.isin(np.arange(inner.pairs.slots), self.shared), self.count)
        return by_group(inner, self.count)


def stated_groups(panel: Panel) -> Groups:
    """Return the groups of `covariance_by`, or else one group."""
    if (name := panel.spec.covariance_by) is None:
        return Groups(np.zeros(len(panel.y), np.intp))
    variable = panel.variables[name]
    values, index = np.unique(variable.values[:, 0], return_inverse=True)
    sizes.check_groups(len(values), len(panel.slots))
    if 2 * len(values) > len(index):
        raise InputError(
            f"'covariance_by' needs groups, but {name} has {len(values):,} values among {len(index):,} participants. "
            "Name a column of a few levels, or leave the key out."
        )
    return Groups(index, tuple(_name(variable, value) for value in values), name)


def _places(chosen: ArrayLike) -> Places:
    return tuple(np.flatnonzero(chosen).tolist())


def _name(variable: Variable, value: float) -> str:
    return variable.levels[int(value)] if variable.levels else f"{value:g}"


@dataclass(frozen=True)
class Grouping:
    """The groups that a design's data sets get."""

    design: Design
    is_incomplete: bool = False  # the values stand for longer series, which may be incomplete where they are not

    @property
    def panel(self) -> Panel:
        return self.design.panel

    @cached_property
    def _focus(self) -> Variable | None:
        """Return the focus, if the default applies and it tells participants apart."""
        focus = self.panel.focus
        applies = self.panel.spec.groups_may_differ and focus is not None and focus.scope == "participant"
        return focus if applies and focus and len(focus.distinct) > 1 else None

    @cached_property
    def _is_binned(self) -> bool:
        return self._focus is not None and self._focus.levels is None and len(self._focus.distinct) > MOST_VALUES

    @cached_property
    def _levels(self) -> tuple[Index, tuple[str, ...]]:
        """Return each participant's level or bin of the focus, which is -1 if they lack it, and the names of those."""
        assert self._focus is not None
        values = self._focus.values[:, 0]
        known = ~np.isnan(values)
        level = np.full(len(values), -1)
        if not self._is_binned:
            level[known] = np.searchsorted(self._focus.distinct, values[known])
            return level, tuple(_name(self._focus, value) for value in self._focus.distinct)
        slots = len(self.design.owner)
        count = min(known.sum() // (PEOPLE_PER_COLUMN * (slots + 2)), 2 * BINNED_ENTRIES // slots**2, MOST_BINS)
        level[known] = quantile_bins(values[known], max(int(count), 2))
        return level, tuple(f"bin {place} of {level.max() + 1}" for place in range(1, level.max() + 2))

    @cached_property
    def _most_groups(self) -> int:
        most = min(sizes.most_groups(len(self.design.owner)), MOST_GROUPS)
        while most > 1 and self.panel.beyond_limits and not sizes.fits_censored(self.panel.under, most):
            most -= 1
        return most

    @cached_property
    def _strata(self) -> Index:
        if self._focus is None or self._is_binned:
            return np.zeros(len(self.panel.y), np.intp)
        return np.maximum(self._levels[0], 0)

    @cached_property
    def fallback(self) -> Groups:
        """Return the groups to fit where `separate` gives none, or where their fit has no maximum."""
        stated = stated_groups(self.panel)
        if not self.panel.spec.groups_may_differ:
            return stated
        is_robust = self._focus is not None or self.panel.shape_needs_sandwich
        return replace(stated, strata=self._strata) if is_robust else stated

    def separate(self, y: Array) -> list[Groups | None]:
        """Return the groups that can have their own covariances in each data set of y (B, n, q), if there are two.

        Data sets with the same groups get the same object.
        """
        is_modelled = isinstance(self.design, AugmentedDesign) and self._focus and self._focus.name in self.design.added
        if self._focus is None or self._focus.curve or is_modelled or self._most_groups < 2:
            return [None] * len(y)
        if self._is_binned and np.isnan(self._focus.values).any():
            return [None] * len(y)
        level, names = self._levels
        members = [np.flatnonzero(level == place) for place in range(len(names))]
        counts = LevelCounts(self.design, y, members, own=2 if self._is_binned else 1)
        allowed = self._slopes.allowed(counts.measured, members, counts.spare.min(axis=2) - FEWEST_SPARE)
        found: dict[tuple[Places, Places, Places], Groups] = {}
        chosen: list[Groups | None] = []
        for supported, incomplete, by_level in zip(counts.supported, counts.incomplete, allowed, strict=True):
            large, own = self._largest(supported, members)
            has_thin_bin = self._is_binned and len(large) < len(names)
            shares_too_much = not own.all() and len(own) > MOST_SHARING_SLOTS
            if has_thin_bin or shares_too_much or not (own & (incomplete | self.is_incomplete)).any():
                chosen.append(None)
                continue
            key = (large, _places(~own), _places(by_level[[*large]].all(axis=0)))
            if key not in found:
                found[key] = self._groups(*key)
            chosen.append(found[key])
        return chosen

    @cached_property
    def _slopes(self) -> SlopeCandidates:
        assert self._focus is not None
        return SlopeCandidates(self.design, self._focus)

    def _largest(self, supported: Mask, members: list[Index]) -> tuple[Places, Mask]:
        """Return the levels that get a covariance, the largest first, and the slots (q,) that all of them support."""
        by_size = sorted(range(len(members)), key=lambda level: -len(members[level]))
        own = np.zeros(supported.shape[1], bool)
        if len(members) > 1:
            first, second = sorted(by_size, key=lambda level: -supported[level].sum())[:2]
            own = supported[first] & supported[second]
        return tuple(level for level in by_size if supported[level][own].all())[: self._most_groups], own

    def _groups(self, large: Places, shared: Places, slopes: Places) -> Groups:
        """Give each `large` level a group. The others, and anyone who lacks the focus, join the largest."""
        assert self._focus is not None
        level, names = self._levels
        in_order = sorted(large)
        places = np.full(len(names) + 1, in_order.index(large[0]))
        places[in_order] = range(len(in_order))
        merged = len(large) < len(names)
        own_names = [names[each] + (" and the smaller" if merged and each == large[0] else "") for each in in_order]
        is_robust = merged or bool(shared) or self._is_binned or self.panel.shape_needs_sandwich
        columns = self._slopes.columns(slopes, self._focus.distinct[sorted(large[1:])])
        if self._focus.levels is None:
            starts = np.array([self._focus.values[level == each].min() for each in in_order])
            # A line already passes through the means of two groups that each have one value of the focus.
            columns += self._slopes.breaks(starts[1:] if self._is_binned else starts[2:], self._is_binned)
        strata = self._strata if is_robust else None
        return Groups(places[level], tuple(own_names), self._focus.name, shared, columns, strata, self._is_binned)


class LevelCounts:
    """What each level's values in y (B, n, q) could support. Arrays are (B, levels, q) unless they say otherwise."""

    def __init__(self, design: Design, y: Array, members: list[Index], own: int) -> None:
        """Count the values of each level's `members`, where a level has `own` coefficients to itself."""
        panel = design.panel
        # A slot that the fit leaves out, for being constant or having no df, must not stand in the others' way.
        idle = ~varies(y, np.ones((1, y.shape[1]), bool))[:, None]
        seen = ~np.isnan(y)
        if (np.count_nonzero(seen, axis=1) <= design.x.shape[1]).any():
            idle |= standardise(y, design.x[None], design.ties).residual_df[:, None] <= 0.5
        self.measured: Mask = seen & ~idle  # (B, n, q)
        if panel.beyond_limits:
            self.measured[..., : len(panel.slots)] &= ~panel.beyond
        having = [self.measured[:, rows].astype(float) for rows in members]
        together = np.stack([each.mT @ each for each in having], axis=1)
        count = diagonal(together)

        # The features beyond the levels' own means are shared, so each level pays its part of them.
        part = np.array([len(rows) for rows in members]) / len(panel.y)
        residual = count - (own + max(design.x.shape[1] - len(members), 0) * part)[:, None]
        more_often_seen = ((count[..., None, :] >= count[..., None]) & (together > 0)).sum(axis=-1) - 1
        enough = supports_own_covariance(residual, more_often_seen, count_predicting_slots(together))
        differing = np.stack([varies(y, np.isin(np.arange(y.shape[1]), rows)[None]) for rows in members], axis=1)
        self.spare: Array = np.where(idle, np.inf, residual - more_often_seen)
        self.supported: Mask = idle | (enough & differing)
        expected = (seen.any(axis=2) | panel.known).sum(axis=1)
        self.incomplete: Mask = (count.sum(axis=1) < expected[:, None]) & ~idle[:, 0]  # (B, q)
