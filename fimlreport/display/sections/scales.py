"""What a report says of outcomes that are not continuous: binary ones, counts and ordered scores."""

from collections.abc import Iterator

from fimlreport.data.panel import Panel
from fimlreport.data.variables import Scale
from fimlreport.display.blocks import Block, Paragraph
from fimlreport.models.rare_events import FEW_EVENTS
from fimlreport.notes import listed


def outcomes_on(panel: Panel, scale: Scale) -> list[str]:
    return [name for name in panel.outcomes if panel.scale_of(name) == scale]


def outcome_kind(panel: Panel, outcome: str) -> str:
    """Say what the outcome is read as, in the table of columns."""
    if outcome in panel.events:
        return f"binary; the event is {panel.events[outcome]}"
    kind = {"continuous": "number", "binary": "two values", "discrete": "count or score"}[panel.scale_of(outcome)]
    transform = panel.transforms[panel.outcomes.index(outcome)]
    return f"{kind}, {transform}-transformed" if transform else kind


def model_sentences(panel: Panel, by_likelihood: bool) -> Iterator[str]:
    """Yield the methods paragraph's sentences on binary outcomes, counts and scores."""
    if binary := list(panel.events):
        yield f"The model for {listed(binary)} was a linear probability model."
        spec = panel.spec
        has_floor = (
            spec.groups_may_differ and spec.standard_errors == "observed" and not (spec.related_by or panel.lacking)
        )
        if by_likelihood and has_floor:
            yield (
                f"In FIML, any group with under {FEW_EVENTS} of either value had at least the variance that one more of"
                " each would give (Agresti and Caffo 2000)."
            )
        if not spec.baseline:
            yield "A proportion's interval was Wilson's, at its effective sample size (Korn and Graubard 1998)."
    if discrete := outcomes_on(panel, "discrete"):
        yield f"Counts or scores ({listed(discrete)}) were compared by their means."


def scale_assumptions(panel: Panel, lead: str) -> Iterator[Block]:
    if binary := outcomes_on(panel, "binary"):
        shape = "along a logistic curve" if lead == "mi" and panel.series is None else "in a straight line"
        yield Paragraph(
            f"Where {listed(binary, joiner='or')} is missing, the chance of each value is taken to change {shape} with"
            " the predictors and with a participant's other values. Where a group has only a few of either value, the"
            " intervals are approximate.",
            "Binary outcomes.",
        )
    if discrete := outcomes_on(panel, "discrete"):
        yield Paragraph(
            f"The values of {listed(discrete)} are counts or scores, and effects are differences in their means, so"
            " each step of a score counts alike. What is missing is predicted in a straight line from a participant's"
            " other values.",
            "Counts and scores.",
        )
