"""The numeric output files."""

import json
import math
from dataclasses import asdict
from typing import Any

from fimlreport.analysis.provenance import provenance
from fimlreport.analysis.session import Analysis
from fimlreport.display.spreadsheet import to_csv
from fimlreport.report.folder import ASSAY_LIST
from fimlreport.results.proof import NextAssays


def table_files(analysis: Analysis) -> dict[str, bytes]:
    record = json.dumps(plain_values(results_record(analysis)), indent=2, ensure_ascii=False, allow_nan=False)
    files = {"estimates.csv": to_csv(analysis.table), "results.json": f"{record}\n".encode()}
    if len(analysis.sensitivity_table):
        files["sensitivity.csv"] = to_csv(analysis.sensitivity_table)
    if analysis.panel.spec.include_participants:
        ranked = analysis.attempt("The ranking of missing assays", lambda: analysis.proof.next_assays)
        files |= {ASSAY_LIST: to_csv(analysis.proof.assay_list())} if isinstance(ranked, NextAssays) else {}
    return files


def results_record(analysis: Analysis) -> dict[str, Any]:
    panel, missingness = analysis.panel, analysis.attempt("The missingness diagnostics", lambda: analysis.missingness)
    little = missingness and missingness.associations.little_test
    record: dict[str, Any] = {
        "primary": analysis.primary,
        "participants": {
            "total": panel.participants_read,
            "analysed": panel.analysed.sum(),
            "complete": panel.complete.sum(),
        },
        "rows": {"read": panel.rows_read, "set_aside": [asdict(part) for part in panel.set_aside]},
    }
    if missingness and missingness.attendance:
        record["patterns"] = missingness.attendance.classes.iloc[:, 0].to_dict()
    tests = (
        analysis.attempt("The joint tests", lambda: analysis.fiml.tests)
        if analysis.fiml.method in analysis.results
        else None
    )
    return record | {
        "fits": {method: result.facts for method, result in analysis.results.items() if result.facts},
        "joint_tests": [] if tests is None else tests.to_dict("records"),
        "little_test": asdict(little) if little else None,
        "tipping_points": analysis.tipping_points.dropna(subset="delta").to_dict("records"),
        "notes": [asdict(note) for note in analysis.notes],
        "provenance": provenance(panel),
    }


def plain_values(value: Any) -> Any:
    """Python's own types, with null for what JSON cannot hold."""
    if isinstance(value, dict):
        return {key: plain_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_values(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
