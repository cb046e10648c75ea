"""What `Study.impute` returns."""

from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.api.pooled import PooledEstimates, pool_results
from fimlreport.api.views import View
from fimlreport.atomic_files import write_whole
from fimlreport.display.blocks import Block
from fimlreport.display.spreadsheet import to_csv
from fimlreport.errors import InputError
from fimlreport.methods.imputation.frames import as_observed, frames
from fimlreport.methods.imputation.trend import completed_frames, observed_frame
from fimlreport.notes import Note


class ImputedView(View[Analysis]):
    """The completed data sets. They hold participants' values, so nothing writes them unless asked."""

    def __init__(self, analysis: Analysis, *parts: Callable[[Analysis], Iterable[Block]]) -> None:
        super().__init__(analysis, *parts)
        self._imputations = analysis.mi.imputations

    @property
    def m(self) -> int:
        return self._imputations.m

    @property
    def estimates(self) -> pd.DataFrame:
        """Return the rows of the method `mi`, with the association's."""
        own = self._analysis.mi.estimates
        clinical = self._analysis.mi.analysed.association
        return pd.concat([own, clinical.result.estimates], ignore_index=True) if clinical else own

    @property
    def notes(self) -> tuple[Note, ...]:
        clinical = self._analysis.mi.analysed.association
        return self._analysis.result("mi").notes + (clinical.result.notes if clinical else ())

    def datasets(self, wide: bool = False) -> Iterator[pd.DataFrame]:
        """Yield each completed data set. With visits it is long or, if `wide`, has a row for each participant."""
        return (frame for batch in self._imputations.batches() for frame in frames(batch, wide))

    def analyse(
        self, function: Callable[[pd.DataFrame], Any], df: float | None = None, wide: bool = False
    ) -> PooledEstimates:
        """Call `function` on each data set, and pool. It returns a statsmodels result, or (estimates, variances).

        `df` is the analysis's with nothing missing: by default a result's `df_resid`, or else infinite.
        """
        return pool_results(map(function, self.datasets(wide)), df, self._analysis.panel.spec.confidence)

    def long(self) -> pd.DataFrame:
        """Return the data sets stacked for R's `mice::as.mids`.

        `.imp` 0 is the observed data, and `.id` numbers the participants.
        """
        n = len(self._analysis.panel.y)
        stack = pd.concat([*frames(as_observed(self._analysis.panel), True), *self.datasets(True)], ignore_index=True)
        keys = {".imp": np.repeat(np.arange(self.m + 1), n), ".id": np.tile(np.arange(1, n + 1), self.m + 1)}
        return pd.concat([pd.DataFrame(keys), stack], axis=1)

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write `long()`."""
        write_whole(Path(path), to_csv(self.long()))


class TrendImputedView(ImputedView):
    """The completed data sets of a study with `trend`, which have a row for each visit that was made or missed."""

    def __init__(self, analysis: Analysis, *parts: Callable[[Analysis], Iterable[Block]]) -> None:
        View.__init__(self, analysis, *parts)
        self._mi = analysis.trend_mi
        _ = self._mi.m

    @property
    def m(self) -> int:
        return self._mi.m

    @property
    def estimates(self) -> pd.DataFrame:
        """Return the rows of the method `mi`."""
        return self._mi.estimates

    @property
    def notes(self) -> tuple[Note, ...]:
        return self._mi.result.notes

    def datasets(self, wide: bool = False) -> Iterator[pd.DataFrame]:
        """Yield each completed data set, in long form."""
        if wide:
            raise InputError("With 'trend' everyone has their own times, so a data set has no wide form.")
        return completed_frames(self._mi)

    def long(self) -> pd.DataFrame:
        """Return the data sets stacked for R's `mice::as.mids`.

        `.imp` 0 is the observed data, and `.id` numbers the rows.
        """
        sets = [observed_frame(self._mi), *self.datasets()]
        stack = pd.concat(sets, keys=range(len(sets)), names=[".imp", ".id"]).reset_index()
        return stack.assign(**{".id": stack[".id"] + 1})
