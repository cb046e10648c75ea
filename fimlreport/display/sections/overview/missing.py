"""What is missing and what goes with it, in a few sentences and one figure."""

from collections.abc import Iterator

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Paragraph
from fimlreport.notes import counted, listed
from fimlreport.record.study import record_of
from fimlreport.results.diagnostics import Missingness
from fimlreport.results.thresholds import standing_out

MOST_BARS = 8  # outcomes or visits
MOST_GROUPS = 3
UNSEEN = "The data cannot show whether it goes with the missing values themselves."


def missing(analysis: Analysis) -> Iterator[Block]:
    """Yield how much is missing and what goes with that, with one figure."""
    record = record_of(analysis)
    panel = record.panel
    counts = record.counts
    said = ["No planned outcome value is missing."]
    if counts.missing_values:
        share = words.percent(counts.share_missing)
        verb = "is" if counts.missing_values == 1 else "are"
        lost = words.lost_text(counts.has_values_set_aside)
        said = [f"Of {counts.planned_values:,} planned values, {counts.missing_values:,} ({share}) {verb} {lost}."]
    if counts.lacking:
        who = counted(counts.lacking_any, "participant lacks", "participants lack")
        said.append(f"{who} {listed(counts.lacking, 3, joiner='or')}.")
    said += filter(None, [words.unused_sentence(panel)])
    if not panel.complete.all():
        said += [_links(analysis.missingness), UNSEEN]
    yield Paragraph(" ".join(said))
    if counts.missing_values:
        yield _shares_figure(analysis)


def _links(missingness: Missingness) -> str:
    """Say what clearly goes with being incomplete."""
    tests = missingness.associations.tests.dropna(subset="p_value")
    state = missingness.associations.state
    linked = list(standing_out(tests)["column"]) if len(tests) else []
    if missingness.attendance and len(odds := standing_out(missingness.attendance.last_value_odds)):
        linked.insert(0, f"the last value seen of {listed(odds['outcome'], 2)}")
    if linked:
        return f"{state.capitalize()} goes with {listed(linked, 3)}."
    if not len(tests):
        return f"What goes with {state} could not be tested."
    return f"{state.capitalize()} shows no clear link with the {counted(len(tests), 'column')} tested."


def _shares_figure(analysis: Analysis) -> Figure:
    """Draw the share missing at each visit, or else of each outcome, in each group of `focus` if those are few."""
    from fimlreport.display.figures.missing import share_chart

    panel = analysis.panel
    by_group = analysis.missingness.associations.by_group
    focus = panel.focus
    own = by_group[by_group["column"] == (focus.name if focus and focus.levels else None)]
    own = own[own["level"] != "(not recorded)"]
    place = "visit" if panel.visits else "outcome"
    title = f"Missing values by {place}"
    if focus and 1 < len(own) <= MOST_GROUPS:
        shares = own.iloc[:, 4:].set_axis(list(own["level"])).T
        title += f" and {focus.name}"
    else:
        amounts = analysis.missingness.amounts.by_outcome
        sums = amounts.groupby("time" if panel.visits else "outcome", sort=False)[["measured", "not_measured"]].sum()
        shares = (sums["not_measured"] / sums.sum(axis=1)).to_frame("All")
    shares = shares.dropna(how="all")
    data = shares.rename_axis(place).reset_index(allow_duplicates=True)
    caption = "Each bar is a share of the values planned."
    if len(shares) > MOST_BARS:
        caption = f"The {MOST_BARS} of {len(shares):,} that lack most."
        shares = shares[shares.mean(axis=1).rank(method="first", ascending=False) <= MOST_BARS]
    labels = [words.visit_text(panel, name) if panel.visits else name for name in shares.index]
    alt = f"Bar chart of the share of values that are missing, by {place}."
    return Figure(share_chart(shares.set_axis(labels)), title, caption, alt, data)
