"""FIML against complete cases, and the other methods between and beyond them."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.comparison import focus_rows
from fimlreport.analysis.rows import AVERAGE, focus_terms
from fimlreport.analysis.session import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Folded, Heading, Notes, Paragraph, Table, folded_if_long, table
from fimlreport.display.effects import estimates_table, forest_figure, key_cells, scale_remark, side_by_side, subject
from fimlreport.display.sections.trajectories import trajectories
from fimlreport.results.estimates import KEYS

MOST_IN_FOREST = 24
MEANINGS = {
    "complete_case": "Complete cases use only the participants who have every value.",
    "available_case": "Available cases take each value on its own, from all who have it.",
    "fiml": "FIML fits all values jointly, so that those a participant has inform those they lack.",
    "fiml_auxiliary": "With auxiliaries, further columns inform them too, and the effects keep their meaning.",
    "mi": "Multiple imputation fills in the missing values many times over, and pools the analyses.",
    "ipw": "Weighting lets each observed value stand for similar participants who lack theirs.",
    "censored": (
        "Censored FIML uses the fact that a value is beyond its limit, as imputation does; plain FIML"
        " and the complete and available cases take such a value as missing."
    ),
}


def ladder(analysis: Analysis) -> Iterator[Block]:
    panel, rows = analysis.panel, focus_rows(analysis.panel, analysis.ladder)
    meanings = " ".join(MEANINGS[method] for method in rows["method"].unique())
    yield Paragraph(f"{meanings} A difference between two methods does not prove that either is biased.")
    yield Notes(
        [
            note
            for result in analysis.results.values()
            for note in result.notes
            if note.code.endswith(("complete_cases", "positivity"))
        ]
    )
    if len(panel.visits) > 1:
        yield from trajectories(analysis)
    else:
        gains, remark = analysis.gains, ""
        if len(gains) > MOST_IN_FOREST:
            moved = (
                gains["shift"].abs()
                if gains["shift"].notna().any()
                else (gains["estimate"] - gains["available_estimate"]).abs() / gains["se"]
            )
            gains = gains.loc[moved.nlargest(MOST_IN_FOREST).index.sort_values()]
            remark = f" Of {len(analysis.gains)} effects, the {len(gains)} that moved most are drawn."
        if figure := forest_figure(panel, rows.merge(gains[KEYS]), f"{subject(panel)} by each method", remark):
            yield figure
    caption = f"{subject(panel)} by each method, with {words.level_text(panel)} intervals.{scale_remark(panel)}"
    yield folded_if_long("Estimates by each method", side_by_side(panel, rows, caption), 20)
    yield from _precision(analysis)
    yield from _overall(analysis)
    everything = analysis.result(analysis.primary).estimates
    caption = (
        f"Every term, by {words.method_name(analysis.primary, True)}. 'mean' is the mean over all participants;"
        " 'mean[level]' the mean had all been at that level."
    )
    yield Folded(f"All {len(everything):,} estimates", [estimates_table(panel, everything, caption)])


def _precision(analysis: Analysis) -> Iterator[Block]:
    panel, gains, method = (
        analysis.panel,
        analysis.gains.dropna(subset="estimate"),
        words.method_name(analysis.primary, True),
    )
    if panel.complete.all() or not len(gains) or analysis.primary.endswith("_case"):
        return
    yield Heading("Where the precision comes from")
    borrowed = 1 - gains["se_ratio_available"].dropna()
    if panel.beyond_limits:
        yield Paragraph(
            "Complete and available cases leave out the most extreme values, so they understate the spread. Their"
            " standard errors can be the smaller ones for that reason."
        )
    elif len(borrowed) and borrowed.max() < 0.01:
        yield Paragraph(
            f"No standard error of {method} is even 1% under that of available cases: any gain is from keeping"
            " participants, not from borrowing between values."
        )
    elif len(borrowed):
        yield Paragraph(
            f"Standard errors of {method} are up to {words.percent(borrowed.max())} smaller than those of available"
            " cases. That part of the gain is from borrowing between values; the rest is from keeping participants."
        )
    cells = key_cells(panel, gains)
    count = len(cells)
    cells |= {
        "Shift, in SEs": lambda row: words.fixed(row.shift),
        "SE against complete cases": lambda row: _relative(row.se_ratio),
        "SE against available cases": lambda row: _relative(row.se_ratio_available),
        "Participants gained": lambda row: words.count(row.participants_gained),
        "Missing information": lambda row: words.percent(row.fraction_missing_information),
    }
    caption = (
        f"What {method} changes. The shift is from the complete-case estimate, in its standard errors. Participants"
        " gained is how many more complete cases would give the same precision. Missing information is the share of"
        " the estimate's variance that is due to missing values."
    )
    yield folded_if_long("Precision gained", table(caption, gains, cells, count), 20)


def _relative(ratio: float) -> str:
    change = round(ratio - 1, 2) if ratio == ratio else ratio
    return "+" * (change > 0) + words.percent(change)


def _overall(analysis: Analysis) -> Iterator[Block]:
    if (method := analysis.fiml.method) not in analysis.results:
        return
    name = words.method_name(method, True)
    panel, estimates, tests = analysis.panel, analysis.fiml.estimates, analysis.fiml.tests
    averages = estimates[(estimates["time"] == AVERAGE) & estimates["term"].isin(focus_terms(panel))]
    if len(averages) or len(tests):
        yield Heading("Over all " + ("visits" if len(panel.visits) > 1 else "outcomes and levels"))
    if len(averages):
        yield folded_if_long(
            "Averages", estimates_table(panel, averages, f"{subject(panel)} by {name}, averaged over the visits.")
        )
    if len(tests):
        yield folded_if_long("Joint tests", _tests(tests, name))


def _tests(tests: pd.DataFrame, method: str) -> Table:
    cells = {
        "Outcome": lambda row: row.outcome,
        "Effect tested": lambda row: row.test,
        "F": lambda row: words.number(row.statistic),
        "df": lambda row: f"{row.numerator_df}, {words.count(row.denominator_df)}",
        "p": lambda row: words.p_value(row.p_value),
    }
    by_visit = " 'By visit' tests that the effect is the same at every visit." * bool(
        tests["test"].str.endswith("by visit").any()
    )
    return table(f"Joint tests by {method} that the effects are all zero.{by_visit}", tests, cells, 2)
