"""Technical replicates become one row: the mean of those that were measured, before any transform."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from fimlreport.data.cells import Column
from fimlreport.data.dataset import Dataset
from fimlreport.data.validation.values import check_codes, may_hold_codes
from fimlreport.engine.arrays import Array, Index
from fimlreport.errors import InputError
from fimlreport.notes import counted, info


def averaged(dataset: Dataset, groups: Index, measured: Callable[[str], bool]) -> Dataset:
    """Merge the rows of each group (numbered from 0 as they appear). Columns that are not `measured` must agree."""
    first = np.unique(groups, return_index=True)[1]
    if len(first) == dataset.size:
        return dataset

    def mean(values: Array) -> Array:
        return pd.DataFrame(values, copy=False).groupby(groups).mean().to_numpy(float, copy=True)

    def together(values: Array) -> Array:
        # A mean would hide a code such as -999. Marking it as too large has the column fetched, and checked, alone.
        means = mean(values)
        means[:, may_hold_codes(np.fmin.reduce(values)) | may_hold_codes(np.fmax.reduce(values))] = np.inf
        return means

    def merged(name: str) -> Column:
        column = dataset.column(name, "outcomes" if measured(name) else "replicates")
        if not measured(name) or column.share_of_numbers() <= 0.5:
            return column.take(_agreeing(column, groups, first))
        values = column.numbers()
        if not dataset.as_is(column):
            check_codes(column, values)
        limits = None if column.limits is None else mean(column.limits)[:, 0]
        return replace(column, cells=mean(values)[:, 0], lines=column.lines[first], limits=limits)

    repeated = np.bincount(groups) > 1
    message = (
        f"Technical replicates in {dataset.tables[0].name} were averaged:"
        f" {counted(int(repeated[groups].sum()), 'sample')} into {int(repeated.sum()):,}."
    )
    return replace(
        dataset,
        columns={name: partial(merged, name) for name in dataset.columns},
        size=len(first),
        notes=(*dataset.notes, info("replicates_averaged", message)),
        numeric=tuple(block.through(together) for block in dataset.numeric),
    )


def _agreeing(column: Column, groups: Index, first: Index) -> Index:
    """Return for each group a row that is filled in, if it has one. Refuse rows that disagree."""
    places, texts = column.labels()
    rows = first.copy()
    filled = np.flatnonzero(places >= 0)
    rows[groups[filled]] = filled
    if len(clashes := filled[places[filled] != places[rows[groups[filled]]]]):
        one = int(clashes[0])
        other = rows[groups[clashes[0]]]
        raise InputError(
            f"{column.place(one)}: '{texts[places[one]]}', but its replicate in row {column.lines[other]} has "
            f"'{texts[places[other]]}'. Replicates must agree in all but their measurements."
        )
    return rows
