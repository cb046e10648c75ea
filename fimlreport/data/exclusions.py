"""The only place where a study's row, participant or value is set aside. Each is counted, with its reason."""

from dataclasses import replace
from functools import partial

import numpy as np

from fimlreport.data.cells import find_level
from fimlreport.data.dataset import Dataset
from fimlreport.data.identifiers import is_identifier
from fimlreport.data.incomplete import can_be_imputed, can_be_imputed_by_visit, why_not_modelled
from fimlreport.data.panel import Panel, SetAside
from fimlreport.data.schedule import baseline_names, baseline_visit, no_baseline
from fimlreport.data.visits.layout import Layout, WindowCounts
from fimlreport.engine.arrays import Index, Mask
from fimlreport.errors import InputError
from fimlreport.notes import counted, info, listed, warning
from fimlreport.spec.formula import predictor_names
from fimlreport.spec.text import MISSING_WORDS

MANY_PASSED_OVER = 0.25  # of the rows with a value, in the period that `windows` span

FEW_ROWS = 2
KEPT_BY_IMPUTATION = " Multiple imputation keeps them."


def subset(dataset: Dataset) -> tuple[Dataset, list[SetAside], int]:
    """Return the rows that `subset` keeps, the account of the others, and the number of participants before it.

    That number is 0 if the study has no `subset`.
    """
    if not dataset.spec.subset:
        return dataset, [], 0
    kept = np.ones(dataset.size, bool)
    set_aside = []
    who: Index = dataset.column(dataset.spec.id, "id").labels()[0] if dataset.spec.id else np.arange(dataset.size)

    def participants(rows: Mask) -> int:
        return len(np.unique(who[rows & (who >= 0)]))

    everyone = participants(kept)
    dataset = (
        _filled_within_participants(dataset, who) if dataset.spec.time and not dataset.spec.visit_columns else dataset
    )
    for name, wanted in dataset.spec.subset.items():
        places, found = dataset.column(name, "subset").labels()
        blanks = _blanks(wanted, found) if (places < 0).any() or "" in wanted else []
        levels = [value for value in wanted if value not in blanks]
        if absent := [value for value in levels if all(find_level(text, [value]) is None for text in found)]:
            raise InputError(f"'subset': no row has {name} '{absent[0]}'. The column has {listed(sorted(found), 10)}.")
        passes = np.array([*(find_level(text, wanted) is not None for text in found), bool(blanks)])[places]
        lost = participants(kept) - participants(kept & passes)
        shown = [*levels, "blank"] if blanks else levels
        chosen = "among those chosen" if is_identifier(dataset, name) else listed(shown, joiner="or")
        set_aside.append(SetAside(name, f"not {chosen}", int((kept & ~passes).sum()), lost))
        kept &= passes
    if not kept.any():
        raise InputError(f"'subset' keeps no row of {dataset.tables[0].name}: no row meets all of its conditions.")
    notes = tuple(info("subset", f"Set aside: {counted(part.rows, 'row')} where {part.reason}.") for part in set_aside)
    chosen_rows = dataset.take(np.flatnonzero(kept))
    return replace(chosen_rows, notes=dataset.notes + notes, before_subset=dataset), set_aside, everyone


def _blanks(wanted: tuple[str, ...], found: tuple[str, ...]) -> list[str]:
    """List those of the values that `subset` asks for which stand for an empty cell."""
    return [value for value in wanted if value.casefold() in MISSING_WORDS | {"~"} and value not in found]


def _filled_within_participants(dataset: Dataset, who: Index) -> Dataset:
    """Fill in a long table's columns that belong to the participant, before `subset` can drop the row that has them."""
    spec = dataset.spec
    columns = dict(dataset.columns)
    names = {*predictor_names(spec), *spec.explain_by, *spec.subset, *spec.subgroups}
    names |= set(filter(None, (*spec.grouping_columns, spec.eligible_until)))
    for name in (name for name in dataset.columns if name in names - {spec.id, spec.time}):
        places, found = dataset.column(name, "subset").labels()
        typed = np.flatnonzero((places >= 0) & (who >= 0))
        source = np.full(who.max() + 2, -1)
        source[who[typed]] = typed
        # In `subset`, a column with one value on several of a participant's rows is a flag of those rows.
        flag = name in spec.subset and len(found) == 1 and len(typed) > np.count_nonzero(source >= 0)
        if (
            not flag
            and not _blanks(spec.subset.get(name, ()), found)
            and (places[source[who[typed]]] == places[typed]).all()
        ):
            rows = np.where((places < 0) & (source[who] >= 0), source[who], np.arange(len(who)))
            columns[name] = partial(columns[name]().take, rows)
    return replace(dataset, columns=columns)


def unplanned_rows(panel: Panel, layout: Layout) -> Panel:
    """Count the rows that the layout gives no visit."""
    rows = int((~_planned(layout)).sum())
    if counts := layout.windows:
        panel = _outside_windows(panel, counts)
        rows -= counts.outside + counts.superseded
    if not rows:
        return panel
    where = f"at {listed(layout.unplanned)}, which 'visits' does not list" if layout.unplanned else "with no visit"
    if len(layout.unplanned) >= rows / FEW_ROWS > 1:  # such as dates, each of which is one participant's
        where = f"at {counted(len(layout.unplanned), 'time')} that 'visits' does not list"
    note = info("unplanned_visits", f"Set aside: {counted(rows, 'row')} {where}.")
    return replace(panel, set_aside=(*panel.set_aside, SetAside("", where, rows=rows)), notes=(*panel.notes, note))


def _outside_windows(panel: Panel, counts: WindowCounts) -> Panel:
    """Count the rows that `windows` leave out, and warn where they hold much that the analysis could have used."""
    reasons = {"in no window": counts.outside, "in a window where another row is kept": counts.superseded}
    parts = [SetAside("", where, rows=rows) for where, rows in reasons.items() if rows]
    notes = [info("unplanned_visits", f"Set aside: {counted(part.rows, 'row')} {part.reason}.") for part in parts]
    if counts.passed_over > MANY_PASSED_OVER * (counts.passed_over + panel.attended.sum()):
        message = (
            f"'windows' keep {counted(int(panel.attended.sum()), 'row')} with a value, and pass over "
            f"{counts.passed_over:,} from the same period. Check that they are in the unit of {panel.spec.time}; "
            "'trend' would use every row."
        )
        notes.append(warning("rows_passed_over", message))
    if counts.values_lost:
        message = (
            f"'windows' keep one row for each visit, which loses {counted(counts.values_lost, 'value')} of an outcome "
            "that the kept row lacks. To keep them, put a visit's outcomes on one row."
        )
        notes.append(warning("values_in_other_rows", message))
    return replace(panel, set_aside=(*panel.set_aside, *parts), notes=(*panel.notes, *notes))


def without_valueless_rows(panel: Panel, valueless: Mask) -> Panel:
    """Count the rows of a study with `trend` that have no outcome's value."""
    if not valueless.any():
        return panel
    part = SetAside("", "with no value of an outcome", rows=int(valueless.sum()))
    return replace(panel, set_aside=(*panel.set_aside, part))


def without_rows_lacking(panel: Panel, name: str, lacking: Mask, usable: Mask) -> Panel:
    """Count the `usable` rows of a study with `trend` that are `lacking` a predictor that changes between rows."""
    if not (rows := int((lacking & usable).sum())):
        return panel
    part = SetAside(name, "missing at that visit", rows=rows)
    level = warning if rows > 0.05 * usable.sum() else info
    note = level("incomplete_predictor", f"Set aside: {counted(rows, 'row')} whose {part.reason}.")
    return replace(panel, set_aside=(*panel.set_aside, part), notes=(*panel.notes, note))


def without_incomplete(panel: Panel, layout: Layout) -> Panel:
    """Set aside those who lack a predictor that no method fills in, and the values at visits that lack one."""
    spec = panel.spec
    n = len(panel.y)
    kept = np.ones(n, bool)
    y = panel.y
    set_aside = list(panel.set_aside)
    notes = list(panel.notes)
    recorded = panel.y
    by_visit = []
    for name in dict.fromkeys((*panel.predictors, *spec.grouping_columns)):
        variable = panel.variables[name]
        lacking = np.isnan(variable.values)
        if not lacking.any():
            continue
        if lacking.all() and spec.baseline and name in baseline_names(panel.outcomes):
            raise no_baseline(panel, panel.outcomes[baseline_names(panel.outcomes).index(name)])
        if lacking.all():
            table = panel.dataset.tables[0].name
            raise InputError(f"'{name}' has no values in {table}. Fill it in, or leave it out of the study.")
        if can_be_imputed(spec, variable):
            continue
        is_imputed = can_be_imputed_by_visit(panel, variable)
        if variable.scope == "participant":
            lost = kept & lacking[:, 0]
            part = replace(_participants_set_aside(panel, layout, lost, name, "missing"), lack_predictor=True)
            kept &= ~lost
        else:
            without = np.tile(lacking, len(panel.outcomes)) & kept[:, None]
            values = int((without & ~np.isnan(y)).sum())
            part = SetAside(name, "missing at that visit", values=values, lack_predictor=True)
            y = np.where(without, np.nan, y)
            if not is_imputed:
                recorded = np.where(without, np.nan, recorded)
            elif (without & panel.seen).any():
                by_visit.append(name)
        if part.participants or part.values:
            what = counted(part.participants, panel.spec.unit) if part.participants else counted(part.values, "value")
            level = warning if part.participants > 0.05 * n or part.values > 0.05 * panel.seen.sum() else info
            if is_imputed:
                message = f"FIML leaves out {what} whose {part.reason}.{KEPT_BY_IMPUTATION}"
                notes.append(level("unmodelled_predictor", message))
                part = replace(part, state=f"{part.state}, by every method but imputation")
            else:
                notes.append(level("incomplete_predictor", f"Set aside: {what} whose {part.reason}."))
            set_aside.append(part)
    if len(set_aside) == len(panel.set_aside):
        return panel
    panel = replace(panel, by_visit=tuple(by_visit), recorded=recorded if by_visit else None)
    return _take_participants(replace(panel, y=y, set_aside=tuple(set_aside), notes=tuple(notes)), kept)


def _participants_set_aside(panel: Panel, layout: Layout, lost: Mask, subject: str, state: str) -> SetAside:
    rows = np.isin(layout.participant, panel.origin[lost]) & _planned(layout)
    return SetAside(subject, state, int((lost if panel.spec.visit_columns else rows).sum()), int(lost.sum()))


def _take_participants(panel: Panel, kept: Mask) -> Panel:
    spec = panel.spec
    variables = {name: variable.take(kept) for name, variable in panel.variables.items()}
    return replace(
        panel,
        y=panel.y[kept],
        recorded=None if panel.recorded is None else panel.recorded[kept],
        variables={
            name: v if spec.categorical.get(name) else v.without_empty_levels() for name, v in variables.items()
        },
        eligible=None if panel.eligible is None else panel.eligible[kept],
        origin=panel.origin[kept],
        auxiliary={name: variable.take(kept) for name, variable in panel.auxiliary.items()},
        clinical=panel.clinical and panel.clinical.take(kept),
        censored=panel.censored and panel.censored.apply(lambda each: each[kept]),
        baselines=panel.baselines and panel.baselines.take(kept),
    )


def without_censored_baseline(panel: Panel, layout: Layout) -> Panel:
    """Set aside those whose baseline value is beyond a limit.

    Such a value cannot be adjusted for, and is not missing at random. Choosing by a predictor biases no effect.
    """
    lost = np.asarray(panel.beyond[:, baseline_visit(panel) :: len(panel.visits)].any(axis=1))
    if lost.all():
        raise InputError("Everyone has a value beyond a limit at 'baseline', so there is no change from it to analyse.")
    if not lost.any():
        return panel
    part = _participants_set_aside(panel, layout, lost, "baseline value", "beyond a limit")
    message = f"Set aside: {counted(part.participants, 'participant')} whose {part.reason}."
    note = warning("censored_baseline", f"{message} Leave out 'baseline' to keep them.")
    return _take_participants(replace(panel, set_aside=(*panel.set_aside, part), notes=(*panel.notes, note)), ~lost)


def without_subgroup(panel: Panel, lacking: Mask) -> Panel:
    """Set aside, from the analysis of one column of `subgroups`, those who are `lacking` (n,) it."""
    if not lacking.any():
        return panel
    assert panel.layout is not None
    part = _participants_set_aside(panel, panel.layout, lacking, panel.subgroup, "missing")
    return _take_participants(replace(panel, set_aside=(*panel.set_aside, part)), ~lacking)


def outside_likelihood(panel: Panel) -> Panel:
    """Count those who lack a predictor that imputation can fill in, but the likelihood cannot hold."""
    shared = (name for name in panel.lacking if name in panel.predictors)
    reasons = {name: why for name in shared if (why := why_not_modelled(panel, name))}
    notes = list(panel.notes)
    measured = panel.seen.any(axis=1)
    for name, why in reasons.items():
        if lost := int((panel.lacking[name] & measured).sum()):
            level = warning if lost > 0.05 * measured.sum() else info
            message = f"FIML leaves out {counted(lost, panel.spec.unit)} whose {name} is missing, because {why}."
            notes.append(level("unmodelled_predictor", message + KEPT_BY_IMPUTATION))
    return replace(panel, unmodelled=tuple(reasons), notes=tuple(notes))


def _planned(layout: Layout) -> Mask:
    return np.ones(len(layout.participant), bool) if layout.visit is None else layout.visit >= 0
