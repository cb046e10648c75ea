"""Read a study's tables."""

from fimlreport.data.dataset import Dataset
from fimlreport.data.formula import predictor_names
from fimlreport.data.layers import join_layers
from fimlreport.data.reading import Wanted, read_table, table_from_frame
from fimlreport.data.spec import Spec
from fimlreport.errors import InputError


def load(spec: Spec, frame: object = None) -> Dataset:
    """The main table, which is `frame` if one is given, with the layers joined to it."""
    singles = (spec.id, spec.sample, spec.time, spec.eligible_until, spec.cluster, spec.covariance_by)
    text = frozenset(filter(None, (*singles, *spec.categorical, *spec.subset)))
    wanted = Wanted(text.union(spec.outcomes, predictor_names(spec), spec.explain_by), text)
    if frame is not None:
        table = table_from_frame(frame, wanted)
    elif spec.data is not None:
        table = read_table(spec.data, wanted)
    else:
        raise InputError("The study has no table. Give its file as 'data', or pass a DataFrame.")
    if not len(table.lines):
        raise InputError(f"{table.name} has a header and no rows.")
    dataset = Dataset.of(spec, table)
    return join_layers(dataset) if spec.layers else dataset
