"""`baseline` in a study with many outcomes, where each outcome is adjusted for its own baseline alone."""

from dataclasses import replace

import numpy as np

from fimlreport.data import sizes
from fimlreport.data.crossover import crosses_over
from fimlreport.data.incomplete import why_not_modelled
from fimlreport.data.many_outcomes import ALWAYS_JOINT, MOST_BASELINES, key_for_joint_model
from fimlreport.data.panel import BASELINE, OwnBaselines, Panel, SetAside
from fimlreport.data.schedule import apply_baseline, baseline_names, baseline_visit, no_baseline, terms_with_baseline
from fimlreport.engine.arrays import Mask
from fimlreport.errors import InputError
from fimlreport.notes import counted, info, warning
from fimlreport.spec.formula import focus_name, predictor_names, split_curves


def takes_own_baselines(panel: Panel) -> bool:
    """Say whether a study, whose baseline is still one of its visits, has too many baselines for one model."""
    slots = len(panel.outcomes) * (len(panel.visits) - baseline_visit(panel) - 1)
    is_joint = slots <= ALWAYS_JOINT or (slots <= sizes.SLOTS and panel.spec.covariance) or key_for_joint_model(panel)
    return len(panel.outcomes) > MOST_BASELINES and not (is_joint or _needs_every_baseline(panel))


def _needs_every_baseline(panel: Panel) -> bool:
    """Say whether the study is a crossover, or gives a baseline any other part than that of a slope to adjust for."""
    spec = panel.spec
    names = {BASELINE, *baseline_names(panel.outcomes)}
    focus = focus_name(spec, predictor_names(spec))
    named = {focus, *split_curves(spec.formula or "")[1], *(spec.sensitivity.columns if spec.sensitivity else ())}
    is_crossed = any(names.intersection(term) and not set(term) <= {BASELINE, spec.time} for term in panel.terms)
    is_crossover = focus in panel.variables and crosses_over(panel.variables[focus])
    return bool(names & named) or is_crossed or is_crossover


def with_own_baselines(panel: Panel) -> Panel:
    """Turn the later values into changes, and keep the baselines apart from the predictors that all outcomes share."""
    first = slice(baseline_visit(panel), None, len(panel.visits))
    values = panel.y[:, first]
    under = panel.under[:, first]
    if len(empty := np.flatnonzero(np.isnan(values).all(axis=0))):
        raise no_baseline(panel, panel.outcomes[empty[0]])
    changes = apply_baseline(panel)
    terms = terms_with_baseline(panel, (BASELINE,))
    changes = replace(
        changes,
        terms=tuple(term for term in terms if BASELINE not in term),
        variables={name: changes.variables[name] for name in panel.variables},
        baselines=OwnBaselines(values, under, tuple(term for term in terms if BASELINE in term)),
    )
    if under.any() and changes.focus is None:
        raise InputError(
            "Some baseline values are beyond a limit, and to leave those out would make a mean change out of nothing."
            " Leave out 'baseline': the estimates then hold each change from the first visit, and allow for the limits."
        )
    return _without_values(changes, under != 0, "beyond a limit", " Leave out 'baseline' to keep them.")


def without_unmodelled_baselines(panel: Panel) -> Panel:
    """Set aside the values whose baseline is missing, unless the likelihood can hold that as a further slot."""
    assert panel.baselines is not None
    why = why_not_modelled(panel.of_outcomes(0), BASELINE)
    if panel.spec.incomplete_predictors == "model" and not why:
        return panel
    dropped = replace(panel, baselines=replace(panel.baselines, is_modelled=False))
    reason = f" FIML cannot keep them, because {why}." if why else ""
    return _without_values(dropped, np.isnan(panel.baselines.values), "missing", reason)


def _without_values(panel: Panel, lost: Mask, state: str, advice: str) -> Panel:
    """Set aside the later values of each participant's `lost` outcomes (n, outcomes), whose baseline is in a state."""
    cells = lost.repeat(len(panel.visits), axis=1) & panel.seen
    if not cells.any():
        return panel
    part = SetAside("baseline value", state, values=int(cells.sum()))
    level = warning if part.values > 0.05 * panel.seen.sum() else info
    note = level("no_own_baseline", f"Set aside: {counted(part.values, 'value')} whose {part.reason}.{advice}")
    y = np.where(cells, np.nan, panel.y)
    censored = panel.censored and panel.censored.apply(lambda each: each * ~cells)
    return replace(panel, y=y, censored=censored, set_aside=(*panel.set_aside, part), notes=(*panel.notes, note))
