"""What a survival outcome means for a study with visits: who is at risk at an assay's visit, and who is alive."""

from dataclasses import replace

import numpy as np

from fimlreport.data.cells import find_level
from fimlreport.data.follow_up import Survival
from fimlreport.data.panel import Panel, until_last, visit_name
from fimlreport.data.roles.clinical import Clinical
from fimlreport.data.visits.order import visit_times
from fimlreport.data.visits.units import DAYS_IN, unit_in_name, visits_unit
from fimlreport.engine.arrays import Mask
from fimlreport.errors import InputError
from fimlreport.notes import Note, counted, info, warning

FLOOR = 0.1  # of the median follow-up. If the shortest is under it, events are spread right from time zero.


def with_survival(panel: Panel) -> Panel:
    """Give a Cox model its landmark, and make nobody due at a visit after their death. `baseline` comes later."""
    clinical = panel.clinical
    association = panel.spec.association
    if clinical is None or association is None or clinical.family != "cox":
        return panel
    survival = _survival(panel, clinical) if panel.visits else None
    visit = _latest_visit(panel, clinical)
    if association.landmark is not None:
        at_risk = ~(clinical.variables[clinical.response[0]].values[:, 0] < association.landmark)
        when = f"{clinical.response[0]} {association.landmark:g}"
    elif survival and visit is not None:
        at_risk = _at_risk(panel, clinical, survival, visit)
        when = visit_name(panel.visits[visit], panel.spec.time)
    else:
        at_risk = np.ones(len(panel.y), bool)
        when = ""
    if survival and visit is not None:
        at_risk &= survival.due[:, visit]
    if not at_risk.all():
        panel = replace(panel, clinical=replace(clinical, at_risk=at_risk, landmark=when))
    return _without_the_dead(panel, clinical, survival) if survival else panel


def _survival(panel: Panel, clinical: Clinical) -> Survival:
    time, event = (clinical.variables[name].values[:, 0] for name in clinical.response)
    planned = panel.visit_times if panel.ordered else None
    own = unit_in_name(clinical.response[0])
    of_visits = visits_unit(panel.visits, panel.spec.time or "")
    # Visits that are named in several units have their times in days.
    mixed = len({visits_unit((visit,), "") for visit in panel.visits} - {""}) > 1
    of_visits = "days" if mixed else of_visits
    if panel.spec.windows:  # their targets count in the unit of `time`, whatever the visits are called
        of_visits = unit_in_name(panel.spec.time or "")
    return Survival(
        time=time,
        event=event == 1,
        present=until_last(panel.attended) if panel.ordered else panel.attended,
        due=np.ones_like(panel.attended) if panel.eligible is None else panel.eligible,
        opening=_opening_visits(panel),
        planned=None if planned is None else np.array(planned),
        ratio=DAYS_IN[of_visits] / DAYS_IN[own] if own and of_visits else None,
    )


def _opening_visits(panel: Panel) -> Mask:
    """Return a mask of the first visit, and of any up to the study's `baseline` or to one named as time zero."""
    at_zero = [place for place, visit in enumerate(panel.visits) if (visit_times((visit,)) or (1,))[0] <= 0]
    if panel.spec.windows:
        at_zero = [place for place, time in enumerate(panel.visit_times or ()) if time <= 0]
    baseline = find_level(panel.spec.baseline or "", panel.visits) or 0
    return np.asarray((np.arange(len(panel.visits)) <= max([baseline, *at_zero])) & panel.ordered)


def _latest_visit(panel: Panel, clinical: Clinical) -> int | None:
    """Return the place of the last visit that the formula's right side names, if it names any."""
    visits = {each.visit for name, each in clinical.variables.items() if name not in clinical.response}
    named = [place for place, visit in enumerate(panel.visits) if visit in visits]
    if panel.ordered or not named:
        return max(named, default=None)
    return min(named, key=lambda place: panel.attended[:, place].sum())  # the later visit has lost more people


def _at_risk(panel: Panel, clinical: Clinical, survival: Survival, visit: int) -> Mask:
    """Return a mask (n,) of those whose follow-up is not known to have ended before the visit."""
    if survival.visit_times is not None:
        return np.asarray(~(survival.time < survival.visit_times[visit]))
    known = ~np.isnan(survival.time)
    if panel.eligible is not None or survival.opening[visit] or not (known & survival.present[:, visit]).any():
        return np.ones(len(panel.y), bool)
    shortest = survival.shortest(visit, known)
    if panel.ordered and shortest < FLOOR * np.median(survival.time[known]):
        column = clinical.response[0]
        when = visit_name(panel.visits[visit], panel.spec.time)
        raise InputError(
            f"'association' has a value from {when}, so its Cox model is of those still at risk then. The data do not "
            f"show who they are: {column} is as low as {shortest:g} among those measured at that visit. Give the "
            f"visit's time in the unit of {column}, as 'landmark' under 'association'. It is 0 if {column} counts "
            "from that visit."
        )
    return ~(survival.time < shortest)


def _without_the_dead(panel: Panel, clinical: Clinical, survival: Survival) -> Panel:
    """End each participant's eligibility at their event, if it is one after which nobody is measured."""
    gone = survival.after_event & survival.due & ~survival.present
    if not (survival.event_ends_visits and gone.any()):
        return panel
    who = counted(int(gone.any(axis=1).sum()), "participant")
    event = clinical.event_text
    notes: list[Note] = []
    if strays := int((survival.after_event & survival.present).any(axis=1).sum()):
        message = f"There are values from a visit after the event ({event}) for {counted(strays, 'participant')}."
        notes.append(info("measured_after_event", f"{message} They are kept; check {clinical.response[0]}."))
    if panel.spec.standard_errors != "observed":
        message = (
            f"Estimates at a visit include {who} whose event ({event}) came before it, as though they could have been "
            f"measured. To describe the others alone, leave out 'standard_errors: {panel.spec.standard_errors}'."
        )
        return replace(panel, notes=(*panel.notes, *notes, warning("estimated_after_event", message)))
    message = (
        f"The event ({event}) ended the visits of {who}. Their later values are not missing, and are not imputed: "
        "estimates at each visit describe those who had not had the event by then."
    )
    notes.append(info("event_ends_visits", message))
    return replace(panel, eligible=survival.due & ~gone, notes=(*panel.notes, *notes))
