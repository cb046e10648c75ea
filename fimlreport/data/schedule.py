"""The keys that reshape a study's visits: `baseline` and `eligible_until`."""

from dataclasses import replace

import numpy as np

from fimlreport.data.cells import find_level
from fimlreport.data.panel import Panel, until_last, visit_name
from fimlreport.data.roles.reader import VariableReader
from fimlreport.data.variables import Variable, mean_filled
from fimlreport.data.visits.order import natural_order, visit_times
from fimlreport.data.visits.units import EligibilityTimes, refuse_other_unit, visits_unit
from fimlreport.data.visits.windows import window_times
from fimlreport.engine.arrays import Array, Mask
from fimlreport.errors import InputError
from fimlreport.io.numerals import number
from fimlreport.notes import info, listed
from fimlreport.spec.formula import Term


def require_order(ordered: bool, visits: tuple[str, ...], key: str) -> None:
    if not ordered:
        raise InputError(
            f"'{key}' needs the visits' order, which their names ({listed(visits)}) do not tell. List them in order "
            "as 'visits'."
        )


def eligibility(reader: VariableReader, outcomes: list[Variable]) -> Mask:
    """Return a mask (participants, visits) of the visits at which each participant was eligible.

    The column holds a visit's name, or a time on the visits' scale. An empty cell means every visit.
    """
    spec = reader.dataset.spec
    name = spec.eligible_until or ""
    visits = reader.layout.visits
    require_order(reader.layout.ordered, visits, "eligible_until")
    until = reader.covariate(name, "eligible_until", True)
    column = reader.dataset.column(name, "eligible_until")
    if until.scope != "participant":
        raise InputError(f"'eligible_until' names '{name}', which changes between a participant's rows. It must not.")
    # With `windows`, a visit can have taken place as soon as its window opened.
    times = tuple(window_times(spec, visits)[0].tolist()) if spec.windows else visit_times(visits)
    takes_numbers = times is not None and (bool(spec.windows) or _one_unit(visits))
    last = []
    for text in until.levels or ():
        value = number(text, column.decimal)
        place = None if spec.windows and value is not None else find_level(text, visits)
        if place is None and text in reader.layout.unplanned and (order := natural_order((*visits, text))):
            place = order.index(text) - 1
        if place is None and (value is None or not takes_numbers):
            raise InputError(
                f"'eligible_until': '{text}' in column '{name}' is none of the visits ({listed(visits)}). Give a "
                "visit's name or, if the visits all count in one unit, a bare number in that unit."
            )
        last.append(np.searchsorted(times or (), value or 0, side="right") - 1 if place is None else place)
    places = np.nan_to_num(until.values, nan=-1).astype(np.intp)
    numbers = np.array([*(number(text, column.decimal) for text in until.levels or ()), None], float)[places]
    attended = np.any([~np.isnan(outcome.values) for outcome in outcomes], axis=0)
    if takes_numbers and not reader.dataset.as_is(column):
        records = EligibilityTimes(numbers[:, 0], until_last(attended).sum(axis=1) - 1, np.array(times))
        refuse_other_unit(records, name, visits_unit(() if spec.windows else visits, spec.time or ""))
    eligible = np.arange(len(visits)) <= np.array([*last, len(visits)])[places]
    if spec.windows:  # a visit was not missed by someone whose time ended before its target
        eligible &= attended | ~(numbers < window_times(spec, visits)[1])
    for outcome in outcomes:
        if len(late := np.argwhere(~np.isnan(outcome.values) & ~eligible)):
            participant, visit = late[0]
            who = reader.layout.ids[participant] if reader.layout.ids else participant + 1
            typed = (until.levels or ())[places[participant, 0]]
            raise InputError(
                f"{column.table}: participant '{who}' has {outcome.name} at visit '{visits[visit]}', which is after "
                f"their '{name}' of '{typed}'. 'eligible_until' takes that as their last possible visit, so correct "
                "one of the two, or check that the column is in the visits' unit."
            )
    return np.asarray(eligible)


def _one_unit(visits: tuple[str, ...]) -> bool:
    """Say whether the visits count in one unit, without which a bare time means nothing."""
    numbered = (visit for visit in visits if any(map(str.isdigit, visit)))
    return len({"".join(filter(str.isalpha, visit.casefold())) for visit in numbered}) == 1


def baseline_names(outcomes: tuple[str, ...]) -> tuple[str, ...]:
    """Return the name of the predictor that holds each outcome's baseline value."""
    return ("baseline",) if len(outcomes) == 1 else tuple(f"baseline({outcome})" for outcome in outcomes)


def baseline_slots(panel: Panel, names: tuple[str, ...]) -> Array:
    """Return an array (names, q) with 1 where the named predictor is the baseline that the slot is a change from."""
    if not panel.spec.baseline:
        return np.zeros((len(names), len(panel.slots)))
    # The panel of one among many outcomes keeps the names that the study gave its baselines.
    spelled = (f"baseline({outcome})" for outcome in panel.outcomes)
    own = np.repeat([name if name in panel.variables else "baseline" for name in spelled], len(panel.times))
    return np.asarray(np.array(names, str)[:, None] == own, float)


def baseline_visit(panel: Panel) -> int:
    require_order(panel.ordered, panel.visits, "baseline")
    at = find_level(panel.spec.baseline or "", panel.visits)
    if at is None or at == len(panel.visits) - 1:
        raise InputError(f"'baseline' must be a visit with others after it. The visits are {listed(panel.visits, 12)}.")
    return at


def no_baseline(panel: Panel, outcome: str) -> InputError:
    return InputError(f"'baseline': nobody has {outcome} at '{panel.spec.baseline}', so it has no change from there.")


def apply_baseline(panel: Panel) -> Panel:
    """Make each outcome's value at the baseline visit a predictor, and the later values changes from it.

    Where that value is missing, the change is from the mean baseline. A method that keeps such a participant adds
    the mean back (`baseline_slots`), and models the later values themselves.
    """
    names = baseline_names(panel.outcomes)
    at = baseline_visit(panel)
    cube = panel.y.reshape(len(panel.y), len(names), -1)
    later = slice(at + 1, None)
    variables = {
        name: variable if variable.scope == "participant" else replace(variable, values=variable.values[:, later])
        for name, variable in panel.variables.items()
    }
    for place, name in enumerate(names):
        variables[name] = Variable(name, cube[:, place, at : at + 1], transform=panel.transforms[place])
    start = visit_name(panel.visits[at], panel.spec.time)
    message = f"Outcomes are analysed as change from {start}, whose value is a predictor."
    if at > 0:
        message += f" Earlier visits ({listed(panel.visits[:at])}) are not analysed."
    return replace(
        panel,
        y=(cube[:, :, later] - mean_filled(cube[:, :, at])[..., None]).reshape(len(cube), -1),
        visits=panel.visits[later],
        censored=panel.censored
        and panel.censored.apply(lambda each: each.reshape(cube.shape)[:, :, later].reshape(len(cube), -1)),
        terms=terms_with_baseline(panel, names),
        variables=variables,
        eligible=None if panel.eligible is None else panel.eligible[:, later],
        notes=(*panel.notes, info("change_from_baseline", message)),
    )


def terms_with_baseline(panel: Panel, names: tuple[str, ...]) -> tuple[Term, ...]:
    """Return the terms with each outcome's baseline for `baseline`. If none has it, it gets an effect at each visit."""
    terms = panel.terms
    time = panel.spec.time or ""
    if not any(name in term for term in terms for name in ("baseline", *names)):
        terms += (("baseline",), (time,), ("baseline", time)) if panel.spec.formula else (("baseline",),)
    each = (tuple(own if name == "baseline" else name for name in term) for term in terms for own in names)
    return tuple(sorted(dict.fromkeys(each), key=len))
