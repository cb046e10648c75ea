"""The `paths`: slopes, direct and indirect effects, what a causal reading assumes, and their delta curves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.disclosure.relations import ShownRelations
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Figure, Heading, Paragraph, folded_if_long, table
from fimlreport.display.sections.relations import tables
from fimlreport.display.sections.relations.sentences import path_answer, time_text
from fimlreport.display.sections.sensitivity import shift_text
from fimlreport.methods.sensitivity.analyses import stacked
from fimlreport.notes import listed
from fimlreport.record.findings import Estimate, rows_at
from fimlreport.record.relations import PathFinding, path_findings
from fimlreport.relations.path_curves import PathCurve
from fimlreport.relations.study import Relations
from fimlreport.results.sensitivity import FURTHEST_SDS, SHOWN_SDS

MOST_FIGURES = 3  # paths that are drawn


def paths(analysis: Analysis) -> Iterator[Block]:
    """Yield each path's findings, a table by method, the assumptions and the tipping points."""
    panel = analysis.panel
    relations = analysis.relations
    if not (relations.paths and relations.methods):
        return
    shown = ShownRelations.of(analysis)
    findings = list(path_findings(shown))
    rows = stacked([shown.path_estimates(method) for method in tables.compared_methods(relations)])
    yield Paragraph(" ".join(path_answer(panel, finding) for finding in findings))
    yield from tables.model_remarks(relations)
    for finding in findings[:MOST_FIGURES]:
        yield from _forest(relations, finding, rows)
    caption = (
        f"With {words.level_text(panel)} intervals. A slope is the difference in the outcome for one unit of a"
        " mediator, with the predictors and any other mediators held fixed."
    )
    if panel.focus:
        caption += (
            " The direct effect holds the mediators fixed, and the indirect one is the rest of the effect. Its interval"
            " is that of a product, so need not be symmetric."
        )
    names: Cells = {"Path": lambda row: f"{row.outcome}{time_text(panel, row.time)}: {_term_text(relations, row)}"}
    numbers: Cells = {
        f"p by {words.method_name(relations.lead, True)}": lambda row: words.p_value(row.p_value),
        "Have all": lambda row: words.count(row.n_observed),
    }
    caption += tables.withheld_remark(rows, "relations.csv")
    yield folded_if_long("Every path", tables.by_method(rows, relations.lead, caption, names, numbers))
    yield Paragraph(_assumptions(relations), "What a causal reading assumes.")
    yield from _sensitivity(shown, findings)


def _term_text(relations: Relations, row: Any) -> str:
    """Name a row of a path: 'slope on rna', 'direct' or, among several effects, 'direct, drug vs placebo'."""
    panel = relations.panel
    term = relations.terms[row.term]
    if term.kind == "slope":
        return f"slope on {term.name}"
    if len(panel.effects_and_contrasts) == 1:
        return term.kind
    effect = next(
        each for each in panel.effects_and_contrasts if (each.factors, each.name) == (term.factors, term.name)
    )
    return f"{term.kind}, {words.term_text(panel, effect.label)}"


def _forest(relations: Relations, finding: PathFinding, rows: pd.DataFrame) -> Iterator[Figure]:
    if finding.indirect is None:
        return
    panel = relations.panel
    path = finding.path
    time = finding.indirect.time
    effects = [term.label for term in path.terms if term.kind != "slope"]
    rows = rows[(rows["outcome"] == path.outcome) & (rows["time"] == time) & rows["term"].isin(effects)]
    points = rows.assign(group="", label=[_term_text(relations, row) for row in rows.itertuples()])
    title = f"The effect on {path.outcome}{time_text(panel, time)}, through {listed(path.mediators, 3)} and otherwise"
    yield from tables.forest_of(panel, points, title, f"Difference in {words.outcome_text(panel, path.outcome)}")


def _assumptions(relations: Relations) -> str:
    panel = relations.panel
    path = relations.paths[0]
    mediators = listed(path.mediators, 3)
    outcome = path.outcome
    if len(relations.paths) > 1:
        mediators = "the mediators"
        outcome = "the outcome"
    said = [
        f"These are regressions, and the data cannot tell which way they run. To read them as causes, {mediators} must"
        f" act on {outcome} and not the reverse; nothing that the model lacks may affect both; and {mediators} must be"
        " measured without error, which otherwise tends to weaken a slope."
    ]
    if panel.focus:
        name = panel.focus.name
        said.append(
            f"Even a randomised study secures none of that. Nor may anything that the model lacks affect both {name}"
            " and one of those outcomes, which only random assignment secures. Each slope must also be straight, and"
            f" the same whatever the {name}: where it differs, this is its average."
        )
    if binary := [name for each in relations.paths for name in (*each.mediators, each.outcome) if name in panel.events]:
        said.append(f"The regressions are linear although {listed(dict.fromkeys(binary), 3)} can only be 0 or 1.")
    return " ".join(said)


def _sensitivity(shown: ShownRelations, findings: list[PathFinding]) -> Iterator[Block]:
    """Yield the curves of the first path's indirect effect or slope, and a table of all tipping points."""
    relations = shown.relations
    if not (curves := shown.curves):
        return
    yield Heading("If the missing values are not as predicted")
    yield Paragraph(
        "Delta is added to the imputed values of one outcome at a time, and the path is fitted again to the same"
        " imputations. It is assumed, and cannot be learned from the data."
    )
    quoted = [finding.indirect or finding.slopes[0] for finding in findings if finding.slopes]
    for row in quoted[:1]:
        yield from _curves_figure(relations, curves, row)
    points = stacked([curve.tipping_points.assign(title=_title(curve)) for curve in curves])
    cells: Cells = {
        "Path": lambda row: f"{row.outcome}{time_text(shown.panel, row.time)}: {_term_text(relations, row)}",
        "Shifted": lambda row: row.title,
    }
    cells |= shift_text.point_cells(f"none within {FURTHEST_SDS} SD")
    caption = "Tipping points of the paths, in the shifted outcome's units and in its residual SDs."
    yield folded_if_long("Tipping points of the paths", table(caption, points, cells, 2), 8)


def _title(curve: PathCurve) -> str:
    """Name what is shifted, as in 'rna; arm: drug'."""
    return f"{curve.moved}; {shift_text.shift_title(curve.shift)}" if curve.shift.variables else curve.moved


def _curves_figure(relations: Relations, curves: list[PathCurve], row: Estimate) -> Iterator[Block]:
    """Yield one row's nearest tipping point in words, and its curves under the two shifts that reach one soonest."""
    from fimlreport.display.figures.sensitivity import Trace, delta_curves

    panel = relations.panel
    own: list[tuple[PathCurve, Any]] = [
        (curve, point) for curve in curves for point in rows_at(curve.tipping_points, row.label).itertuples()
    ]
    own.sort(key=lambda each: np.nan_to_num(abs(each[1].delta_in_sd), nan=np.inf))
    if not own:
        return
    is_slope = relations.terms[row.term].kind == "slope"
    name = f"{_term_text(relations, row)} of {row.outcome}" if is_slope else f"indirect effect on {row.outcome}"
    curve, point = own[0]
    change = "include" if row.excludes_zero else "exclude"
    if np.isnan(point.delta):
        yield Paragraph(f"No shift within {FURTHEST_SDS} residual SDs makes the interval of the {name} {change} zero.")
    else:
        amount = shift_text.amount(panel, curve.shift, point.delta, point.delta_in_sd)
        whose = shift_text.whose(panel, curve.shift, curve.moved)
        yield Paragraph(f"The interval of the {name} would {change} zero if {whose} were {amount} than predicted.")
    traces = []
    for curve, point in own[:2]:
        reach = np.fmax(SHOWN_SDS * curve.delta_per_sd, 1.2 * abs(point.delta))
        points = rows_at(curve.at(np.linspace(-reach, reach, 21)), row.label)
        traces.append(Trace(_title(curve), f"Delta{shift_text.per(panel, curve.shift)}", points, point.delta))
    caption = f"The estimate, with its {words.level_text(panel)} interval. A diamond marks a tipping point."
    alt = f"Line chart of the {name} against delta."
    data = pd.concat([trace.rows for trace in traces])
    axis = "Slope" if is_slope else "Indirect effect"
    yield Figure(delta_curves(traces, axis), f"The {name}, against delta", caption, alt, data)
