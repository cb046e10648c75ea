"""A screen's summary: how many hits, what the missing values changed, and how firm the hits are."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.display import words
from fimlreport.display.blocks import Block, Cards, Notes, Paragraph, Placement
from fimlreport.display.sections.screen.borrowing import in_summary
from fimlreport.display.sections.screen.conclusions import conclusions, counts_line
from fimlreport.display.sections.screen.labels import (
    LEADING_NOTES,
    dimensions,
    gained_and_lost,
    has_deltas,
    has_other_analysis,
    hit_count_table,
    lead_names,
    led_by,
    screened_count,
)
from fimlreport.display.sections.screen.top_features import strongest
from fimlreport.display.sections.screen.volcano import volcano_plot
from fimlreport.display.sections.screen.wording import screen_wording
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import Screening

ON_FIRST_SCREEN = ("selected_samples", "unused_layers", "new_reference")  # notes that are no warnings
VOLCANOES = 3  # before the appendix


def summary(screening: Screening) -> Iterator[Block]:
    """Yield the first screen, the hits in each comparison for the body, and the full answers for the appendix."""
    yield counts_line(screening)
    yield from volcano_plot(screening, slice(1))
    yield conclusions(screening)
    yield Notes([note for note in screening.notes if note.level == "warning" or note.code in ON_FIRST_SCREEN])
    by_comparison: list[Block] = [*hit_count_table(screening), *volcano_plot(screening, slice(1, VOLCANOES))]
    if by_comparison:
        yield Placement("body", "The hits in each comparison")
        yield from by_comparison
    yield Placement("appendix", "The answers in full")
    yield _cards(screening)
    yield Paragraph(_finding(screening), "What was found?")
    if screening.hit_counts["tested"].any():
        yield Paragraph(_change(screening), "Did the missing values change it?")
    if screening.fits.kernels:
        yield Paragraph(in_summary(screening), "What was borrowed?")
    if len(screening.hits) and screening.detection.anything_missing:
        yield Paragraph(_firmness(screening), "What would overturn it?")
    yield from volcano_plot(screening, slice(VOLCANOES, None))
    others = {*LEADING_NOTES}.difference(ON_FIRST_SCREEN)
    yield Notes([note for note in screening.notes if note.level != "warning" and note.code in others])


def _cards(screening: Screening) -> Cards:
    panel = screening.panel
    features = counted(screened_count(screening), "feature")
    analysed = int(panel.analysed.sum())
    left_out = f", of {panel.participants_read:,}" if analysed < panel.participants_read else ""
    alone = screening.hit_counts["available_case"].sum(min_count=1)
    found = counted(len(screening.hits), "hit") if screening.hit_counts["tested"].any() else "No test to show"
    return Cards(
        [
            (found, f"among {features}, with a target of {100 * screening.fits.fdr:g}% false"),
            (
                "Not estimable" if pd.isna(alone) else counted(int(alone), "hit"),
                f"from {screen_wording(screening).simpler_analysis}",
            ),
            (counted(analysed, screening.spec.unit), f"analysed{left_out}"),
        ]
    )


def for_terminal(screening: Screening) -> Iterator[Block]:
    """Yield the numbers alone, for a terminal."""
    yield Paragraph(f"{_finding(screening)} {_change(screening)}")
    if screening.fits.kernels:
        yield Paragraph(in_summary(screening))
    yield from hit_count_table(screening)
    yield strongest(screening, 10)
    yield Notes(screening.notes)


def _finding(screening: Screening) -> str:
    hits = screening.hits
    joint = screening.statuses
    level = f"q < {screening.fits.fdr:g}"
    found = hits["feature"].nunique()
    up = int((hits["estimate"] > 0).sum())
    if not screening.hit_counts["tested"].any():
        return f"For the {screen_wording(screening).subject} there is no test to show. The warnings say why."
    what = screen_wording(screening).tested_effect
    total = screened_count(screening)
    if not found:
        text = f"No feature of {total:,} has {level} for the {what}. That does not show that none has an effect."
    else:
        text = f"{found:,} of {counted(total, 'feature')} {'has' if found == 1 else 'have'} {level} for the"
        text += f" {what}{led_by(hits)}."
        if len(hits) > found:
            text += f" A feature counts once for each {listed(dimensions(screening))}, which makes {len(hits):,} hits:"
            text += f" {up:,} up and {len(hits) - up:,} down."
        elif found > 1:
            text += f" Of these hits, {up:,} {'is' if up == 1 else 'are'} up and {found - up:,} down."
    if 0 < len(hits) <= len(screening.hit_counts) / 2:
        text += f" Each of the {len(screening.hit_counts):,} comparisons has its own q-values,"
        text += " so chance alone may give a few."
    if "q_value" in joint and dimensions(screening):
        together = int((joint["q_value"] < screening.fits.fdr).sum())
        text += f" One joint test of each feature, over every {listed(dimensions(screening))}, finds"
        text += f" {counted(together, 'feature') if together else 'none'}."
    if alone := len({*screening.one_group["feature"], *hits["feature"][hits["one_group_only"]]}):
        among = int(hits["one_group_only"].sum())
        when = " at some visit" if screening.panel.visits else ""
        text += f" {counted(alone, 'feature')} had no value in one group{when}, and {'is' if alone == 1 else 'are'}"
        text += f" listed apart; they give {among:,} of the hits." if among else " listed apart."
    return text


def _change(screening: Screening) -> str:
    """Answer whether the missing values changed the hits. Missing predictors count among those."""
    unused = words.unused_sentence(screening.panel)
    if screen_wording(screening).methods_can_differ:
        return f"{_compared(screening)} {unused}".rstrip()
    return f"That is not known. {unused}" if unused else "No value is missing, so every method uses the same data."


def _compared(screening: Screening) -> str:
    totals = screening.hit_counts
    fits = screening.fits
    gained, lost, only_tested, untested = totals[["gained", "lost", "only_tested", "untested"]].sum()
    lead = lead_names(screening.hit_counts)
    if reason := screen_wording(screening).why_not_compared:
        return reason
    if not has_other_analysis(screening):
        return (
            "FIML gains nothing here: no feature has a second layer or visit to borrow from, so it uses the same values"
            " as complete cases."
        )
    text = f"Against {screen_wording(screening).simpler_analysis}, on the features that both test, "
    if gained or lost:
        text += gained_and_lost(gained, lost, f" with {lead}") + "."
    else:
        text += f"no hit is gained or lost with {lead}."
    if only_tested:
        text += f" Available cases cannot test {counted(only_tested, 'other hit')}."
    if untested:
        text += f" Available cases find {counted(untested, 'hit')} on too few values for {lead} to test."
    if fits.borrows and "complete_case" in totals and totals["complete_case"].count():
        text += f" Complete cases find {totals['complete_case'].sum():,.0f}."
    if gained or lost:
        text += " That the methods differ does not show which is right; hits.csv has what each finds."
    return text


def _firmness(screening: Screening) -> str:
    sizes = screening.hits["delta_in_sd"].abs()
    if not has_deltas(screening):
        return screen_wording(screening).why_no_deltas
    if not sizes.count():
        return "No shift of the missing values overturns a hit: the hits have few or none."
    small = int((sizes < 1).sum())
    large = int((sizes >= 1).sum())
    safe = int(sizes.isna().sum())
    fall = "every hit" if small == len(sizes) > 1 else counted(small, "hit") if small else "no hit"
    text = "If one group's missing values lay up to one residual SD from where the model puts them,"
    text += f" {fall} could be lost."
    if large:
        text += f" It would take a larger shift for {counted(large, 'other' if small else 'hit')}."
    if safe:
        text += f" No shift overturns the remaining {safe:,}, with few or no missing values."
    return f"{text} The data cannot tell how large the real shift is."
