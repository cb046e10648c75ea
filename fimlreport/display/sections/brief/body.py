"""The main body: who was analysed, what is missing, every method on the leading effect, and the methods in brief."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.disclosure.boundary import StudyOrScreen
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Figure, Paragraph, table
from fimlreport.display.sections.association import MEASURES, MODELS, response_text
from fimlreport.display.sections.brief.first_screen import as_rows
from fimlreport.display.sections.brief.verdicts import has_null, name_of
from fimlreport.display.sections.headline import interval_text, is_ratio, source_sentence
from fimlreport.display.sections.trend import phrases
from fimlreport.display.sections.trend.follow_up import stopping_evidence
from fimlreport.methods.registry import METHODS
from fimlreport.notes import counted, listed
from fimlreport.record.findings import Estimate, Finding, rows_at
from fimlreport.record.flow import association_counts, flow_of
from fimlreport.record.study import Record, record_of
from fimlreport.results.thresholds import standing_out
from fimlreport.version import __version__

MOST_BARS = 8  # outcomes or visits
MOST_GROUPS = 3
UNSEEN = "The data cannot show whether it goes with the missing values themselves."


def flow(analysis: StudyOrScreen) -> Iterator[Block]:
    """Yield the flow diagram of participants."""
    from fimlreport.display.figures.flow import flow_diagram

    panel = analysis.panel
    unit = panel.spec.unit
    found = flow_of(analysis)
    aside = {part.reason: part.participants for part in panel.set_aside if part.participants}
    columns = {"No outcome": found["without_outcome"], "Left out by the method": found["left_out"]}
    lost = {what: counts.tolist() for what, counts in columns.items() if counts.any()}
    whole = "Followed in full" if panel.series else "Complete"
    kept = {"Analysed": found["analysed"].tolist(), whole: found["complete"].tolist()}
    kept["Followed in part" if panel.series else "Incomplete"] = (found["analysed"] - found["complete"]).tolist()
    groups = dict(zip(found["group"], found["included"], strict=True))
    lines = [("In the table", "", panel.participants_read), *((f"Set aside: {why}", "", n) for why, n in aside.items())]
    for stage, counts in ({"Included": list(groups.values())} | lost | kept).items():
        lines += [(stage, group, count) for group, count in zip(groups, counts, strict=True)]
    alt = f"Flow diagram from the {panel.participants_read:,} {unit}s to the {sum(kept['Analysed']):,} analysed."
    yield Figure(
        flow_diagram(panel.participants_read, aside, groups, lost, kept),
        f"Flow of {unit}s",
        f"{whole}: {_complete_text(analysis)}.",
        alt,
        pd.DataFrame(lines, columns=["stage", "group", "participants"]),
    )


def _complete_text(analysis: StudyOrScreen) -> str:
    panel = analysis.panel
    if association_counts(analysis):
        return "with every column of the association"
    return _followed(panel) if panel.series else f"with {words.every_value(panel)}"


def _followed(panel: Panel) -> str:
    assert panel.series is not None
    return phrases.full_follow_up(panel, panel.series)


def missing(analysis: Analysis) -> Iterator[Block]:
    """Yield how much is missing and what goes with that, with one figure."""
    record = record_of(analysis)
    panel = record.panel
    counts = record.counts
    if panel.series:
        yield from _stopping(analysis, record)
        return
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
        said += [_links(analysis), UNSEEN]
    yield Paragraph(" ".join(said))
    if counts.missing_values:
        yield _shares_figure(analysis)


def _links(analysis: Analysis) -> str:
    """Say what clearly goes with being incomplete."""
    missingness = analysis.missingness
    tests = missingness.associations.tests.dropna(subset="p_value")
    linked = list(standing_out(tests)["column"]) if len(tests) else []
    if missingness.attendance and len(odds := standing_out(missingness.attendance.last_value_odds)):
        linked.insert(0, f"the last value seen of {listed(odds['outcome'], 2)}")
    if linked:
        return f"Being incomplete goes with {listed(linked, 3)}."
    if not len(tests):
        return "What goes with being incomplete could not be tested."
    return f"Being incomplete shows no clear link with the {counted(len(tests), 'column')} tested."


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


def _stopping(analysis: Analysis, record: Record) -> Iterator[Block]:
    from fimlreport.display.figures.canvas import NARROW
    from fimlreport.display.figures.trend import retention

    panel = record.panel
    followed = _followed(panel)
    if not (stopped := record.counts.stopped):
        yield Paragraph(f"Everyone was followed {followed}.")
        return
    who = counted(stopped, "participant was", "participants were")
    yield Paragraph(f"{who} not followed {followed}. {stopping_evidence(analysis)}")
    if len(rows := analysis.follow_up.retention):
        canvas = retention(rows, f"{panel.spec.time} since entry", NARROW)
        alt = "Line chart of the share who still come."
        yield Figure(canvas, "Participants still followed", "A steeper line loses them faster.", alt, rows)


def every_method(analysis: Analysis) -> Iterator[Block]:
    """Yield the leading finding by each method, as a forest plot and a table."""
    from fimlreport.display.figures.forest import by_method

    record = record_of(analysis)
    panel = record.panel
    if (finding := record.headline) is None or len(estimates := _by_each_method(analysis, finding)) < 2:
        return
    name = phrases.method_names(panel) if panel.series else words.method_name
    rows = as_rows(estimates)
    title = f"The {name_of(panel, finding)}"
    unit = phrases.unit(panel, panel.series) if panel.series else ""
    measure = MEASURES[panel.clinical.family] if is_ratio(finding) and panel.clinical else f"Estimate{unit}"
    axis = f"Log {measure.lower()}" if is_ratio(finding) else measure
    caption = "Methods that differ need not be biased, and those that agree can be wrong alike."
    canvas = by_method(rows, axis, has_null(panel, finding), name)
    yield Figure(canvas, title, caption, f"Forest plot of the estimate by {len(rows)} methods, with intervals.", rows)
    texts = {each.method: interval_text(finding, each) for each in estimates}
    cells: Cells = {
        "Method": lambda row: name(row.method),
        f"{measure} ({words.level_text(panel)} CI)": lambda row: texts[row.method],
    }
    if has_null(panel, finding) and "p_value" in rows:
        cells["p"] = lambda row: words.p_value(row.p_value)
    yield table("Each method's numbers. The first leads.", rows, cells)


def _by_each_method(analysis: Analysis, finding: Finding) -> list[Estimate]:
    """Return the finding's estimate by each method that gives just one, with the lead method first."""
    found = [finding.lead, *filter(None, [finding.comparison])]
    if finding.kind != "association":
        rows = analysis.estimates if analysis.panel.series else analysis.side_by_side
        found += [*Estimate.all_in(rows_at(rows, finding.lead.label)), *finding.shortcuts]
        found += [each.estimates[0] for each in finding.requested if each.estimates and not each.shift]
    return list({each.method: each for each in found}.values())


def methods(analysis: Analysis) -> Iterator[Block]:
    """Yield the lead analysis and what it assumes, in a few sentences."""
    record = record_of(analysis)
    panel = record.panel
    what = (
        response_text(panel.clinical) if record.is_about_association and panel.clinical else words.outcomes_text(panel)
    )
    said = [f"We analysed {what} in {counted(record.behind_headline[0], 'participant')}."]
    said += _lead_analysis(record)
    if any(each.tipping_points for each in record.findings):
        said.append("In a sensitivity analysis, we shifted the missing values by assumed amounts.")
    yield Paragraph(" ".join([*said, f"Analyses used fimlreport {__version__}."]))


def _lead_analysis(record: Record) -> Iterator[str]:
    panel = record.panel
    if (finding := record.headline) is None:
        return
    lead = finding.lead.method
    if record.is_about_association and panel.clinical:
        yield f"The estimate comes from {MODELS[panel.clinical.family]}, by {words.method_name(lead, True)}."
    elif panel.series:
        others = [*panel.adjusted_for, *panel.series.changing]
        adjusted = f"is adjusted for {listed(others, 4)}, and " if others else ""
        how = "a linear mixed model, which uses every value at the time when it was taken"
        yield f"The estimate {adjusted}comes from {how}."
        if panel.beyond_limits:
            yield "It allows for the values that are only known to be beyond the assay's limits."
    else:
        yield source_sentence(record)
    if panel.spec.related_by:
        yield f"It allows for participants who share a level of {panel.spec.related_by}."
    if panel.complete.all() and finding.measured == finding.due:
        return
    if lead in ("complete_case", "available_case"):
        yield "It assumes that those it leaves out are like those it keeps, given the predictors."
    elif not METHODS[lead].departs and (record.counts.has_gaps or finding.measured < finding.due):
        yield (
            "It assumes that values are missing at random: among participants who look alike, a missing value is like"
            " a measured one. No data can confirm that."
        )
