"""Crossovers: studies whose `focus` is a treatment that participants change, so that each is their own control."""

from dataclasses import replace

import numpy as np

from fimlreport.data.panel import Panel
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Mask
from fimlreport.errors import InputError
from fimlreport.notes import counted, info

MOST_DOSES = 10  # a number with more values is a measurement, and no treatment
MOST_SEQUENCES = 24  # with more, the treatments follow no plan
LEAST_SHARE = 1 / 3  # of the participants must change; in Balaam's design a half do


def crosses_over(focus: Variable) -> bool:
    """Say whether many participants change their treatment, between visits at which treatments can be compared.

    A visit at which everyone has the same does not count, so a parallel trial with an untreated baseline is none.
    """
    if focus.scope != "row" or (focus.levels is None and len(focus.distinct) > MOST_DOSES):
        return False
    values = focus.values[:, np.fmax.reduce(focus.values) > np.fmin.reduce(focus.values)]
    repeated = values[np.count_nonzero(~np.isnan(values), axis=1) > 1]
    return bool(len(repeated) and np.mean(np.nanmax(repeated, axis=1) > np.nanmin(repeated, axis=1)) >= LEAST_SHARE)


def with_crossover(panel: Panel) -> Panel:
    """Mark a crossover, and give its treatment one effect for all periods. Any other study is returned as it is.

    Other `predictors` keep an effect at each period. A formula that crosses the treatment with time asks for the
    comparisons within each period, and gets them.
    """
    spec = panel.spec
    focus = panel.focus
    time = spec.time or ""
    if focus is None or not crosses_over(focus) or any({focus.name, time} <= set(term) for term in panel.terms):
        return panel
    if panel.eligible is not None:
        raise InputError(
            f"{focus.name} changes within participants, as in a crossover. With 'eligible_until' or a time to an event,"
            f" each {time} describes other people, so nobody can be compared with themselves. Leave that out or, to "
            f"compare participants at each {time}, give 'formula: {focus.name}*{time}'."
        )
    terms = panel.terms
    if not spec.formula:
        others = (name for name in panel.adjusted_for if panel.variables[name].scope != "visit")
        terms = (*terms, (time,), *((name, time) for name in others))
    message = (
        f"{focus.name} changes within participants, as in a crossover. It has one effect for every {time}, which "
        f"compares participants with themselves and assumes no carry-over. For a comparison of participants at each "
        f"{time}, give 'formula: {focus.name}*{time}'."
    )
    planned = _with_planned_treatments(focus, panel.attended)
    notes = [info("crossover", message)]
    if count := int(np.isnan(focus.values).sum() - np.isnan(planned).sum()):
        message = f"At {counted(count, 'missed visit')}, {focus.name} is taken from the only sequence that fits."
        notes.append(info("crossover_sequence", message))
    variables = panel.variables | {focus.name: replace(focus, values=planned)}
    return replace(panel, crossover=True, terms=terms, variables=variables, notes=(*panel.notes, *notes))


def _with_planned_treatments(focus: Variable, attended: Mask) -> Array:
    """Return the treatments (n, visits), filled in at missed visits where only one of the others' sequences fits.

    No measured value gets a treatment in this way. It lets a sensitivity analysis shift one treatment's missing values.
    """
    values = focus.values.copy()
    unknown = np.isnan(values)
    sequences = np.unique(values[~unknown.any(axis=1)], axis=0)
    if len(sequences) > MOST_SEQUENCES:
        return values
    for who in np.flatnonzero(unknown.any(axis=1) & ~(unknown & attended).any(axis=1)):
        fitting = sequences[((sequences == values[who]) | unknown[who]).all(axis=1)]
        if len(fitting) == 1:
            values[who] = fitting[0]
    return values
