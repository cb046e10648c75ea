"""The kinds of value that a study's keys take. YAML arrives here as text, so `NO` and `010` stay as typed."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Options(BaseModel):
    """A frozen group of keys, which refuses any other."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def as_text(value: Any) -> str:
    """A name or level as a table would spell it: 2.0 is '2'."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return str(value).strip()


def _one_text(value: Any) -> Any:
    return value if isinstance(value, list | tuple | dict | set | None) else as_text(value)


def many(value: Any) -> Any:
    """One value stands for a list of one; arrays and pandas indexes become lists."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return [value] if isinstance(value, str | int | float) else value


Text = Annotated[str, BeforeValidator(_one_text)]
Names = Annotated[tuple[Text, ...], BeforeValidator(many)]
