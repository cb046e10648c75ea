"""A screen's summary: how many hits, what the missing values changed, and how firm the hits are."""

from collections.abc import Iterator

from fimlreport.display import words
from fimlreport.display.blocks import Block, Cards, Notes, Paragraph
from fimlreport.display.sections.screen.phrases import LEADING_NOTES, dimensions, lead_names, subject
from fimlreport.display.sections.screen.tables import strongest, tally_table
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import Screening


def summary(screening: Screening) -> Iterator[Block]:
    hits = screening.hits
    panel = screening.panel
    features = counted(len(screening.features.columns), "feature")
    analysed = int(panel.analysed.sum())
    left_out = f", of {panel.participants_read:,}" * (analysed < panel.participants_read)
    yield Cards(
        [
            (counted(len(hits), "hit"), f"among {features}, with a target of {100 * screening.level:g}% false"),
            (counted(int(screening.tally["complete_case"].sum()), "hit"), "from complete cases alone"),
            (counted(analysed, "participant"), f"analysed{left_out}"),
        ]
    )
    yield Paragraph(_finding(screening), "What was found?")
    yield Paragraph(_change(screening), "Did the missing values change it?")
    if len(hits) and screening.detection.anything_missing:
        yield Paragraph(_firmness(screening), "What would overturn it?")
    yield Notes([note for note in screening.notes if note.level == "warning" or note.code in LEADING_NOTES])
    yield from tally_table(screening)


def brief(screening: Screening) -> Iterator[Block]:
    """The numbers alone, for a terminal."""
    yield Paragraph(f"{_finding(screening)} {_change(screening)}")
    yield from tally_table(screening)
    yield strongest(screening, 10)
    yield Notes(screening.notes)


def _tested(screening: Screening) -> str:
    """'effect of arm (drug vs placebo) on change from week 0 at some visit'."""
    panel = screening.panel
    text = subject(screening)
    if panel.spec.baseline:
        text += f" on change from {words.visit_text(panel, panel.spec.baseline)}"
    return text + " at some visit" * (len(panel.visits) > 1)


def _finding(screening: Screening) -> str:
    hits = screening.hits
    joint = screening.statuses
    level = f"q < {screening.level:g}"
    found = hits["feature"].nunique()
    up = int((hits["estimate"] > 0).sum())
    if not screening.tally["tested"].any():
        return f"For the {subject(screening)} there is no test to show. The warnings say why."
    what = _tested(screening)
    if not found:
        text = f"No feature of {len(joint):,} has {level} for the {what}. That does not show that none has an effect."
    else:
        leaders = listed(name.split(";")[0] for name in hits["feature"].unique()[:3])
        text = f"{found:,} of {counted(len(joint), 'feature')} {'has' if found == 1 else 'have'} {level} for the"
        text += f" {what}{', led by' if found > 3 else ':'} {leaders}."
        if len(hits) > found:
            text += f" A feature counts once for each {listed(dimensions(screening))}, which makes {len(hits):,} hits:"
            text += f" {up:,} up and {len(hits) - up:,} down."
        elif found > 1:
            text += f" Of these hits, {up:,} {'is' if up == 1 else 'are'} up and {found - up:,} down."
    if 0 < len(hits) <= len(screening.tally) / 2:
        text += (
            f" Each of the {len(screening.tally):,} comparisons has its own q-values, so chance alone may give a few."
        )
    if "q_value" in joint and dimensions(screening):
        together = int((joint["q_value"] < screening.level).sum())
        text += f" One joint test of each feature, over every {listed(dimensions(screening))}, finds"
        text += f" {counted(together, 'feature') if together else 'none'}."
    if alone := screening.one_group["feature"].nunique():
        among = int(hits["one_group_only"].sum())
        text += (
            f" {counted(alone, 'feature')} had no value in one group{' at some visit' * bool(screening.panel.visits)}"
        )
        text += (
            f", and {'is' if alone == 1 else 'are'} listed apart"
            + f"; they give {among:,} of the hits" * bool(among)
            + "."
        )
    return text


def _change(screening: Screening) -> str:
    tally = screening.tally
    hits = screening.hits
    gained, lost = int(tally["gained"].sum()), int(tally["lost"].sum())
    if not screening.detection.anything_missing:
        return "No value is missing, so every method uses the same data."
    if not (gained or lost or screening.borrows or screening.curves):
        return (
            "FIML gains nothing here: no feature has a second layer or visit to borrow from, so it uses the same values"
            " as complete cases."
        )
    if not (gained or lost):
        return (
            f"Complete cases {'give the same hits as' if len(hits) else 'find no hit, and nor does'}"
            f" {lead_names(screening)}."
        )
    text = f"With {lead_names(screening)} in place of complete cases, {counted(gained, 'hit') if gained else 'no hit'}"
    text += f" {'are' if gained > 1 else 'is'} gained and {f'{lost:,}' if lost else 'none'} lost."
    if screening.borrows and "available_case" not in set(tally["method"]):
        text += (
            f" Available cases, which use every value but borrow nothing, find {tally['available_case'].sum():,.0f}."
        )
    if (agreed := int(hits["methods_agree"].sum())) and screening.borrows:
        text += f" All the methods agree on {agreed:,}."
    return text + " That the methods differ does not show which is right."


def _firmness(screening: Screening) -> str:
    sizes = screening.hits["delta_in_sd"].abs()
    if screening.panel.focus is None and len(screening.panel.visits) > 1:
        return "That is not worked out for changes between visits."
    if not sizes.count():
        return "No shift of the missing values overturns a hit: the hits have few or none."
    small = int((sizes < 1).sum())
    large = int((sizes >= 1).sum())
    safe = int(sizes.isna().sum())
    fall = "every hit" if small == len(sizes) > 1 else counted(small, "hit") if small else "no hit"
    return (
        f"If one group's missing values lay up to one residual SD from where the model puts them, {fall} could be lost."
        + f" It would take a larger shift for {counted(large, 'other' if small else 'hit')}." * bool(large)
        + f" No shift overturns the remaining {safe:,}, with few or no missing values." * bool(safe)
        + " The data cannot tell how large the real shift is."
    )
