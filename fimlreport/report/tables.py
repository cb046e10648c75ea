"""A study's numeric output files, and what its results.json shares with a screen's."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel, SetAside
from fimlreport.disclosure.boundary import Source, scrubbed, shown
from fimlreport.disclosure.relations import ShownRelations, shown_subgroups
from fimlreport.display.spreadsheet import to_csv
from fimlreport.methods.sensitivity.analyses import stacked
from fimlreport.models.registry import unsupported
from fimlreport.report.folder import ASSAY_LIST
from fimlreport.results.provenance import provenance
from fimlreport.results.simulation import NextAssays


def table_files(analysis: Analysis) -> dict[str, bytes]:
    """Return a study's tables and its results.json, by file name."""
    estimates = analysis.table
    # These come before the record, whose notes tell of any that failed.
    further = {
        "sensitivity.csv": stacked(
            [analysis.sensitivity_table, *(each.estimates for each in analysis.relations.curves)]
        ),
        "relations.csv": analysis.relations.table.reindex(columns=estimates.columns),
        "subgroups.csv": analysis.subgroup_table.reindex(columns=estimates.columns),
    }
    files = {"estimates.csv": to_csv(estimates), "results.json": results_json(analysis, _record)}
    files |= {name: to_csv(table) for name, table in further.items() if len(table)}
    if analysis.panel.spec.include_participants:
        ranked = analysis.attempt("The ranking of missing assays", lambda: analysis.simulations.next_assays)
        if isinstance(ranked, NextAssays):
            files[ASSAY_LIST] = to_csv(analysis.simulations.assay_list())
    return files


def _record(analysis: Analysis) -> dict[str, Any]:
    panel = analysis.panel
    missingness = None
    if not unsupported(panel, "patterns"):
        missingness = analysis.attempt("The missingness diagnostics", lambda: analysis.missingness)
    little = missingness and missingness.associations.little_test
    record: dict[str, Any] = {"primary": analysis.primary, **accounts(panel)}
    record["participants"]["analysed"] = analysis.analysed.sum()
    if clinical := panel.clinical:
        record["association"] = {
            "outcome": clinical.label,
            "family": clinical.family,
            "event": clinical.event or None,
            "landmark": clinical.landmark or None,
            "left_out": clinical.left_out,
        }
    if missingness and missingness.attendance:
        record["patterns"] = missingness.attendance.classes.iloc[:, 0].to_dict()
    if series := panel.series:
        record["trend"] = {"spline": series.trend.spline, "over": series.period, "stopped": series.stopped.sum()}
    tests = None
    if analysis.fiml.method in analysis.results:
        tests = analysis.attempt("The joint tests", lambda: analysis.fiml.tests)
    if analysis.subgroups:
        record["subgroup_tests"] = [
            row for each in shown_subgroups(analysis).values() for row in each.tests.to_dict("records")
        ]
    of_paths = (each.tipping_points for each in ShownRelations.of(analysis).curves)
    tipping_points = stacked([analysis.tipping_points, *of_paths])
    return record | {
        "fits": {method: result.facts for method, result in analysis.results.items() if result.facts},
        "joint_tests": [] if tests is None else tests.to_dict("records"),
        "little_test": asdict(little) if little else None,
        "tipping_points": tipping_points.dropna(subset="delta").to_dict("records"),
        "notes": [asdict(note) for note in analysis.notes],
        "provenance": provenance(panel),
    }


def accounts(panel: Panel) -> dict[str, Any]:
    """Return the counts of participants, and of the rows that were read and set aside."""
    return {
        "participants": {
            "total": panel.participants_read,
            "analysed": panel.analysed.sum(),
            "complete": panel.complete.sum(),
        },
        "rows": {"read": panel.rows_read, "set_aside": [_recorded(part) for part in panel.set_aside]},
    }


def results_json(source: Source, record_of: Callable[[Source], dict[str, Any]]) -> bytes:
    """Return results.json, which is shared: its record is made from the shown analysis, and searched for ids."""
    record = scrubbed(source, record_of(shown(source)))
    return f"{json.dumps(_plain(record), indent=2, ensure_ascii=False, allow_nan=False)}\n".encode()


def _plain(value: Any) -> Any:
    """Convert to Python's own types, with null for what JSON cannot hold."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _recorded(part: SetAside) -> dict[str, object]:
    return {name: getattr(part, name) for name in ("reason", "rows", "participants", "values")}
