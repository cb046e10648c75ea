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
from fimlreport.notes import Note


class ImputedView(View[Analysis]):
    """The completed data sets. They hold participants' values, so nothing writes them unless asked."""

    def __init__(self, analysis: Analysis, *parts: Callable[[Analysis], Iterable[Block]]) -> None:
        super().__init__(analysis, *parts)
        self._mi = analysis.imputation
        self.m = self._mi.m

    @property
    def estimates(self) -> pd.DataFrame:
        """Return the rows of the method `mi`, with the association's."""
        own = self._mi.estimates
        clinical = self._mi.association
        return pd.concat([own, clinical.estimates], ignore_index=True) if clinical else own

    @property
    def notes(self) -> tuple[Note, ...]:
        clinical = self._mi.association
        return self._analysis.result("mi").notes + (clinical.notes if clinical else ())

    def datasets(self, wide: bool = False) -> Iterator[pd.DataFrame]:
        """Yield each completed data set. With visits it is long or, if `wide`, has a row for each participant."""
        return self._mi.datasets(wide)

    def analyse(
        self, function: Callable[[pd.DataFrame], Any], df: float | None = None, wide: bool = False
    ) -> PooledEstimates:
        """Call `function` on each data set, and pool. It returns a statsmodels result, or (estimates, variances).

        `df` is the analysis's with nothing missing: by default a result's `df_resid`, or else infinite.
        """
        return pool_results(map(function, self.datasets(wide)), df, self._analysis.panel.spec.confidence)

    def long(self) -> pd.DataFrame:
        """Return the data sets stacked for R's `mice::as.mids`.

        `.imp` 0 is the observed data, and `.id` numbers the participants or, with `trend`, the rows.
        """
        sets = self._mi.observed_and_completed()
        n = len(sets[0])
        keys = {".imp": np.repeat(np.arange(len(sets)), n), ".id": np.tile(np.arange(1, n + 1), len(sets))}
        return pd.concat([pd.DataFrame(keys), pd.concat(sets, ignore_index=True)], axis=1)

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write `long()`."""
        write_whole(Path(path), to_csv(self.long()))
