"""The study file's JSON Schema, for editors. `python -m fimlreport.spec.schema > docs/study.schema.json` renews it."""

import json
from typing import Any

from fimlreport.spec import Spec

SCALAR = {"type": ["string", "number", "boolean"]}


def study_schema() -> dict[str, Any]:
    schema: dict[str, Any] = _as_typed(Spec.model_json_schema())
    schema["$defs"]["Source"] = {"anyOf": [{"type": "string"}, schema["$defs"]["Source"]]}
    schema["$defs"]["Limit"] = {"anyOf": [{"type": "number"}, {"const": "file"}, schema["$defs"]["Limit"]]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema | {"title": "fimlreport study file"}


def _as_typed(node: Any) -> Any:
    """Loosen a schema to what the reader takes: any scalar for a name, and one item for a list of one."""
    if isinstance(node, list):
        return list(map(_as_typed, node))
    if not isinstance(node, dict):
        return node
    node = {key: _as_typed(value) for key, value in node.items() if key != "title" or not isinstance(value, str)}
    if node.get("type") == "string" and "enum" not in node and "const" not in node:
        return node | SCALAR
    if node.get("type") == "array" and "items" in node:
        about = {key: node.pop(key) for key in ("description", "default") if key in node}
        return about | {"anyOf": [node, node["items"]]}
    return node


if __name__ == "__main__":
    print(json.dumps(study_schema(), indent=2))
