"""Read a study's tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.data.dataset import Dataset
from fimlreport.data.joining.layers import join_layers
from fimlreport.data.joining.replicates import averaged
from fimlreport.data.spelling import label_names, measured_names, respelt, study_names
from fimlreport.errors import InputError, nearest
from fimlreport.io import Expected, RawTable, read_table, table_from_frame
from fimlreport.io.formats import recognised
from fimlreport.io.instruments import by_sample, is_taken_as_it_is
from fimlreport.io.matrix import feature_place
from fimlreport.spec import Spec
from fimlreport.spec.formula import predictor_names
from fimlreport.spec.source import Source


def load(spec: Spec, frame: object = None) -> Dataset:
    """Read the main table, which is `frame` if one is given, and join the layers to it."""
    names = study_names(spec)
    expected = Expected(frozenset(names), frozenset(label_names(spec)), frozenset(measured_names(spec)))
    if frame is not None:
        table = table_from_frame(frame, expected).not_empty()
    elif spec.data is not None:
        table = main_table(spec.data, expected)
    else:
        raise InputError("The study has no table. Give its file as 'data', or pass a DataFrame.")
    dataset = Dataset.of(spec, _with_key(respelt(table, names), spec))
    if table.annotations is not None:  # only those that the study names, so that no glob takes one for a feature
        described = Dataset.of(spec, respelt(table.annotation_table(), names)).columns
        dataset = replace(
            dataset, columns={name: described[name] for name in names if name in described} | dataset.columns
        )
    dataset = join_layers(dataset) if spec.layers else dataset
    return _average_rows(dataset) if spec.data and spec.data.replicates else dataset


def main_table(source: Source, expected: Expected) -> RawTable:
    """Read a file so that its participants are in rows, however it has them."""
    table = read_table(source, expected)
    if table.by_sample:
        return table
    kind, unstacked = recognised(table, source.format)
    if kind.title:
        as_it_is = is_taken_as_it_is(kind, source, expected) or (source.orientation == "rows" and not source.format)
        return table if as_it_is and unstacked is table else by_sample(unstacked, source, kind, expected)
    in_columns = source.orientation == "columns" if source.orientation else _names_run_down(table, expected)
    return by_sample(table, source, kind, expected) if in_columns or source.prefix or source.suffix else table


def _names_run_down(table: RawTable, expected: Expected) -> bool:
    """Tell whether the study's outcomes are in the first column, and not in the header."""
    outcomes = expected.numbers
    if sum(table.find(name) is not None for name in expected.names) > 1 or any(map(table.header.count, outcomes)):
        return False
    return 0 < len(outcomes) <= table.series(feature_place(table)).isin(outcomes).sum()


def _with_key(table: RawTable, spec: Spec) -> RawTable:
    """Take row names, or a frame's index, as the id if no column could be it."""
    key = next((name for name in (spec.sample, spec.id) if name and name not in table.header), None)
    if key is None or table.header[0]:
        return table
    row_numbers = key != "index" and all(text.isdigit() and text == str(int(text)) for text in table.texts(0))
    if not table.by_sample and (row_numbers or nearest(key, table.header[:1000])):
        return table
    return replace(table, header=(key, *table.header[1:])).with_readings(f"the samples' own names as {key}")


def _average_rows(dataset: Dataset) -> Dataset:
    """Average replicates. Rows that 'subset' would part stay apart, so a failed one does not enter a mean."""
    spec = dataset.spec
    if not (who := spec.id or spec.sample):
        raise InputError("'replicates' needs 'id', the column that tells whose replicates they are.")
    keys = {who: "id", **dict.fromkeys(spec.subset, "subset")}
    keys |= {spec.time: "time"} if spec.time and not spec.visit_columns else {}
    labels = pd.DataFrame({name: dataset.column(name, key).labels()[0] for name, key in keys.items()})
    groups = np.asarray(labels.groupby(list(keys), sort=False).ngroup(), np.intp)
    others = {*label_names(spec), *predictor_names(spec), *spec.explain_by, *spec.subgroups}
    return averaged(dataset, groups, lambda name: name not in others)
