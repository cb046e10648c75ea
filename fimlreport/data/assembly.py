"""Build the Panel: give each column that the study names its role."""

from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from fimlreport.data import exclusions, sizes
from fimlreport.data.blocks import check_blocked_study
from fimlreport.data.crossover import with_crossover
from fimlreport.data.curvature import with_curvature
from fimlreport.data.curves import SplineBasis
from fimlreport.data.dataset import Dataset
from fimlreport.data.delta_adjustment import check_sensitivity
from fimlreport.data.landmark import with_survival
from fimlreport.data.layer_summaries import with_layer_summaries
from fimlreport.data.many_outcomes import with_many_outcomes
from fimlreport.data.own_baselines import takes_own_baselines, with_own_baselines, without_unmodelled_baselines
from fimlreport.data.panel import Panel
from fimlreport.data.paths import outcome_paths
from fimlreport.data.roles.auxiliaries import read_auxiliaries
from fimlreport.data.roles.censored import Censored, check_limit_names, limit_columns
from fimlreport.data.roles.clinical import coded_like_response, read_clinical, response_columns
from fimlreport.data.roles.reader import VariableReader
from fimlreport.data.schedule import apply_baseline, baseline_names, eligibility
from fimlreport.data.subgroups import with_subgroups
from fimlreport.data.trend.keys import check_keys
from fimlreport.data.trend.reading import SeriesReader, participant_terms, with_series
from fimlreport.data.validation.values import log_notes
from fimlreport.data.variables import Variable
from fimlreport.data.visits.days import with_dates_as_days
from fimlreport.data.visits.layout import Layout, by_visit, identify, one_row_each
from fimlreport.data.visits.windows import by_window
from fimlreport.data.wide import lengthen, lengthened_outcomes
from fimlreport.engine.arrays import Mask
from fimlreport.errors import InputError, nearest
from fimlreport.notes import listed
from fimlreport.spec.formula import model_terms, predictor_names, split_curves


def assemble(whole: Dataset) -> Panel:
    """Build a study's panel: lay the rows out, read each column in its role, and set aside what cannot be used."""
    spec = whole.spec
    if spec.trend:
        check_keys(spec)
    has_actual_times = spec.windows or (spec.trend and not spec.visit_columns)
    dataset, set_aside, everyone = exclusions.subset(with_dates_as_days(whole) if has_actual_times else whole)
    dataset, layout = _lay_out(dataset)
    outcomes = outcome_names(dataset)
    if spec.visit_columns:
        outcomes = lengthened_outcomes(dataset, outcomes)
    sizes.check_size(layout.size, len(outcomes), len(layout.visits), is_joint=spec.screen)
    reader = (SeriesReader if spec.trend else VariableReader)(dataset, layout, list(dataset.notes))
    if spec.detection_limit or spec.upper_limit:
        check_limit_names(dataset, outcomes)
    measured = [reader.outcome(name) for name in outcomes]
    variables = _variables(reader, outcomes)
    auxiliary, auxiliary_layers = read_auxiliaries(reader, outcomes)
    clinical = read_clinical(reader, [_within_limits(reader, each) for each in measured]) if spec.association else None
    panel = Panel(
        dataset=dataset,
        y=np.concatenate([outcome.values.T for outcome in measured]).T,
        outcomes=outcomes,
        transforms=tuple(outcome.transform for outcome in measured),
        scales=tuple(outcome.scale for outcome in measured),
        events=reader.events,
        visits=layout.visits,
        ordered=layout.ordered,
        terms=participant_terms(spec, reader.changing) if isinstance(reader, SeriesReader) else model_terms(spec),
        variables=coded_like_response(variables, clinical),
        eligible=eligibility(reader, measured) if spec.eligible_until and not spec.trend else None,
        ids=layout.ids,
        origin=np.arange(layout.size),
        rows_read=whole.size,
        participants_read=everyone or layout.size,
        set_aside=tuple(set_aside),
        notes=(*reader.notes, *log_notes(reader.unlogged)),
        unlogged=tuple(reader.unlogged),
        auxiliary=coded_like_response(auxiliary, clinical),
        auxiliary_layers=auxiliary_layers,
        clinical=clinical,
        layout=layout,
        censored=_censored(reader, outcomes),
    )
    panel = exclusions.unplanned_rows(with_survival(panel), layout)
    if spec.baseline and takes_own_baselines(panel):
        panel = without_unmodelled_baselines(with_own_baselines(panel))
    elif spec.baseline:
        panel = apply_baseline(exclusions.without_censored_baseline(panel, layout))
    panel = _with_curves(exclusions.without_incomplete(panel, layout))
    if panel.lacking:
        panel = exclusions.outside_likelihood(panel)
    if spec.focus and spec.focus not in panel.predictors:
        raise InputError(f"'focus' is '{spec.focus}', which is not a predictor.{nearest(spec.focus, panel.predictors)}")
    if not panel.seen.any():
        raise InputError(f"{whole.tables[0].name} has no value of {listed(outcomes, joiner='or')} to analyse.")
    if isinstance(reader, SeriesReader):
        panel = with_series(panel, reader)
    if spec.block and not (spec.screen or spec.trend):
        check_blocked_study(panel)
    panel = with_many_outcomes(with_crossover(panel))
    if spec.sensitivity and not spec.screen:
        check_sensitivity(panel)
    if panel.auxiliary_layers and not spec.screen:
        panel = with_layer_summaries(panel)
    if not spec.screen:
        panel = with_curvature(panel)
        outcome_paths(panel)
    return with_subgroups(panel) if spec.subgroups else panel


def _lay_out(dataset: Dataset) -> tuple[Dataset, Layout]:
    if dataset.spec.visit_columns:
        people = one_row_each(dataset)
        long = lengthen(dataset)
        return long, by_visit(long, np.tile(people.participant, long.size // dataset.size), people.ids)
    if dataset.spec.windows:
        return dataset, by_window(dataset, _measured_rows(dataset))
    return dataset, by_visit(dataset, *identify(dataset)) if dataset.spec.time else one_row_each(dataset)


def _measured_rows(dataset: Dataset) -> Mask:
    """Return a mask (outcomes, rows) of the cells that have a value, be it one beyond a limit."""
    outcomes = outcome_names(dataset)
    sizes.check_size(1, len(outcomes), len(dataset.spec.windows), is_joint=dataset.spec.screen)
    reader = VariableReader(dataset, Layout(np.arange(dataset.size), dataset.size, ()))
    return ~np.isnan([reader.outcome(name).values[:, 0] for name in outcomes])


def outcome_names(dataset: Dataset) -> tuple[str, ...]:
    """Return the outcome columns. A glob passes over those with another role, and naming one outright is refused."""
    spec = dataset.spec
    others = {spec.id, spec.sample, spec.time, spec.eligible_until, *spec.grouping_columns}
    others |= {*predictor_names(spec), *spec.explain_by, *spec.subgroups, *spec.subset, *spec.categorical}
    others |= {*spec.auxiliary, *response_columns(spec), *limit_columns(spec)}
    if both := [name for name in spec.outcomes if name in others]:
        raise InputError(f"'{both[0]}' is in 'outcomes' and has another role in the study. It can have only one.")
    if spec.id in (*predictor_names(spec), *spec.explain_by, spec.covariance_by or "", spec.time or ""):
        raise InputError(f"'{spec.id}' is the 'id', and cannot also be a predictor, a group or the time.")
    if spec.time in spec.transform or spec.categorical.get(spec.time or ""):
        raise InputError(f"'{spec.time}' is the 'time', and takes no 'transform' or levels. 'visits' gives its order.")
    dataset.check_names(filter(None, [spec.sample]), "sample")
    dataset.check_names(spec.categorical, "categorical")
    dataset.check_names(spec.missing if isinstance(spec.missing, dict) else (), "missing")
    names = tuple(name for name in dataset.matching(spec.outcomes, "outcomes") if name not in others)
    if not names:
        raise InputError("Every column that 'outcomes' matches has another role in the study.")
    for key in ("transform", "as_is"):
        plain = (entry for entry in getattr(spec, key) if not any(fnmatchcase(name, entry) for name in names))
        dataset.check_names(plain, key)
    return names


def _variables(reader: VariableReader, outcomes: tuple[str, ...]) -> dict[str, Variable]:
    """Read every column that the study uses as a covariate, by its name."""
    spec = reader.dataset.spec
    variables = {}
    for name in predictor_names(spec):
        if not (spec.baseline and name in ("baseline", *baseline_names(outcomes))):
            variables[name] = reader.covariate(name, "formula" if spec.formula else "predictors")
            sizes.check_levels(variables[name])
    for name in spec.explain_by:
        variables.setdefault(name, reader.covariate(name, "explain_by"))
    for key, group in (("cluster", spec.cluster), ("block", spec.block), ("covariance_by", spec.covariance_by)):
        if group and variables.setdefault(group, reader.covariate(group, key, True)).scope != "participant":
            raise InputError(f"'{key}' names '{group}', which changes between a participant's visits. It must not.")
    for name in spec.sensitivity.columns if spec.sensitivity else ():
        if name in (spec.id, spec.sample):
            raise InputError(f"'sensitivity' cannot go by '{name}': reports name no one. Add a column that marks them.")
        if not (name in (*variables, spec.time) or (spec.baseline and name in baseline_names(outcomes))):
            scales = spec.sensitivity is not None and name == spec.sensitivity.by
            variables[name] = reader.covariate(name, "sensitivity", categorical=not scales)
    for name in spec.weighting.columns if spec.weighting else ():
        if name in (spec.id, spec.sample, spec.time):
            raise InputError(f"'weighting' cannot go by '{name}'. Each visit has its own model; name what is recorded.")
        if not (name in (*variables, *outcomes) or (spec.baseline and name in ("baseline", *baseline_names(outcomes)))):
            variables[name] = reader.covariate(name, "weighting")
            sizes.check_levels(variables[name])
    return variables


def _with_curves(panel: Panel) -> Panel:
    """Give each predictor that the formula takes as a spline or a polynomial its basis, from those who are kept."""
    spec = panel.spec
    variables = dict(panel.variables)
    for typed, call in split_curves(spec.formula or "")[1].items():
        if typed == spec.time:
            raise InputError(
                f"'formula' has {call.text(typed)}, and '{typed}' is the 'time'. For a curve over time, give "
                f"'trend: {{spline: {call.size}}}' or, at planned visits, name a copy of the column."
            )
        names = baseline_names(panel.outcomes) if spec.baseline and typed == "baseline" else (typed,)
        for name in (name for name in names if name in panel.predictors):
            if variables[name].levels is not None:
                raise InputError(f"'formula' has {call.text(name)}, and {name} holds categories, not numbers.")
            variables[name] = replace(variables[name], curve=SplineBasis.of(name, variables[name].values, call))
    return replace(panel, variables=variables)


def _censored(reader: VariableReader, outcomes: tuple[str, ...]) -> Censored | None:
    if not reader.censored:
        return None
    nothing = Censored(*np.zeros((2, reader.layout.size, max(len(reader.layout.visits), 1))))
    parts = [reader.censored.get(name, nothing) for name in outcomes]
    return Censored(np.hstack([part.under for part in parts]), np.hstack([part.to_half for part in parts]))


def _within_limits(reader: VariableReader, outcome: Variable) -> Variable:
    """Return the outcome without its censored values."""
    if (censored := reader.censored.get(outcome.name)) is None:
        return outcome
    return replace(outcome, values=np.where(censored.under != 0, np.nan, outcome.values))
