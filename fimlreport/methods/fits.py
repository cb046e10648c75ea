"""The fits of one study that its methods share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from fimlreport.caching import cached
from fimlreport.data.collinearity import drop_redundant
from fimlreport.data.design import Design, model_design
from fimlreport.data.limits import without_censored
from fimlreport.data.panel import Panel
from fimlreport.methods.imputation.multiple_imputation import MultipleImputation
from fimlreport.methods.imputation.trend import TrendImputation
from fimlreport.methods.weighting.ipw import Ipw
from fimlreport.models.blocked.model import without_blocks
from fimlreport.models.protocol import FittedModel
from fimlreport.models.registry import model_of
from fimlreport.models.trend.model import Trajectories
from fimlreport.notes import Note, warning

T = TypeVar("T")
NUMERICAL = (np.linalg.LinAlgError, ArithmeticError, MemoryError)


class Fits:
    """A panel's design, likelihood models, imputations and weights. Each is worked out when it is first needed."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.design, design_notes = drop_redundant(model_design(panel))
        self.data_notes = (*panel.notes, *design_notes)
        # `fullest` holds any auxiliaries, and `fiml` does not. With limits there is one fit, the censored one.
        self.fullest = model_of(self.design, auxiliary=bool(panel.auxiliary))
        self.fiml = model_of(self.design) if panel.auxiliary and not panel.censored else self.fullest
        self.failures: list[Note] = []
        self.cache: dict[str, Any] = {}  # the values of the `cached` properties, by name
        self._uncensored: dict[bool, FittedModel] = {}

    @cached
    def measured(self) -> Design:
        """The design for the methods that take a value beyond a limit as missing."""
        return replace(self.design, panel=without_censored(self.panel)) if self.panel.censored else self.design

    def uncensored(self, auxiliary: bool) -> FittedModel:
        """Return the likelihood model that takes any value beyond a limit as missing."""
        if self.panel.censored is None:
            return self.fullest if auxiliary else self.fiml
        if auxiliary not in self._uncensored:
            self._uncensored[auxiliary] = model_of(self.measured, auxiliary)
        return self._uncensored[auxiliary]

    def model_behind(self, method: str) -> FittedModel:
        """Return the model that a likelihood method reports, or the one that imputation starts from."""
        return self.fullest if method in ("censored", "mi") else self.uncensored(method == "fiml_auxiliary")

    @cached
    def ipw(self) -> Ipw:
        return Ipw(self.design)

    @cached
    def imputation(self) -> MultipleImputation | TrendImputation:
        """The method `mi`, in the form that the study's model has it."""
        asked = self.panel.spec.imputation.m if self.panel.spec.imputation else None
        if isinstance(self.fullest, Trajectories):
            return TrendImputation(self.fullest, asked)
        return MultipleImputation(without_blocks(self.fullest), asked)

    @cached
    def mi(self) -> MultipleImputation:
        """The imputations of the joint model, for the methods that build on them."""
        assert isinstance(self.imputation, MultipleImputation)
        return self.imputation

    def attempt(self, what: str, compute: Callable[[], T]) -> T | None:
        """Return what `compute` gives. After a numerical failure, add a note to `failures` and return None."""
        try:
            return compute()
        except NUMERICAL as error:
            why = str(error) or type(error).__name__
            self.failures.append(warning("failed", f"{what} could not be worked out: {why}."))
            return None
