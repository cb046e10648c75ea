"""A scenario is the keys in which it differs from its study. It shares the study's files."""

from collections.abc import Mapping
from typing import Any

from fimlreport.errors import InputError
from fimlreport.spec import overridden

SHARED = ("title", "data", "layers", "feature_map", "screen", "scenarios", "include_participants")
DEFAULT = (None, "", "null", "~")  # a study file's values arrive as text


def scenario_keys(study: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """All the keys of the scenario that makes these `changes` to the keys of `study`."""
    if shared := next((key for key in changes if key in SHARED), None):
        raise InputError(f"A scenario cannot change '{shared}', which it shares with its study.")
    given = {key: value for key, value in changes.items() if value not in DEFAULT}
    kept = {key: value for key, value in study.items() if key != "scenarios" and (key in given or key not in changes)}
    return overridden(kept, given)


def changes_to(scenario: Mapping[str, Any], study: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `scenario_keys`. None restores a key's default."""
    keys = [key for key in {**scenario, **study} if key not in SHARED]
    return {key: scenario.get(key) for key in keys if scenario.get(key) != study.get(key)}
