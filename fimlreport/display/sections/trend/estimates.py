"""The mixed model beside the simpler analyses, all of its estimates, and its checks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Folded, Notes, Paragraph, TableBlock, table
from fimlreport.display.effects import estimates_table, scale_remark
from fimlreport.display.wording import TrendWording
from fimlreport.methods.comparison import focus_rows
from fimlreport.models.trend.model import Trajectories, as_trend
from fimlreport.record.outcomes import ranked_estimates

MOST_DRAWN = 12  # effects in the forest plot


def comparison(analysis: Analysis) -> Iterator[Block]:
    """Yield the headline by each method, and then every estimate."""
    from fimlreport.display.figures.forest import forest

    panel = analysis.panel
    wording = TrendWording(panel)
    meanings = {
        analysis.fiml.method: "The mixed model uses every value, and weighs participants by what their visits show.",
        "complete_case": f"The same model is fitted to the completers alone, who were followed {wording.followed}.",
        "available_case": (
            "Own slopes are a line through each participant's values, for those with two times or more; each counts"
            " alike, so short follow-up makes them noisy."
        ),
    }
    said = [text for method, text in meanings.items() if method in analysis.results]
    yield Paragraph(" ".join([*said, "A difference between two of them is not proof that either is biased."]))
    rows = focus_rows(panel, analysis.estimates)
    if ranked := ranked_estimates(analysis):
        outcome = ranked[0].outcome
        drawn = rows[rows["outcome"] == outcome].dropna(subset="estimate")
        drawn = drawn[drawn["term"].isin(drawn["term"].unique()[:MOST_DRAWN])]
        points = drawn.assign(group="", label=[words.term_text(panel, term) for term in drawn["term"]])
        label = words.place_text(panel, words.outcome_text(panel, outcome), ranked[0].time)
        label = f"Effect on {label}" if panel.focus else words.capitalised(label)
        canvas = forest(points, list(dict.fromkeys(drawn["method"])), label, name=wording.method_name)
        caption = f"A point is an estimate and its line the {words.level_text(panel)} interval."
        yield Figure(canvas, wording.subject, caption, "Forest plot of the estimates by each method.", drawn)
    yield estimates_table(panel, rows, wording.caption, True, wording.method_name)
    yield Folded("Every estimate of the mixed model", [_every_estimate(analysis)])


def _every_estimate(analysis: Analysis) -> TableBlock:
    model = as_trend(analysis.fiml)
    how = analysis.panel.spec.likelihood.upper()
    fitted = f"{how} log-likelihood {words.fixed(model.facts['loglik'])}"
    if "m" in model.facts:
        fitted = f"{how}, pooled over {model.facts['m']:,} draws of the values beyond a limit"
    caption = (
        f"Mixed model with {words.structure_text(model.attempt.structure)}; {fitted}.{scale_remark(analysis.panel)}"
    )
    return estimates_table(analysis.panel, analysis.estimates_of(model.method), caption)


def mixed_fit(analysis: Analysis) -> Iterator[Block]:
    """Yield the mixed model's estimates and notes."""
    yield _every_estimate(analysis)
    yield Notes([*analysis.data_notes, *analysis.fiml.notes])


def checks(analysis: Analysis) -> Iterator[Block]:
    """Yield whether the mean is straight, and how much participants differ."""
    model = as_trend(analysis.fiml)
    found = analysis.trend_checks
    yield Notes([*model.notes, *found.notes])
    if len(found.bends):
        cells = {
            "Outcome": lambda row: row.outcome,
            "p, for a bend": lambda row: words.p_value(row.p_value),
            "Moves the headline by (SEs)": lambda row: words.fixed(row.moved),
        }
        caption = "Is the mean a line? The same model with a spline is tested against it, and compared over the period."
        yield table(caption, found.bends, cells)
    if model.converged and not analysis.panel.withheld:
        yield _variances(model)
        if block := analysis.panel.spec.block:
            yield Paragraph(
                f"The levels of {block} have intercepts with an SD of {words.number(model.block_variance**0.5)}."
            )


def _variances(model: Trajectories) -> TableBlock:
    panel = model.panel
    rows = []
    for group, matrix in model.covariance_by_group.groupby(level=0, sort=False):
        own = matrix.droplevel(0)
        for outcome in panel.outcomes:
            names = [f"{outcome}: {part}" for part in ("level", "slope", "error")]
            block = own.reindex(index=names, columns=names).to_numpy()
            sds = np.sqrt(block.diagonal().clip(min=0))
            with np.errstate(all="ignore"):
                rows.append((group, outcome, *sds, np.clip(block[0, 1] / (sds[0] * sds[1]), -1, 1)))
    data = pd.DataFrame(rows, columns=["group", "outcome", "level_sd", "slope_sd", "error_sd", "correlation"])
    cells: dict[str, Any] = {
        "Outcome": lambda row: f"{row.outcome}, {row.group}" if row.group else row.outcome,
        f"SD of levels at {words.time_text(panel, 0)}": lambda row: words.number(row.level_sd),
        "SD of slopes": lambda row: words.number(row.slope_sd),
        "Their correlation": lambda row: words.fixed(row.correlation),
        "SD of errors": lambda row: words.number(row.error_sd),
    }
    return table("How similar participants differ, and how far values lie from a participant's own line.", data, cells)
