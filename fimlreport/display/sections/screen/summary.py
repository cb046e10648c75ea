"""A screen's summary: how many hits, what the missing values changed, and how firm the hits are."""

from collections.abc import Iterator

from fimlreport.analysis.screening.session import Screening
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cards, Notes, Paragraph
from fimlreport.display.sections.screen.phrases import LEADING_NOTES, strongest, subject, tally_table
from fimlreport.notes import counted, listed


def summary(screening: Screening) -> Iterator[Block]:
    hits, tally, features = screening.hits, screening.tally, len(screening.features.columns)
    complete = int(tally["complete_case"].sum())
    yield Cards(
        [
            (
                counted(len(hits), "hit"),
                f"at q < {screening.level:g}, in {hits['feature'].nunique():,} of {features:,} features",
            ),
            (counted(complete, "hit"), "from complete cases alone"),
            (
                counted(int(screening.panel.analysed.sum()), "participant"),
                f"analysed, of {screening.panel.participants_read:,}",
            ),
        ]
    )
    yield Paragraph(_finding(screening), "What was found?")
    yield Paragraph(_change(screening), "Did the missing values change it?")
    if len(hits):
        yield Paragraph(_firmness(screening), "What would overturn it?")
    yield tally_table(screening)
    yield Notes([note for note in screening.notes if note.level == "warning" or note.code in LEADING_NOTES])


def brief(screening: Screening) -> Iterator[Block]:
    """The numbers alone, for a terminal."""
    yield Paragraph(_finding(screening))
    yield tally_table(screening)
    yield strongest(screening, 10, "The smallest p-values.")
    yield Notes(screening.notes)


def _finding(screening: Screening) -> str:
    hits, joint = screening.hits, screening.statuses
    text = f"The screen looked at the {subject(screening)} in {counted(len(joint), 'feature')}. A hit is a"
    text += f" feature with q < {screening.level:g}{' in one layer or visit' * (len(screening.panel.slots) > 1)}:"
    if len(hits):
        text += (
            f" there {'is' if len(hits) == 1 else 'are'} {len(hits):,}, led by {listed(hits['feature'].unique()[:3])}."
        )
    elif not screening.tally["tested"].any():
        text += " there is no test to show. The warnings say why."
    else:
        text += " there is none, which does not show that no feature has an effect."
    if "q_value" in joint and len(screening.panel.slots) > 1:
        found = counted(int((joint["q_value"] < screening.level).sum()), "feature")
        text += f" FIML's joint test, over all of a feature's values at once, finds {found}."
    if len(alone := screening.one_group):
        text += f" Seen in one group only, and listed apart: {counted(alone['feature'].nunique(), 'feature')}"
        text += f" ({hits['one_group_only'].sum():,} of the hits)." if hits["one_group_only"].any() else "."
    return text


def _change(screening: Screening) -> str:
    tally, layers = screening.tally, screening.detection.layers
    if not (layers["not_run"].any() or layers["not_detected"].any()):
        return "No value is missing, so every method uses the same data."
    leads = listed(words.method_name(method, mid_sentence=True) for method in tally["method"].unique())
    text = (
        f"Against complete cases, {leads} gained {counted(int(tally['gained'].sum()), 'hit')} and lost"
        f" {tally['lost'].sum():,}."
    )
    if len(screening.hits):
        text += f" Every method finds {screening.hits['methods_agree'].sum():,} of the {len(screening.hits):,}."
    return text + " That the methods differ does not show which is right."


def _firmness(screening: Screening) -> str:
    sizes = screening.hits["delta_in_sd"].abs()
    if not sizes.count():
        return "No hit has missing values whose shift could be worked out to overturn it."
    return (
        f"For {counted(int((sizes < 1).sum()), 'hit')}, it would be enough for one group's missing values to lie under"
        f" one residual SD from where the model puts them; {(sizes >= 1).sum():,} would need a larger shift."
        + f" No such shift overturns the other {sizes.isna().sum():,}." * bool(sizes.isna().any())
        + " The data cannot tell how large the real shift is."
    )
