"""The `focus` effect under each scenario."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import yaml

from fimlreport.analysis.lead import lead_notes
from fimlreport.analysis.scenarios import scenario_estimates
from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Folded, Notes, Paragraph, folded_if_long, table
from fimlreport.display.effects import about_means
from fimlreport.display.sections.reproducibility import shareable
from fimlreport.display.sections.sensitivity.shift_text import shift_title
from fimlreport.notes import Note, listed
from fimlreport.record.delta_curves import named_curve
from fimlreport.record.outcomes import headline_rows
from fimlreport.results.estimates import KEYS
from fimlreport.spec.keys import changes_to

MOST_IN_FOREST = 40


def side_by_side_scenarios(study: Analysis, scenarios: dict[str, Analysis]) -> Iterator[Block]:
    """Yield where the scenarios differ, and the `focus` effect under each."""
    if not scenarios:
        return
    yield Paragraph(
        "Each scenario is the same data under other assumptions. They were chosen by the analyst, and their agreement"
        " says nothing of assumptions that were not tried."
    )
    differences = pd.DataFrame({"scenario": list(scenarios), "assumptions": _differences(list(scenarios.values()))})
    cells = {"Scenario": lambda row: row.scenario, "Assumptions": lambda row: row.assumptions}
    yield table("Where the scenarios differ, in the study file's words.", differences, cells, 2)

    rows = pd.concat([_headline(name, analysis) for name, analysis in scenarios.items()], ignore_index=True)
    rows = rows.sort_values("effect", key=lambda names: pd.Series(pd.factorize(names)[0]), kind="stable")
    if rows["estimate"].notna().any():
        yield _forest(study.panel, rows)
    rows = rows.drop(columns="label")
    cells = {
        "Effect": lambda row: row.effect,
        "Scenario": lambda row: row.scenario,
        "Method": lambda row: row.how,
        "Estimate (CI)": words.estimate_text,
        "p": lambda row: words.p_value(row.p_value),
        "n": lambda row: words.count(row.n),
    }
    yield folded_if_long("Estimates", table("The effect under each scenario.", rows, cells, 3), 24)
    yield Notes(list(_warnings(scenarios)))
    cells |= {
        "Effect": lambda row: _effect(scenarios[row.scenario].panel, row),
        "Method": lambda row: words.method_name(row.method),
    }
    everything = table("Each scenario's effects by every method.", scenario_estimates(scenarios), cells, 3)
    yield Folded("Every method and visit", [everything])


def _differences(analyses: list[Analysis]) -> list[str]:
    """Return each analysis's values of the keys on which they do not all agree."""
    specs = [analysis.panel.spec for analysis in analyses]
    keys = dict.fromkeys(key for spec in specs for key in changes_to(spec.keys(), specs[0].keys()))
    texts = []
    for spec in specs:
        shown = spec.model_dump(mode="json") | yaml.safe_load(shareable(spec))
        texts.append("; ".join(f"{key}: {_inline(shown[key])}" for key in keys) or "As in the rest of the report")
    return texts


def _inline(value: Any) -> str:
    if isinstance(value, dict) and value:
        return "{" + ", ".join(f"{key}: {_inline(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list) and value:
        return _inline(value[0]) if len(value) == 1 else listed(map(_inline, value), 8)
    return "not set" if value in (None, [], {}) else str(value)


def _effect(panel: Panel, row: Any) -> str:
    """Name an effect with its scale, so that scenarios share a row only where they estimate the same thing."""
    place = words.place_text(panel, words.outcome_text(panel, row.outcome), row.time)
    return f"{place}, {words.term_text(panel, row.term)}"


def _headline(name: str, analysis: Analysis) -> pd.DataFrame:
    """Return the summary's effects by the primary method, by any whose keys are set, and at the quoted delta."""
    wanted = headline_rows(analysis)[KEYS]
    delta = options_of(analysis.panel).at
    spec = analysis.panel.spec
    asked = [method for method, options in (("mi", spec.imputation), (analysis.ipw.method, spec.weighting)) if options]
    asked += analysis.sensitivity.reference_methods
    methods = dict.fromkeys([analysis.primary, *(each for each in asked if each in analysis.results)])
    parts = [
        wanted.merge(analysis.result(method).estimates).assign(how=words.method_name(method), label=name)
        for method in methods
    ]
    named = named_curve(analysis) if delta and "delta" in analysis.results else None
    if options_of(analysis.panel).curve and not named:
        delta = None
    if delta and "delta" in analysis.results and len(curves := analysis.sensitivity.delta.focus_curves):
        moved = named.at(delta) if named else wanted.merge(curves.at(delta))
        whose = [shift_title(curves.shifts[each]) for each in moved["shifted"]]
        how = [f"Delta {'+' if delta > 0 else '−'}{abs(delta):g}: {each}" for each in whose]
        parts.append(moved.assign(how=how, label=[f"{name}: {each}" for each in whose]))
    rows = pd.concat(parts, ignore_index=True)
    effects = [_effect(analysis.panel, row) for row in rows.itertuples()]
    return rows.assign(scenario=name, effect=effects)[["scenario", "effect", *rows.columns]]


def _forest(panel: Panel, rows: pd.DataFrame) -> Figure:
    from fimlreport.display.figures.forest import forest

    effects = list(dict.fromkeys(rows.dropna(subset="estimate")["effect"]))
    drawn = effects[: max(1, MOST_IN_FOREST // rows["label"].nunique())]
    points = rows[rows["effect"].isin(drawn)].rename(columns={"effect": "group"})
    is_mean = about_means(panel)
    canvas = forest(points, list(dict.fromkeys(points["method"])), "Mean" if is_mean else "Effect", zero=not is_mean)
    caption = "A point is an estimate and its line the interval, in the outcome's own units."
    if len(drawn) < len(effects):
        caption += f" The first {len(drawn)} of {len(effects)} effects are drawn."
    alt = f"Forest plot of the estimates under {rows['scenario'].nunique()} scenarios."
    return Figure(canvas, "Scenarios side by side", caption, alt, rows.drop(columns="label"))


def _warnings(scenarios: dict[str, Analysis]) -> Iterator[Note]:
    """Yield the warnings that only some scenarios have, such as that a covariance was replaced."""
    having: dict[Note, list[str]] = {}
    for name, analysis in scenarios.items():
        for note in dict.fromkeys(
            lead_notes(analysis.primary, [*analysis.data_notes, *analysis.result(analysis.primary).notes])
        ):
            having.setdefault(note, []).append(name)
    for note, names in having.items():
        if note.level == "warning" and len(names) < len(scenarios):
            yield Note(note.code, note.level, f"{listed(names)}: {note.message}")
