"""The first screen: what the effect is, whether the missing data changed it, and what would overturn it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.analysis.rows import MEAN
from fimlreport.analysis.session import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cards, Notes, Paragraph
from fimlreport.display.effects import forest_figure, scale_remark, side_by_side, subject
from fimlreport.display.sections.association import association_answer
from fimlreport.display.sections.limits import LIMITS_QUESTION, what_limits_change
from fimlreport.display.sections.sensitivity.phrases import effect_text
from fimlreport.display.sections.sensitivity.verdict import QUESTION, how_wrong
from fimlreport.notes import counted, listed
from fimlreport.results.estimates import KEYS

MOST_EFFECTS = 10


def headline_rows(analysis: Analysis) -> pd.DataFrame:
    """The rows of `Analysis.gains` that the summary is about: with visits, each effect at its last estimable one."""
    gains = analysis.gains
    if not (analysis.panel.visits and analysis.panel.ordered):
        return gains
    ranked = gains.sort_values("estimate", key=pd.Series.notna, kind="stable")
    return ranked.drop_duplicates(["outcome", "term"], keep="last").sort_index()


def summary(analysis: Analysis) -> Iterator[Block]:
    panel, rows = analysis.panel, headline_rows(analysis)
    method, estimable = words.method_name(analysis.primary, True), rows.dropna(subset="estimate")
    yield Paragraph(
        _effect(panel, estimable, method.replace("FIML", "full-information maximum likelihood (FIML)")),
        "What is the effect?" if panel.focus else "What is the mean?",
    )
    if len(estimable) and analysis.primary != "complete_case":
        yield Paragraph(_change(panel, estimable, method), "Did the missing data change it?")
    if answer := what_limits_change(analysis):
        yield Paragraph(answer, LIMITS_QUESTION)
    if answer := how_wrong(analysis):
        yield Paragraph(answer, QUESTION)
    if answer := association_answer(analysis):
        yield Paragraph(answer, "What goes with the clinical outcome?")
    yield Cards(list(_cards(analysis, estimable)))
    yield Notes([note for note in analysis.notes if note.level == "warning" or note.code == "nothing_to_borrow"])

    remark = ""
    if len(rows) > MOST_EFFECTS:
        by_shift = rows["shift"].notna().any()
        remark = (
            f" These are the {MOST_EFFECTS} of {len(rows)} {'that moved most' if by_shift else 'with the smallest p'}."
        )
        rows = rows.loc[
            (-rows["shift"].abs() if by_shift else rows["p_value"]).sort_values().index[:MOST_EFFECTS].sort_values()
        ]
    elif len(rows) == 1:
        rows = analysis.gains.tail(MOST_EFFECTS)
    shown = pd.concat(
        rows[KEYS].merge(analysis.result(name).estimates) for name in dict.fromkeys(["complete_case", analysis.primary])
    )
    shown = shown[analysis.estimates.columns.intersection(shown.columns)]
    if figure := forest_figure(panel, shown, f"{subject(panel)}, with and without the incomplete participants", remark):
        yield figure
    yield side_by_side(
        panel, shown, f"{subject(panel)}, with {words.level_text(panel)} intervals.{scale_remark(panel)}{remark}"
    )


def finding(panel: Panel, row: Any) -> str:
    """One estimate as a clause."""
    what = effect_text(panel, row)
    if panel.eligible is not None:
        what += f", among the {panel.eligible[:, panel.visits.index(row.time)].sum():,} still eligible then,"
    interval = f"{words.level_text(panel)} CI {words.span(row.ci_low, row.ci_high, row.se)}"
    value = words.number(row.estimate, row.se)
    if row.term == MEAN or panel.focus is None:
        return f"{what} is {value} ({interval})"
    ratio = getattr(row, "ratio", np.nan)
    numbers = f"{value} ({interval}; {words.p_phrase(row.p_value)})"
    if ratio > 0:  # near 1, it takes the interval's width to say how many digits matter
        spread = (row.ratio_ci_high - row.ratio_ci_low) / 4
        numbers += f", a ratio of {words.number(ratio, spread if spread < 0.01 * ratio else None)}"
    return f"{what} is {numbers}"


def _excludes_zero(low: "pd.Series[float]", high: "pd.Series[float]") -> "pd.Series[bool]":
    return (low > 0) | (high < 0)


def _effect(panel: Panel, rows: pd.DataFrame, method: str) -> str:
    if not len(rows):
        return "The data do not identify it. The warnings below say why."
    others = [name for name in panel.predictors if panel.focus and name != panel.focus.name]
    adjusted = f", adjusted for {listed(others, 4)}" * bool(others)
    if len(rows) <= 2:
        return f"By {method}{adjusted}, {'; '.join(finding(panel, row) for row in rows.itertuples())}."
    if panel.focus is None or (rows["term"] == MEAN).all():
        return f"By {method}, {finding(panel, next(rows.itertuples()))}. The table below has the other outcomes."
    clear, strongest = (
        _excludes_zero(rows["ci_low"], rows["ci_high"]).sum(),
        (rows["estimate"] / rows["se"]).abs().idxmax(),
    )
    count = "all" if clear == len(rows) else f"{clear or 'none'} of the"
    return (
        f"By {method}{adjusted}, {count} {len(rows)} effects of {panel.focus.name}"
        f" {'has' if clear <= 1 else 'have'} a {words.level_text(panel)} interval that excludes zero (with no allowance"
        f" for their number). The {'clearest' if clear else 'nearest'}:"
        f" {finding(panel, next(rows.loc[[strongest]].itertuples()))}."
    )


def _change(panel: Panel, rows: pd.DataFrame, method: str) -> str:
    complete, both = int(panel.complete.sum()), rows.dropna(subset="shift")
    if not ((panel.due & ~panel.seen).any() or panel.lacking):
        return "No: no value is missing."
    if not len(both):
        few = (
            f"The {counted(complete, 'participant')} with every value cannot"
            if complete
            else "Nobody has every value, so complete cases cannot"
        )
        return f"{few} estimate it at all; {method} can, because it uses every observed value."
    moved: Any = next(both.loc[[both["shift"].abs().idxmax()]].itertuples())
    if abs(moved.shift) < 1e-4:
        return f"No: the {counted(complete, 'complete case')} give the same estimates as {method}."
    size = f"{abs(moved.shift):.1f}" if abs(moved.shift) >= 0.05 else "under 0.1"
    size += " of their standard errors"
    if len(both) == 1:
        text = f"The {counted(complete, 'complete case')} alone give {words.estimate_text(moved, 'complete_')}, "
        text += f"which is {size} from {method}."
    else:
        where = words.place_text(panel, moved.outcome, moved.time)
        where += f", {words.term_text(panel, moved.term)}" * (both["term"].nunique() > 1)
        theirs, ours = (words.number(value, moved.complete_se) for value in (moved.complete_estimate, moved.estimate))
        text = f"The {counted(complete, 'complete case')} are furthest from {method} for {where}: "
        text += f"{theirs} against {ours}, or {size}."
    if moved.term == MEAN:
        return text
    flips = (
        _excludes_zero(both["ci_low"], both["ci_high"])
        != _excludes_zero(both["complete_ci_low"], both["complete_ci_high"])
    ).sum()
    if len(both) == 1:
        return f"{text} The two {'differ' if flips else 'agree'} on whether the interval excludes zero."
    verdict = (
        f"differ for {flips} of the {len(both)} effects"
        if flips
        else f"agree for {'both' if len(both) == 2 else f'all {len(both)}'} effects"
    )
    return f"{text} On whether the interval excludes zero, the two {verdict}."


def _cards(analysis: Analysis, rows: pd.DataFrame) -> Iterator[tuple[str, str]]:
    panel = analysis.panel
    values, kept = int(panel.seen.sum()), int(panel.seen[panel.complete].sum())
    if panel.beyond_limits:
        yield words.percent(np.count_nonzero(panel.under) / values), "of the values assayed are beyond a limit"
    yield (
        f"{panel.analysed.sum():,} of {panel.participants_read:,}",
        f"participants analysed; {panel.complete.sum():,} are complete",
    )
    yield (
        words.percent(1 - values / panel.due.sum()),
        (
            f"of planned values are missing; complete cases keep {kept:,} of the {values:,}"
            f" {'assayed' if panel.beyond_limits else 'measured'}"
        ),
    )
    if analysis.primary != "complete_case" and np.isfinite(
        ratio := rows["se_ratio"].dropna().median() if rows["se_ratio"].notna().any() else np.nan
    ):
        change = (
            "The same"
            if abs(1 - ratio) < 0.005
            else f"{words.percent(abs(1 - ratio))} {'smaller' if ratio < 1 else 'larger'}"
        )
        yield (
            change,
            f"standard error {'as' if change == 'The same' else 'than'} complete cases give"
            + " (median)" * (len(rows) > 1),
        )
