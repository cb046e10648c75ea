"""What a proposed study cannot know, as questions for its author."""

from collections.abc import Iterator

from fimlreport.data.panel import Panel
from fimlreport.data.proposal import roles
from fimlreport.data.proposal.dry_run import controls
from fimlreport.data.proposal.roles import ColumnProfile
from fimlreport.data.validation.labels import name_words
from fimlreport.notes import listed
from fimlreport.spec import Spec

START = {"0", "baseline", "bl", "pre", "week 0", "month 0", "day 0", "w0", "d0", "m0"}


def questions(spec: Spec, panel: Panel, profiles: list[ColumnProfile], unused: list[str]) -> Iterator[str]:
    spare = [each for each in profiles if each.name in unused]
    yield from _about_predictors(spec, {each.name: each for each in profiles}, spare)
    if spec.cluster:
        fact = f"{spec.cluster} has several rows, and no column tells them apart as visits."
        advice = "A screen needs independent rows: give 'id' and 'time'." if spec.screen else "'cluster' takes them so."
        yield f"{fact} Are they repeated measures? {advice}"
    elif not spec.screen:
        yield from _about_kin(spec, profiles, len(panel.y))
    if spec.time:
        yield from _about_visits(spec, panel, spare)
    if spec.screen and spec.layers and spec.transform:
        yield "Are the samples normalised? A screen takes the values as they are."


def _about_predictors(spec: Spec, profiles: dict[str, ColumnProfile], spare: list[ColumnProfile]) -> Iterator[str]:
    if not spec.predictors:
        estimated = "means and changes" if spec.time else "means"
        yield f"Is there a group to compare? With no 'predictors', only {estimated} are estimated."
        return
    focus = profiles[spec.predictors[0]]
    levels = spec.categorical.get(spec.predictors[0], ())
    groups = [each.name for each in spare if each.is_group and each.share <= 0.5]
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
                f" 'cluster: {each.name}'."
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
    for each in (each for each in spare if roles.DEATH.fullmatch(each.words)):
        yield (
            f"Do some participants die ({each.name})? Their later visits count as missing, as if they had lived, unless"
            " 'eligible_until' names a column with each one's last possible visit."
        )
