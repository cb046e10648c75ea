"""Put a study with `block` in the engine's standard units, and find a covariance that its data support."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from fimlreport.data import sizes
from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.blocks.fit import BlockPoint, fit_blocks
from fimlreport.engine.blocks.likelihood import BlockData
from fimlreport.engine.gaussian.problem import Problem, standardise
from fimlreport.models.covariance import simpler_than, structure_named
from fimlreport.models.groups import Grouping, Groups, stated_groups
from fimlreport.models.joint import JointModel, fit_stepping_down


@dataclass(frozen=True)
class BlockedFit:
    """The maximum under one structure and one choice of groups, in standard units."""

    structure: str
    groups: Groups
    units: Array  # (q,) of the slots
    point: BlockPoint | None  # None if there is no regular maximum
    rejected: tuple[str, ...]  # the structures that had none


@dataclass(frozen=True)
class BlockedProblem:
    """The values of the participants `among` (n,) a study, as residuals from least squares."""

    design: Design
    among: Mask

    @property
    def panel(self) -> Panel:
        return self.design.panel

    @cached_property
    def unblocked(self) -> JointModel:
        """The fit with no blocks, which says which slots can be fitted, and which structures cannot."""
        spec = self.panel.spec
        y = np.where(self.among[:, None], self.panel.y, np.nan)
        return fit_stepping_down(self.design, y, stated_groups(self.panel), spec.structures, spec.likelihood == "reml")

    @cached_property
    def problem(self) -> Problem:
        return standardise(self.unblocked.values[None], self.design.x[None], self.design.ties)

    def _columns(self, coefficients: Array) -> Array:
        """Return everyone's means (n, q, m) under each of the coefficient vectors (P, m)."""
        design = self.design
        if design.ties is not None:
            return np.tensordot(design.x, design.ties @ coefficients, 1)
        return np.tensordot(design.x, coefficients.reshape(design.x.shape[1], len(self.panel.slots), -1), 1)

    @cached_property
    def to_raw(self) -> Array:
        """The matrix (P, kept) from the fitted coefficients to the design's, less their least-squares values."""
        return np.asarray(self.problem.to_raw[0][:, self.problem.kept[0]])

    @cached_property
    def least_squares(self) -> Array:
        return self._columns(self.problem.origin.T)[..., 0]

    def _data(self, groups: Groups, units: Array) -> BlockData:
        panel = self.panel
        assert panel.block is not None
        used = self.unblocked.used
        own = np.repeat(np.eye(len(panel.outcomes)), len(panel.times), axis=0) * used.any(axis=0, keepdims=True).T
        own = own[:, own.any(axis=0)]
        loadings = own * (units @ own / own.sum(axis=0)) / units[:, None]
        y = np.where(used, panel.y - self.least_squares, 0) / units
        return BlockData(self._columns(self.to_raw) / units[:, None], y, used, loadings, panel.block, groups.index)

    def _groups_to_try(self) -> list[Groups]:
        """Return the levels of `focus` if the default applies and each can have a covariance, then the fallback."""
        stated = stated_groups(self.panel)
        own = Grouping(self.design, is_incomplete=True).separate(self.unblocked.values[None])[0]
        if own is None or own.shared or own.is_binned:
            return [stated]
        return [replace(own, slopes=(), strata=None), stated]

    def fit(self) -> BlockedFit:
        """Fit the first of the study's structures and groups that has a regular maximum, or else the last."""
        panel = self.panel
        unblocked = self.unblocked
        problem = self.problem
        names = (*panel.spec.structures, *simpler_than(panel.spec.structures[-1], panel), "diagonal")
        rejected: list[str] = []
        for name, groups in product(dict.fromkeys(names), self._groups_to_try()):
            structure = structure_named(name, panel)
            units = structure.units(problem.residual_variance, problem.residual_df)[0]
            point = None
            work = panel.y.shape, self.design.size, groups.count * structure.parameters
            is_default = groups.count > 1 and not panel.spec.covariance_by
            if is_default and (rejected or not sizes.fits_blocks(*work)):
                continue
            if name not in unblocked.rejected and unblocked.used.any():
                sizes.check_blocks(*work)
                start = np.tile(0.7 * np.eye(len(units)) + 0.1, (groups.count, 1, 1))
                point = fit_blocks(self._data(groups, units), structure, start, panel.spec.likelihood == "reml")
            if point:
                break
            if not is_default:
                rejected.append(name)
        return BlockedFit(name, groups, units, point, tuple(rejected))
