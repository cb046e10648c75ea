"""What a proposed study cannot know, as questions for its author."""

from collections.abc import Iterator

from fimlreport.data.panel import Panel
from fimlreport.data.proposal import roles
from fimlreport.data.proposal.dry_run import controls
from fimlreport.data.proposal.roles import ColumnProfile
from fimlreport.data.validation.labels import name_words
from fimlreport.notes import listed
from fimlreport.spec import Spec

NO_GROUP = "Is there a group to compare?"
START = {"0", "baseline", "bl", "pre", "week 0", "month 0", "day 0", "w0", "d0", "m0"}


def questions(spec: Spec, panel: Panel, profiles: list[ColumnProfile], unused: list[str]) -> Iterator[str]:
    spare = [each for each in profiles if each.name in unused]
    yield from _about_predictors(spec, {each.name: each for each in profiles}, spare)
    shared = spec.cluster or spec.block
    if shared and shared not in spec.explain_by:
        key = "cluster" if spec.cluster else "block"
        yield (
            f"Are rows with the same {shared} repeated measures of one participant? '{key}' takes them so. If a column"
            f" tells them apart as visits, give it as 'time', with 'id: {shared}'."
        )
    else:
        yield from _about_kin(spec, profiles, len(panel.y))
    if not (spec.id or shared):
        yield "Is each row one participant? No column names them, so that could not be checked."
    if spec.windows:
        yield (
            f"How should {spec.time} be modelled? It differs from one participant to the next, so it names no planned"
            " visit. 'windows' are proposed from where its values gather: check them against the protocol. For a slope"
            " over time, put 'trend: linear' in their place."
        )
    elif spec.time:
        yield from _about_visits(spec, panel, spare)
    for each in (each for each in spare if spec.time and each.tells_of_death):
        yield (
            f"Do some participants die ({each.name})? Their later visits count as missing, as if they had lived, unless"
            " 'eligible_until' names a column with each one's last possible visit."
        )


def _about_predictors(spec: Spec, profiles: dict[str, ColumnProfile], spare: list[ColumnProfile]) -> Iterator[str]:
    if not spec.predictors:
        estimated = "means and changes" if spec.time else "means"
        yield f"{NO_GROUP} With no 'predictors', only {estimated} are estimated."
        return
    focus = profiles[spec.predictors[0]]
    levels = spec.categorical.get(spec.predictors[0], ())
    groups = [each.name for each in spare if each.is_group and each.share <= 0.5 and not each.tells_of_death]
    groups = [name for name in groups if not roles.is_technical(name_words(name))]
    if not roles.ARM.fullmatch(focus.words) and (groups or len(spec.predictors) > 1 or focus.share == 1):
        yield f"Is the study about {focus.name}? The first of 'predictors' is the one that the report answers for."
    if levels and len(controls(levels)) != 1:
        yield f"Is {levels[0]} the reference for {focus.name}? The others are compared with the first in 'categorical'."
    if groups:
        yield (
            f"Should {listed(groups, joiner='or')} be in 'predictors'? Add only what {focus.name} cannot have changed."
        )
    for name in spec.explain_by:
        if focus.is_group and roles.is_constant_within(focus, profiles[name]):
            yield f"Each {name} has one level of {focus.name}, so their effects cannot be told apart. Is that so?"


def _about_kin(spec: Spec, profiles: list[ColumnProfile], participants: int) -> Iterator[str]:
    for each in profiles:
        if roles.KIN.fullmatch(each.words) and each.name not in spec.predictors and 1 < len(each.texts) < participants:
            yield (
                f"Are those who share a {each.name} alike? They count as independent until you add"
                f" '{'block' if spec.screen else 'cluster'}: {each.name}'."
            )


def _about_visits(spec: Spec, panel: Panel, spare: list[ColumnProfile]) -> Iterator[str]:
    if not spec.visit_columns and not roles.names_a_time(spec.time or ""):
        yield f"Is {spec.time} what tells a participant's repeated measures apart? 'time' takes it so."
    adjusted = any("base" in name.casefold() or name_words(name).endswith(" bl") for name in spec.predictors)
    assigned = any(roles.ASSIGNED.fullmatch(name_words(name)) for name in spec.predictors[:1])
    if assigned and not adjusted and name_words(panel.visits[0]) in START:
        yield (
            f"Was {spec.time} {panel.visits[0]} before {spec.predictors[0]} was assigned? If so, add"
            f" 'baseline: {panel.visits[0]}' to compare changes from it."
        )
