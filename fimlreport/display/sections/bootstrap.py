"""The bootstrap's intervals beside the model's."""

from collections.abc import Iterable, Iterator

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Heading, Paragraph, folded_if_long, keyed_table, left_out
from fimlreport.display.effects import key_cells, subject
from fimlreport.notes import listed
from fimlreport.results.simulation import LeftOut

MOSTLY = 0.9


def _advice(panel: Panel, outcomes: Iterable[str]) -> str:
    """Return a remedy with a leading space, or nothing. A transform would change what a count or a proportion means."""
    remedies = []
    if any(panel.scale_of(outcome) == "continuous" for outcome in outcomes):
        remedies.append("a 'transform'")
    if not panel.spec.cluster and panel.spec.standard_errors != "sandwich":
        remedies.append("'standard_errors: sandwich'")
    return f" Try {', or '.join(remedies)}." if remedies else ""


def bootstrap(analysis: Analysis) -> Iterator[Block]:
    """Yield the bootstrap's intervals beside the model's, or the reason why there are none."""
    panel = analysis.panel
    found = analysis.simulations.bootstrap
    if isinstance(found, LeftOut):
        yield from left_out("A bootstrap check", found.reason)
        return
    rows = found.table
    yield Heading("Bootstrap")
    units = "clusters" if panel.spec.cluster else "blocks" if panel.spec.block else "participants"
    text = f"Refitting {found.resamples:,} resamples of whole {units} gives intervals that do not need normal"
    text += " residuals."
    if panel.lacking:
        text += " It leaves out those who lack a predictor."
    if len(wider := rows[rows["disagrees"]]):
        places = dict.fromkeys(words.place_text(panel, *slot) for slot in wider[["outcome", "time"]].to_numpy())
        text += (
            f" For {listed(places)} they are up to {words.percent(wider['width_ratio'].max() - 1)} wider than the"
            f" model's, which may be too narrow.{_advice(panel, wider['outcome'])}"
        )
    else:
        text += " None is clearly wider than the model's."
    if (rows["estimable"] < MOSTLY * found.resamples).any():
        text += " Where many resamples gave no estimate, the interval is that of the rest, and is a poor check."
    yield Paragraph(text)
    keys = key_cells(panel, rows)
    cells: Cells = {
        words.interval_heading(panel, "Model"): words.estimate_text,
        "Bootstrap interval": lambda row: words.span(row.bootstrap_low, row.bootstrap_high, row.se),
        "Width over the model's": lambda row: words.fixed(row.width_ratio),
    }
    if (rows["estimable"] < found.resamples).any():
        cells["Gave an estimate"] = lambda row: words.percent(row.estimable / found.resamples)
    caption = f"{subject(panel)}, with the bootstrap's percentile interval. That runs narrow in a small study."
    yield folded_if_long("Bootstrap intervals", keyed_table(caption, rows, keys, cells))
