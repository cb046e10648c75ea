"""Auxiliaries: columns, as values that each participant has one of, and whole layers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from fimlreport.data import sizes
from fimlreport.data.dataset import Dataset
from fimlreport.data.roles.reader import VariableReader
from fimlreport.data.validation.values import wanted_log
from fimlreport.data.variables import TRANSFORMS, Variable
from fimlreport.engine.arrays import Array
from fimlreport.errors import InputError
from fimlreport.notes import Note, info, listed
from fimlreport.spec.formula import predictor_names

MOST_ADDED = 60  # columns that a joint model takes beside its outcomes
FEW = 10  # a layer or a glob with no more columns than this is always read column by column
MOST_LEVELS = 20  # of a category that imputation draws


def read_auxiliaries(reader: VariableReader, outcomes: tuple[str, ...]) -> tuple[dict[str, Variable], dict[str, Array]]:
    """Read the auxiliaries as columns, and as layers (features, visits, participants). A glob passes over other roles.

    A layer or a glob stays whole in a screen, and wherever a joint model could not hold its columns.
    """
    dataset = reader.dataset
    spec = dataset.spec
    taken = {spec.id, spec.sample, spec.time, *predictor_names(spec), *outcomes}
    if both := [name for name in spec.auxiliary if name in taken]:
        raise InputError(f"'{both[0]}' is in 'auxiliary' and has another role in the study. It can have only one.")
    matched = {
        entry: [name for name in dataset.matching([entry], "auxiliary") if name not in taken]
        for entry in spec.auxiliary
    }
    slots = len(outcomes) * max(len(reader.layout.visits), 1)
    large = {entry: names for entry, names in matched.items() if len(names) > FEW}
    every = dict.fromkeys(name for names in matched.values() for name in names)
    if not large or (not spec.screen and len(every) <= _most_added(slots)):
        trial = replace(reader, notes=[], unlogged={})
        found = _read_columns(trial, every)
        if not large or _added(found.values()) <= _most_added(slots):
            reader.notes.extend(trial.notes)
            reader.unlogged.update(trial.unlogged)
            check_added(list(found.values()), slots, "auxiliary")
            return found, {}
    found = _read_columns(reader, dict.fromkeys(name for each in matched.values() if len(each) <= FEW for name in each))
    check_added(list(found.values()), slots, "auxiliary")
    return found, {entry.removesuffix(".*"): _read_layer(reader, entry, names) for entry, names in large.items()}


def _read_layer(reader: VariableReader, entry: str, names: list[str]) -> Array:
    """Return the values (features, visits, participants) after any transform. Raw ones are logged unasked."""
    dataset = reader.dataset
    values = dataset.matrix(names, "auxiliary").T
    first = dataset.column(names[0], "auxiliary")
    if first.transform:
        with np.errstate(all="ignore"):
            changed = TRANSFORMS[first.transform](values)
        for place in np.flatnonzero((~np.isfinite(changed) & ~np.isnan(values)).any(axis=1))[:1]:
            reader.covariate(names[place], "auxiliary")  # which says what is wrong, and where
        values = changed
    elif not dataset.as_is(first) and np.fmin.reduce(values, axis=None) >= 0 and wanted_log(values, ""):
        values = np.log(values + values.min(where=values > 0, initial=np.inf))
        reader.notes.append(info("auxiliary_logged", f"The auxiliary {entry} has raw values, which were logged."))
    rows = np.nan_to_num(reader.layout.spread(np.arange(dataset.size, dtype=float)), nan=-1).astype(np.intp).T
    return np.where(rows >= 0, values[:, rows], np.nan)


def _read_columns(reader: VariableReader, names: Iterable[str]) -> dict[str, Variable]:
    """Read these auxiliaries, with a column for each visit of one that changes."""
    found = dict[str, Variable]()
    for name in names:
        variable = reader.covariate(name, "auxiliary")
        if variable.scope == "participant":
            found[name] = variable
        elif variable.scope == "visit":
            message = f"The auxiliary {name} is the same for everyone at each visit, so it adds nothing."
            reader.notes.append(info("unused_auxiliary", message))
        else:
            split = variable.by_visit(reader.layout.visits)
            if twins := [key for key in split if key in reader.dataset.columns]:
                raise InputError(f"The column '{twins[0]}' has the name of a visit of the auxiliary {name}. Rename it.")
            found |= split
    return found


def _added(variables: Iterable[Variable]) -> int:
    return sum(len(variable.levels) - 1 if variable.levels else 1 for variable in variables)


def _most_added(slots: int) -> int:
    return max(MOST_ADDED, sizes.SLOTS - slots)


def check_added(variables: list[Variable], slots: int, key: str) -> None:
    """Refuse more added columns than a joint model takes, counting each visit and each level."""
    count = _added(variables)
    if count > (most := _most_added(slots)):
        raise InputError(
            f"'{key}' adds {count:,} columns to the model, counting each visit and each level, and the limit here is "
            f"{most}. Name fewer."
        )


def unused_layer_notes(dataset: Dataset, outcomes: Iterable[str]) -> Iterator[Note]:
    """Propose as auxiliaries the layers in which the study names nothing but, at most, a few columns."""
    used = {*outcomes, *dataset.matching(dataset.spec.auxiliary, "auxiliary")}
    others = dataset.columns.keys() - used
    unused = [
        layer
        for layer in dataset.layers
        if sum(name.startswith(f"{layer}.") for name in others) > FEW
        and sum(name.startswith(f"{layer}.") for name in used) <= FEW
    ]
    if unused:
        key = ", ".join([*dataset.spec.auxiliary, *unused])
        yield info(
            "unused_layers",
            f"The study uses little or none of {listed(unused)}. With 'auxiliary: [{key}]', its missing values would"
            " borrow from every feature there, and the effects would keep their meaning.",
        )
