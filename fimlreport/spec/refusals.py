"""Keys into a group of options, or a refusal in plain words."""

import reprlib
from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from fimlreport.errors import InputError, nearest
from fimlreport.notes import listed
from fimlreport.spec.options import Options

T = TypeVar("T", bound=Options)
SHORT = reprlib.Repr()  # cuts a long list between its items, never within a number
SHORT.maxstring = SHORT.maxother = 80


def validated(kind: type[T], keys: Mapping[str, Any], place: str = "") -> T:
    """A key that is None takes its default. `place` names the keys' file in a refusal."""
    try:
        return kind.model_validate({key: value for key, value in keys.items() if value is not None})
    except ValidationError as error:
        raise InputError(f"{place}: " * bool(place) + _explain(kind, error.errors())) from None


def _explain(kind: type[Options], errors: list[ErrorDetails]) -> str:
    """The first fault in plain words. A misspelt key comes before the missing key that it was meant to be."""
    first = min(errors, key=lambda error: error["type"] != "extra_forbidden")
    if not first["loc"]:
        return first["msg"].removeprefix("Value error, ")
    key = str(first["loc"][0])
    path = ": ".join(step for step in first["loc"] if isinstance(step, str) and "[" not in step)
    if first["type"] == "extra_forbidden":
        return f"Unknown key '{path}'.{nearest(str(first['loc'][-1]), _keys_at(kind, first['loc'][:-1]))}"
    described = kind.model_fields[key].description
    if first["type"] in ("missing", "too_short"):
        return f"The key '{path}' is needed. {described}"
    if first["type"] == "too_long":
        count = first["ctx"]["actual_length"] or len(first["input"])
        most = first["ctx"]["max_length"]
        return f"'{path}' has {count:,} values, and the limit is {most:,}. Give fewer."
    if first["type"] == "literal_error":
        choices = first["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        said = str(first["input"])
        return f"'{path}' cannot be '{said}'; it takes {listed(choices, 20, 'or')}.{nearest(said, choices)}"
    reason = first["msg"].removeprefix("Value error, ").replace("tuple", "list").replace("dictionary", "mapping")
    return f"'{path}' cannot be {SHORT.repr(first['input'])}: {reason[0].lower()}{reason[1:].rstrip('.')}. {described}"


def _keys_at(kind: type[Options], location: tuple[int | str, ...]) -> list[str]:
    """The keys of `kind`, or of the group of options under `location`."""
    if not location:
        return list(kind.model_fields)
    annotation = kind.model_fields[str(location[0])].annotation
    return [key for each in (annotation, *get_args(annotation)) for key in getattr(each, "model_fields", ())]
