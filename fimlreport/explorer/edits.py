"""What follows from a change at a control: the keys that it leaves without meaning go with it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fimlreport.data.trend import keys as trend_keys
from fimlreport.explorer.labels import quoted_label
from fimlreport.explorer.state import State
from fimlreport.notes import listed
from fimlreport.screening import keys as screen_keys
from fimlreport.spec import Keys, overridden
from fimlreport.spec.keys import NEED_TIME, SHARED

ONLY_IN_SCREENS = ("moderate", "normalise", "feature_map")
UNDO = "Undo goes back."


def is_taken(key: str, keys: Keys) -> bool:
    """Say whether a study of this kind has any use for a key."""
    if keys.get("screen") and key not in screen_keys.TAKEN:
        return False
    if keys.get("trend") and key not in trend_keys.TAKEN:
        return False
    if key in ONLY_IN_SCREENS:
        return bool(keys.get("screen"))
    return bool(keys.get("time")) or key not in NEED_TIME


def changed(state: State, changes: Keys) -> State:
    """Set these keys and no others, except that a delta does not outlast its outcome's scale."""
    before = state.draft.keys
    state = state.with_keys(overridden(before, changes))
    has_delta = state.draft.keys.get("sensitivity", {}).get("at")
    if has_delta and _at(before) == _at(state.draft.keys) and _scale(before) != _scale(state.draft.keys):
        return without_delta(state, "the outcome's scale has changed")
    return state


def _at(keys: Keys) -> Any:
    return keys.get("sensitivity", {}).get("at")


def _scale(keys: Keys) -> list[Any]:
    """Return what decides a delta's units."""
    others = {*keys.get("predictors", ()), *keys.get("auxiliary", ())}
    transforms = {name: how for name, how in keys.get("transform", {}).items() if name not in others}
    options = keys.get("sensitivity", {})
    return [transforms, keys.get("trend") and keys.get("time"), options.get("growth"), options.get("by")]


def without_delta(state: State, reason: str) -> State:
    remark = f"Delta is back at zero, since {reason}." if _at(state.draft.keys) else state.remark
    return replace(state.with_delta(None, None), remark=remark)


def edited(state: State, changes: Keys) -> State:
    """Make a change as a control does, and say which other choices went with it."""
    before = state.draft.keys
    keys = _consistent(before, {key: value for key, value in overridden(before, changes).items() if value is not None})
    gone = [key for key in before if key not in keys and key not in changes]
    state = changed(state, dict.fromkeys(before) | keys)
    if not gone:
        return state
    labels = listed(quoted_label((key,)) for key in gone)
    return replace(state, remark=f"This also cleared {labels}, which no longer applied. {UNDO}")


def _consistent(before: Keys, keys: Keys) -> Keys:
    def is_new(key: str) -> bool:
        return bool(keys.get(key) != before.get(key))

    if layers := before.get("layers", {}).keys() - keys.get("layers", {}).keys():
        keys = without_names(keys, lambda name: any(is_of_layer(name, layer) for layer in layers))
    gone = set()
    if is_new("time") and not keys.get("visit_columns"):
        gone |= {"visits", "windows", "baseline"}
        lists: Keys = {key: keys[key] for key in ("outcomes", "predictors", "auxiliary") if key in keys}
        keys = _without(keys, set(lists)) | without_names(lists, lambda name: name == keys.get("time"))
    if is_new("windows"):
        gone |= {"visits", "trend"} if keys.get("windows") else set()
        gone |= set() if keys.get("baseline") in keys.get("windows", ()) else {"baseline"}
    if bool(keys.get("trend")) != bool(before.get("trend")):
        gone.add("covariance")
    if is_new("predictors") and keys.get("focus") not in keys.get("predictors", ()) and not keys.get("formula"):
        gone.add("focus")
    keys = _without(keys, gone)
    if any(map(is_new, ("screen", "trend", "time"))):
        keys = {key: value for key, value in keys.items() if is_taken(key, keys)}
    return keys


def _without(keys: Keys, gone: set[str]) -> Keys:
    return {key: value for key, value in keys.items() if key not in gone}


def is_of_layer(name: str, layer: str) -> bool:
    return name == layer or name.startswith(f"{layer}.")


def without_names(keys: Keys, is_gone: Callable[[str], bool]) -> Keys:
    """Return the keys without any mention of some columns or layers. A key that is left empty goes too."""

    def kept(value: Any) -> Any:
        if isinstance(value, dict) and value:
            entries = {name: kept(each) for name, each in value.items() if not is_gone(name)}
            return {name: each for name, each in entries.items() if each is not None} or None
        if isinstance(value, list) and value:
            return [each for each in value if kept(each) is not None] or None
        return None if isinstance(value, str) and is_gone(value) else value

    left = {key: value if key in SHARED else kept(value) for key, value in keys.items()}
    return {key: value for key, value in left.items() if value is not None}
