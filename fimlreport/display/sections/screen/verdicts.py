"""A screen's first screen: what was found, whether the missing values changed it, and how firm it is, a line each."""

from collections.abc import Iterator

from fimlreport.data.screen.labels import leading
from fimlreport.display import words
from fimlreport.display.blocks import Block, Paragraph
from fimlreport.display.sections.screen.phrases import (
    has_other_analysis,
    screened_count,
    simpler_analysis,
    tested_effect,
    unit,
)
from fimlreport.display.sections.screen.ranking import ranked
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import Screening

NOTABLE = 0.1  # of the hits that either analysis finds, past which gains and losses are more than slight


def verdicts(screening: Screening) -> Iterator[Block]:
    yield Paragraph(_found(screening), "What was found?")
    if not screening.hit_counts["tested"].any():
        return
    yield Paragraph(_changed(screening), "Did the missing values change it?")
    if len(screening.hits) and screening.detection.anything_missing:
        yield Paragraph(_firm(screening), "How firm is it?")


def _found(screening: Screening) -> str:
    hits = ranked(screening).query("hit")
    who = counted(int(screening.panel.analysed.sum()), unit(screening))
    what = tested_effect(screening)
    total = f"{counted(screened_count(screening), 'feature')} ({100 * screening.fits.fdr:g}% false discovery rate)"
    if not screening.hit_counts["tested"].any():
        return f"In {who}, there is no test to show for the {what}. The warnings say why."
    if not (found := hits["feature"].nunique()):
        return f"In {who}, no hit among {total} for the {what}. That does not show that none has an effect."
    leaders = listed(list(dict.fromkeys(map(leading, hits["label"])))[:3])
    among = f"{counted(len(hits), 'hit')} {'among' if len(hits) == found else f'in {found:,} of'} {total}"
    text = f"In {who}, {among} for the {what}{', led by' if found > 3 else ':'} {leaders}."
    if len(hits) <= len(screening.hit_counts) / 2:
        text += f" With {len(screening.hit_counts):,} comparisons, chance alone may give a few."
    return text


def _changed(screening: Screening) -> str:
    panel = screening.panel
    unused = words.unused_sentence(panel, unit(screening))
    if not (screening.detection.anything_missing or panel.series):
        return f"That is not known. {unused}" if unused else "No value is missing."
    totals = screening.hit_counts
    if not totals["available_case"].count():
        return "That is not known: there is no simpler analysis to compare with."
    if not has_other_analysis(screening):
        return "That is not known: every method can use only the measured values."
    gained, lost, only_tested, untested = totals[["gained", "lost", "only_tested", "untested"]].sum()
    if not (changed := gained + lost + only_tested + untested):
        same = "the same hits" if len(screening.hits) else "no hit either"
        return f"No. Analysing {simpler_analysis(screening)} gives {same}."
    answer = "Yes." if changed > NOTABLE * (len(screening.hits) + lost + untested) else "Slightly."
    text = f"{answer} Against {simpler_analysis(screening)}, {counted(gained, 'hit') if gained else 'no hit'}"
    text += f" {'are' if gained > 1 else 'is'} gained and {f'{lost:,}' if lost else 'none'} lost"
    return (
        f"{text}; only one of the two can test {only_tested + untested:,} more."
        if only_tested + untested
        else f"{text}."
    )


def _firm(screening: Screening) -> str:
    panel = screening.panel
    if panel.series or (panel.focus is None and len(panel.visits) > 1):
        return "That is not worked out for changes over time in a screen."
    fragile = int(ranked(screening)["fragile"].sum())
    if not fragile:
        return "No hit is lost if one group's missing values lie up to one SD from what the model expects."
    which = "The hit is" if len(screening.hits) == 1 else f"{fragile:,} of the hits {'is' if fragile == 1 else 'are'}"
    return f"{which} fragile: lost if one group's missing values lie up to one SD from what the model expects."
