"""FIML against complete cases, and the other methods between and beyond them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.analysis.lead import leaves_people_out
from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Folded, Heading, Notes, Paragraph, TableBlock, folded_if_long, table
from fimlreport.display.effects import (
    UNMOVED,
    chosen_rows,
    effect_text,
    estimates_table,
    forest_figure,
    intervals_caption,
    key_cells,
    label_of,
    row_of_largest,
    scale_remark,
    side_by_side,
    subject,
)
from fimlreport.display.sections.trajectories import trajectories
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.registry import LEGENDS
from fimlreport.models.hypotheses import by_visit_test
from fimlreport.models.rows import AVERAGE, focus_terms
from fimlreport.notes import counted, listed
from fimlreport.results.estimates import KEYS

MOST_IN_FOREST = 12


def method_comparison(analysis: Analysis) -> Iterator[Block]:
    """Yield each method's estimates side by side, and where the lead method's precision comes from."""
    panel = analysis.panel
    rows = focus_rows(panel, analysis.side_by_side)
    yield Paragraph(" ".join(LEGENDS[method].meaning for method in rows["method"].unique()))
    yield Paragraph(
        f"{_agreement(analysis, rows)} A difference between two methods does not prove that either is biased.".strip()
    )
    notes = (note for result in analysis.results.values() for note in result.notes)
    yield Notes([note for note in notes if note.code in ("no_complete_cases", "few_complete_cases")])
    if len(panel.visits) > 1:
        yield from trajectories(analysis)
    else:
        gains, remark = chosen_rows(analysis.gains, MOST_IN_FOREST)
        if figure := forest_figure(panel, rows.merge(gains[KEYS]), f"{subject(panel)} by each method", remark):
            yield figure
    caption = intervals_caption(panel, f"{subject(panel)} by each method")
    if (
        rows.loc[rows["method"] == analysis.ipw.method, "estimate"].isna().sum()
        > analysis.gains["estimate"].isna().sum()
    ):
        caption += " The section on weighting says why it lacks some estimates."
    yield folded_if_long("Estimates by each method", side_by_side(panel, rows, caption, lead=analysis.primary), 20)
    yield from _precision(analysis)
    yield from _overall(analysis)
    everything = analysis.result(analysis.primary).estimates
    caption = (
        f"Every term, by {words.method_name(analysis.primary, True)}. 'mean' is the mean over all participants;"
        " 'mean[level]' the mean had all been at that level."
    )
    yield Folded(
        f"Every term of the model ({counted(len(everything), 'row')})", [estimates_table(panel, everything, caption)]
    )


def _agreement(analysis: Analysis, rows: pd.DataFrame) -> str:
    """Say how far the other methods that keep incomplete participants are from the primary one."""
    primary = analysis.gains.set_index(KEYS)[["estimate", "se"]].add_prefix("primary_")
    skipped = {"complete_case", analysis.primary}
    if analysis.panel.beyond_limits:
        skipped |= {"available_case", "fiml"}
    others = rows[~rows["method"].isin(skipped)].join(primary, on=KEYS).reset_index(drop=True)
    gaps = ((others["estimate"] - others["primary_estimate"]).abs() / others["primary_se"]).dropna()
    if not len(gaps) or analysis.panel.complete.all():
        return ""
    row = row_of_largest(others, gaps)
    method = words.method_name(analysis.primary, True)
    if gaps.max() < words.NEAR:
        names = listed(words.method_name(name, True) for name in others.loc[gaps.index, "method"].unique())
        return f"Every estimate by {names} is within half a standard error of that by {method}."
    return (
        f"Complete cases aside, the widest gap is for the {effect_text(analysis.panel, label_of(row))}:"
        f" {words.number(row.estimate, row.primary_se)} by {words.method_name(row.method, True)}, and"
        f" {words.number(row.primary_estimate, row.primary_se)} by {method}."
    )


def _precision(analysis: Analysis) -> Iterator[Block]:
    panel = analysis.panel
    gains = analysis.gains.dropna(subset="estimate")
    method = words.method_name(analysis.primary, True)
    if panel.complete.all() or not len(gains) or analysis.primary in ("complete_case", "available_case"):
        return
    yield Heading("Where the precision comes from")
    borrowed = 1 - gains["se_ratio_available"].dropna()
    if panel.beyond_limits:
        yield Paragraph(
            "Complete and available cases leave out the most extreme values, so they understate the spread. Their"
            " standard errors can be the smaller ones for that reason."
        )
    elif len(borrowed) and borrowed.max() < 0.01:
        kept = (gains["se_ratio"] < 0.99).any() or gains["se_ratio"].isna().any()
        rest = "complete cases, so nothing is gained."
        if kept:
            rest = "available cases: the gain is from keeping participants, not from borrowing between values."
        yield Paragraph(f"No standard error of {method} is even 1% under that of {rest}")
    elif len(borrowed):
        yield Paragraph(
            f"Standard errors of {method} are up to {words.percent(borrowed.max())} smaller than those of available"
            " cases. That part of the gain is from borrowing between values; the rest is from keeping participants."
        )
    if (gains["shift"].abs() < UNMOVED).all() and ((gains["se_ratio"] - 1).abs() < 0.005).all():
        return
    cells = key_cells(panel, gains)
    count = len(cells)
    caption = f"What {method} changes. SE is the standard error."
    if gains["shift"].notna().any():
        cells |= {
            "Shift, in SEs": lambda row: words.fixed(row.shift / row.se_ratio),
            "Effective participants gained": lambda row: words.count(row.participants_gained),
            "SE against complete cases": lambda row: _relative(row.se_ratio),
        }
        caption += (
            f" The shift is from the complete-case estimate, in the SEs of {method}. Effective participants gained is"
            " how many more complete cases would give the same precision."
        )
        if gains["participants_gained"].max() > np.count_nonzero(~panel.complete):
            caption += " It is more than the study has where the complete cases are unlike the rest, or vary more."
    cells |= {
        "SE against available cases": lambda row: _relative(row.se_ratio_available),
        "Missing information": lambda row: words.percent(row.fraction_missing_information),
    }
    caption += " Missing information is the share of the estimate's variance that is due to missing values."
    yield folded_if_long("Precision gained", table(caption, gains, cells, count), 6)


def _relative(ratio: float) -> str:
    change = round(ratio - 1, 2)
    return ("+" if change > 0 else "") + words.percent(change)


def _overall(analysis: Analysis) -> Iterator[Block]:
    panel = analysis.panel
    fitted = analysis.fiml.method in analysis.results
    for method in (analysis.primary, analysis.fiml.method) if fitted else (analysis.primary,):
        estimates = analysis.result(method).estimates
        averages = estimates[(estimates["time"] == AVERAGE) & estimates["term"].isin(focus_terms(panel))]
        if len(averages):
            yield Heading("Over all visits")
            name = words.method_name(method, True)
            caption = f"{subject(panel)} by {name}, averaged over the visits.{scale_remark(panel)}"
            yield folded_if_long("Averages", estimates_table(panel, averages, caption, spoken=True))
            break
    if fitted and len(tests := analysis.fiml.tests):
        name = words.method_name(analysis.fiml.method, True)
        if leaves_people_out(panel, analysis.fiml.method, analysis.attempted_estimates):
            name += ", without those whom it leaves out for a missing predictor,"
        yield Folded("Joint tests of several effects at once", [_tests(tests, name, by_visit_test(panel))])


def _tests(tests: pd.DataFrame, method: str, by_visit: str) -> TableBlock:
    cells = {
        "Outcome": lambda row: row.outcome,
        "Effect tested": lambda row: row.test,
        "F": lambda row: words.number(row.statistic),
        "df": lambda row: f"{row.numerator_df}, {words.count(row.denominator_df)}",
        "p": lambda row: words.p_value(row.p_value),
    }
    caption = f"Joint tests by {method} that the effects are all zero."
    if (tests["test"] == by_visit).any():
        caption += " 'By visit' tests that the effect is the same at every visit."
    return table(caption, tests, cells, 2)


def joint_fit(analysis: Analysis) -> Iterator[Block]:
    """Yield the joint model's estimates and notes."""
    fiml = analysis.fiml
    caption = f"{words.method_name(fiml.method)} with a model for each outcome."
    if not analysis.panel.many_outcomes:
        caption = (
            f"{words.method_name(fiml.method)} with {words.structure_text(fiml.facts['covariance'])} covariance;"
            f" {analysis.panel.spec.likelihood.upper()} log-likelihood {words.fixed(fiml.facts['loglik'])}."
        )
    yield estimates_table(analysis.panel, fiml.estimates, caption)
    yield Notes([*analysis.data_notes, *fiml.notes])
