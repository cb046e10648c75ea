"""Who was analysed, as a flow diagram. A screen has it too."""

from collections.abc import Iterator

import pandas as pd

from fimlreport.disclosure.boundary import StudyOrScreen
from fimlreport.display.blocks import Block, Figure
from fimlreport.display.wording import wording_of
from fimlreport.record.flow import association_counts, flow_of


def flow(analysis: StudyOrScreen) -> Iterator[Block]:
    """Yield the flow diagram of participants."""
    from fimlreport.display.figures.flow import flow_diagram

    panel = analysis.panel
    unit = panel.spec.unit
    found = flow_of(analysis)
    aside = {part.reason: part.participants for part in panel.set_aside if part.participants}
    columns = {"No outcome": found["without_outcome"], "Left out by the method": found["left_out"]}
    lost = {what: counts.tolist() for what, counts in columns.items() if counts.any()}
    wording = wording_of(panel)
    kept = {"Analysed": found["analysed"].tolist(), wording.complete: found["complete"].tolist()}
    kept[wording.incomplete] = (found["analysed"] - found["complete"]).tolist()
    meaning = "with every column of the association" if association_counts(analysis) else wording.complete_means
    groups = dict(zip(found["group"], found["included"], strict=True))
    lines = [("In the table", "", panel.participants_read), *((f"Set aside: {why}", "", n) for why, n in aside.items())]
    for stage, counts in ({"Included": list(groups.values())} | lost | kept).items():
        lines += [(stage, group, count) for group, count in zip(groups, counts, strict=True)]
    alt = f"Flow diagram from the {panel.participants_read:,} {unit}s to the {sum(kept['Analysed']):,} analysed."
    yield Figure(
        flow_diagram(panel.participants_read, aside, groups, lost, kept),
        f"Flow of {unit}s",
        f"{wording.complete}: {meaning}.",
        alt,
        pd.DataFrame(lines, columns=["stage", "group", "participants"]),
    )
