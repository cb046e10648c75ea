"""Who is analysed: every row and participant accounted for, and how each column was read."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.data.variables import Variable
from fimlreport.display import words
from fimlreport.display.blocks import Block, Folded, Notes, TableBlock, table
from fimlreport.display.sections.scales import outcome_kind
from fimlreport.display.wording import wording_of
from fimlreport.notes import counted, listed
from fimlreport.record.counts import counts_of

IN_ACCOUNT = ("subset", "unplanned_visits", "incomplete_predictor")  # notes that its table makes needless
SCOPES = {
    "participant": "one value for each participant",
    "visit": "one value for each visit",
    "row": "varies between visits",
}


def participants(analysis: Analysis) -> Iterator[Block]:
    """Yield the account of every participant, and how the tables and columns were read."""
    panel = analysis.panel
    yield account(panel, counts_of(analysis).analysed)
    yield Notes([note for note in analysis.data_notes if note.level == "info" and note.code not in IN_ACCOUNT])
    files = [(t.name, f"{len(t.lines):,} by {len(t.header):,}", "; ".join(t.readings)) for t in panel.dataset.tables]
    reading = [_text_table("Tables read.", files, "Table", "Rows by columns", "Read as"), columns_used(panel)]
    yield Folded("How the tables and columns were read", reading)
    if panel.spec.include_participants:
        names = [f"{name} (some or all)" for name in panel.outcomes] if panel.series else panel.slot_names
        lacking = [listed(np.array(names)[row], 12) or "nothing" for row in panel.unmeasured]
        listing = _text_table(
            "For private use.", list(zip(panel.participant_ids(), lacking, strict=True)), "Participant", "Lacks"
        )
        yield Folded("What each participant lacks", [listing])


def _text_table(caption: str, rows: Sequence[tuple[str, ...]], *header: str) -> TableBlock:
    cells = {name: lambda row, place=place: row[place] for place, name in enumerate(header)}
    return table(caption, pd.DataFrame(list(rows), columns=list(header)), cells, len(header))


def account(panel: Panel, analysed: int | None = None) -> TableBlock:
    """Return the table that accounts for everyone. `analysed` is the lead method's count, or else the likelihood's."""
    lines: list[tuple[str, float, float]] = [
        (f"Read from {panel.dataset.tables[0].name}", panel.participants_read, panel.rows_read)
    ]
    for part in panel.set_aside:
        what = f"{counted(part.values, 'value')} where " if part.values else ""
        lines.append((f"Set aside: {what}{part.reason}", part.participants, part.rows))
    measured = int(panel.as_recorded.seen.any(axis=1).sum())
    whole = int(panel.complete.sum())
    analysed = int(panel.analysed.sum()) if analysed is None else analysed
    if measured < len(panel.y):
        lines.append(("With no outcome value", len(panel.y) - measured, np.nan))
    if analysed < measured:
        lacking = listed((*panel.lacking, *panel.by_visit), joiner="or")
        why = f"Lacking {lacking}" if analysed > whole else "Incomplete"
        lines.append((f"{why}, and left out by the lead method", measured - analysed, np.nan))
    lines += [
        ("Analysed", analysed, np.nan),
        (f"Of those, with {wording_of(panel).every_value} (complete cases)", whole, np.nan),
        ("Of those, incomplete", analysed - whole, np.nan),
    ]
    if analysed == measured and (outside := measured - int(panel.analysed.sum())):
        lacking = listed((*panel.unmodelled, *panel.by_visit), joiner="or")
        lines.append((f"Of the incomplete, lacking {lacking}, so kept by imputation only", outside, np.nan))
    if panel.clinical and panel.clinical.left_out:
        who = f"No longer at risk at {panel.clinical.landmark}, so left out of the association only"
        lines.append((who, panel.clinical.left_out, np.nan))
    data = pd.DataFrame(lines, columns=["who", "participants", "rows"])
    cells = {"": lambda row: row.who, f"{panel.spec.unit.capitalize()}s": lambda row: words.count(row.participants)}
    if panel.spec.time:
        cells["Rows"] = lambda row: "" if np.isnan(row.rows) else words.count(row.rows)
    return table("Everyone in the table, accounted for.", data, cells)


def _kind(panel: Panel, variable: Variable, with_levels: bool = True) -> str:
    if variable.levels is None:
        kind = f"number, {variable.transform}-transformed" if variable.transform else "number"
    else:
        kind = counted(len(variable.levels), "category", "categories")
        if with_levels:
            kind += f": {listed(variable.levels, 8)}"
    return f"{kind}; {SCOPES[variable.scope]}" if panel.visits else kind


def _role(panel: Panel, name: str) -> str:
    """Return the role of a column that is no predictor."""
    spec = panel.spec
    columns = {
        "cluster": [spec.cluster],
        "block": [spec.block],
        "covariance group": [spec.covariance_by],
        "weighting": spec.weighting.columns if spec.weighting else (),
        "diagnostics": spec.explain_by,
    }
    return next((role for role, names in columns.items() if name in names), "sensitivity")


def columns_used(panel: Panel) -> TableBlock:
    spec = panel.spec
    rows = []
    if spec.id:
        rows.append((spec.id, f"{spec.unit} id", "text"))
    if spec.trend:
        rows.append((spec.time or "", "time", "number; each participant has their own"))
    elif spec.time:
        order = "in this order" if panel.ordered else "in no known order"
        read_as = f"windows: {words.windows_text(panel)}" if spec.windows else f"{order}: {listed(panel.visits, 30)}"
        rows.append((spec.time, "visit", read_as))
    rows += [(name, "outcome", outcome_kind(panel, name)) for name in panel.outcomes]
    for name, each in panel.variables.items():
        if name in panel.predictors:
            reference = f"; the reference is {each.levels[0]}" if each.levels else ""
            rows.append((name, "focus" if each is panel.focus else "predictor", _kind(panel, each) + reference))
        elif panel.series and name in panel.series.changing:
            rows.append((name, "predictor", f"{_kind(panel, each, with_levels=False)}; {SCOPES['row']}"))
        else:
            rows.append((name, _role(panel, name), _kind(panel, each, with_levels=False)))
    rows += [(name, "auxiliary", _kind(panel, each, with_levels=False)) for name, each in panel.auxiliary.items()]
    named = {row[0] for row in rows}
    clinical = panel.clinical.variables if panel.clinical else {}
    rows += [(name, "association", _kind(panel, each)) for name, each in clinical.items() if name not in named]
    return _text_table("Columns used.", rows, "Column", "Role", "Read as")
