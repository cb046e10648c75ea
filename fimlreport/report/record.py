"""What a study's results.json and a screen's have in common."""

import json
import math
from dataclasses import asdict
from typing import Any

from fimlreport.data.panel import Panel


def accounts(panel: Panel) -> dict[str, Any]:
    """Return the counts of participants, and of the rows that were read and set aside."""
    return {
        "participants": {
            "total": panel.participants_read,
            "analysed": panel.analysed.sum(),
            "complete": panel.complete.sum(),
        },
        "rows": {"read": panel.rows_read, "set_aside": [asdict(part) for part in panel.set_aside]},
    }


def to_json(record: dict[str, Any]) -> bytes:
    return f"{json.dumps(_plain(record), indent=2, ensure_ascii=False, allow_nan=False)}\n".encode()


def _plain(value: Any) -> Any:
    """Convert to Python's own types, with null for what JSON cannot hold."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
