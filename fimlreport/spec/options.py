"""The kinds of value that a study's keys take, and refusals of others in plain words.

YAML arrives here as text, so `NO` and `010` stay as typed.
"""

import reprlib
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from fimlreport.errors import InputError, nearest
from fimlreport.notes import listed


class Options(BaseModel):
    """A frozen group of keys, which refuses any other."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def as_text(value: Any) -> str:
    """Spell a name or a level as a table would, so that 2.0 is '2'."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return str(value).strip()


def _one_text(value: Any) -> Any:
    return value if isinstance(value, list | tuple | dict | set | None) else as_text(value)


def many(value: Any) -> Any:
    """Turn one value into a list of one, and an array or a pandas index into a list."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return [value] if isinstance(value, str | int | float) else value


Text = Annotated[str, BeforeValidator(_one_text)]
Names = Annotated[tuple[Text, ...], BeforeValidator(many)]


T = TypeVar("T", bound=Options)
SHORT = reprlib.Repr()  # cuts a long list between its items, never within a number
SHORT.maxstring = SHORT.maxother = 80


def validated(kind: type[T], keys: Mapping[str, Any], place: str = "") -> T:
    """Return `keys` as options of this kind, or refuse them in plain words.

    A key that is None takes its default. `place` names the keys' file in a refusal.
    """
    try:
        return kind.model_validate({key: value for key, value in keys.items() if value is not None})
    except ValidationError as error:
        message = _explain(kind, error.errors())
        raise InputError(f"{place}: {message}" if place else message) from None


def _explain(kind: type[Options], errors: list[ErrorDetails]) -> str:
    """Put the first fault in plain words. A misspelt key comes before the missing key that it was meant to be."""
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
    """Return the keys of `kind`, or of the group of options under `location`."""
    if not location:
        return list(kind.model_fields)
    annotation = kind.model_fields[str(location[0])].annotation
    return [key for each in (annotation, *get_args(annotation)) for key in getattr(each, "model_fields", ())]
