"""A screen's first screen: what was found, whether the missing values changed it, and how firm it is, a line each."""

from fimlreport.display import words
from fimlreport.display.blocks import Conclusions, Paragraph
from fimlreport.display.sections.screen.labels import (
    gained_and_lost,
    has_deltas,
    has_other_analysis,
    led_by,
    screened_count,
)
from fimlreport.display.sections.screen.ranking import ranked
from fimlreport.display.sections.screen.wording import screen_wording
from fimlreport.notes import counted
from fimlreport.screening.analysis import Screening

NOTABLE = 0.1  # of the hits that either analysis finds, past which gains and losses are more than slight


def counts_line(screening: Screening) -> Paragraph:
    """Say how many samples and features were analysed."""
    panel = screening.panel
    who = words.some_of(int(panel.analysed.sum()), panel.participants_read, screening.spec.unit)
    layers = f" in {len(panel.outcomes)} layers" if len(panel.outcomes) > 1 else ""
    return Paragraph(f"{who} analysed, for {counted(screened_count(screening), 'feature')}{layers}.")


def conclusions(screening: Screening) -> Conclusions:
    said = [("What was found?", _found(screening))]
    if screening.hit_counts["tested"].any():
        said.append(("Did the missing values change it?", _changed(screening)))
    if len(screening.hits) and screening.detection.anything_missing:
        said.append(("How firm is it?", _firm(screening)))
    return Conclusions(said)


def _found(screening: Screening) -> str:
    hits = ranked(screening).query("hit")
    what = f"the {screen_wording(screening).tested_effect}"
    if not screening.hit_counts["tested"].any():
        return f"There is no test to show for {what}. The warnings say why."
    what += f", at a {100 * screening.fits.fdr:g}% false discovery rate"
    if not (found := hits["feature"].nunique()):
        return f"No hit for {what}. That does not show that no feature has an effect."
    among = f" in {counted(found, 'feature')}" if found < len(hits) else ""
    text = f"{counted(len(hits), 'hit')}{among} for {what}{led_by(hits)}."
    if len(hits) <= len(screening.hit_counts) / 2:
        text += f" With {len(screening.hit_counts):,} comparisons, chance alone may give a few."
    return text


def _changed(screening: Screening) -> str:
    wording = screen_wording(screening)
    unused = words.unused_sentence(screening.panel)
    if not wording.methods_can_differ:
        return f"Cannot tell. {unused}" if unused else "No value is missing."
    totals = screening.hit_counts
    if not totals["available_case"].count():
        return "Cannot tell: there is no simpler analysis to compare with."
    if not has_other_analysis(screening):
        return "Cannot tell: with no other layer or visit to borrow from, every method uses the same values."
    gained, lost, only_tested, untested = totals[["gained", "lost", "only_tested", "untested"]].sum()
    if not (changed := gained + lost + only_tested + untested):
        same = "the same hits" if len(screening.hits) else "no hit either"
        return f"No. Analysing {wording.simpler_analysis} gives {same}."
    answer = "Yes." if changed > NOTABLE * (len(screening.hits) + lost + untested) else "Slightly."
    text = f"{answer} Against {wording.simpler_analysis}, {gained_and_lost(gained, lost)}"
    if one_sided := only_tested + untested:
        text += f". Only one of the two analyses can test {counted(one_sided, 'other hit')}"
    return f"{text}."


def _firm(screening: Screening) -> str:
    if not has_deltas(screening):
        return "That is not worked out in a screen for effects that span visits."
    fragile = int(ranked(screening)["fragile"].sum())
    if not fragile:
        return "No hit is lost if one group's missing values lie up to one SD from their predictions."
    which = "The hit is" if len(screening.hits) == 1 else f"{fragile:,} of the hits {'is' if fragile == 1 else 'are'}"
    return f"{which} fragile: lost if one group's missing values lie up to one SD from their predictions."
