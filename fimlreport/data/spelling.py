"""A table's columns take the study's spelling where only letter case or spacing differs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from fimlreport.data.roles.censored import limit_columns
from fimlreport.data.roles.clinical import association_columns
from fimlreport.io import RawTable
from fimlreport.notes import listed
from fimlreport.spec import Spec
from fimlreport.spec.formula import predictor_names
from fimlreport.spec.text import fold


def label_names(spec: Spec) -> tuple[str, ...]:
    """Return the columns whose cells are names, in which 007 is not 7."""
    singles = (spec.id, spec.sample, spec.time, spec.eligible_until, *spec.grouping_columns)
    return tuple(filter(None, (*singles, *spec.categorical, *spec.subset)))


def measured_names(spec: Spec) -> tuple[str, ...]:
    """Return the names or globs of the columns that hold measurements."""
    by_visit = (name for names in spec.visit_columns.values() for name in names)
    return (*spec.outcomes, *by_visit)


def study_names(spec: Spec) -> tuple[str, ...]:
    """Return every name or glob by which the study refers to a column."""
    covariates = (*predictor_names(spec), *spec.auxiliary, *association_columns(spec), *spec.explain_by)
    covariates += spec.subgroups
    covariates += spec.sensitivity.columns if spec.sensitivity else ()
    covariates += (*limit_columns(spec), *(spec.weighting.columns if spec.weighting else ()))
    return (*measured_names(spec), *covariates, *label_names(spec), *spec.transform)


def respelt(table: RawTable, names: Iterable[str], prefix: str = "") -> RawTable:
    """Return the table with its columns spelt as in `names`, of which those that start with `prefix` are its own.

    A name that fits two columns is left as it is, to be refused later.
    """
    own = [name[len(prefix) :] for name in names if name.startswith(prefix)]
    present = set(table.header)
    absent = {fold(name): name for name in reversed(own) if name not in present}
    if not absent:
        return table
    keys = list(map(fold, table.header))
    used = set(own)
    times = Counter(keys)
    header = tuple(
        absent.get(key, title) if times[key] == 1 and title not in used else title
        for key, title in zip(keys, table.header, strict=True)
    )
    changes = [f"'{old}' as {new}" for old, new in zip(table.header, header, strict=True) if old != new]
    return replace(table, header=header).with_readings(listed(changes))
