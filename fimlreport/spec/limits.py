"""The groups of keys under `detection_limit` and `upper_limit`."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from fimlreport.spec.options import Options, Text


class Limit(Options):
    value: float | None = Field(None, description="One limit for every row.")
    flag: Text | None = Field(None, description="Where this column is true, the row's value is its limit.")
    column: Text | None = Field(None, description="The column that holds each row's limit.")
    by: Text | None = Field(None, description="The column (plate, batch) whose levels have their own 'values'.")
    values: dict[Text, float] = Field({}, description="The limit at each level of 'by'.")
    file: bool = Field(False, description="Use the limits that the data file states, as Olink's does.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.by) != bool(self.values):
            raise ValueError("'by' and 'values' go together, as {by: plate, values: {A: 0.5, B: 0.8}}")
        sources = (self.value is not None) + bool(self.column) + bool(self.by) + self.file
        if sources > 1 or not (sources or self.flag):
            raise ValueError("give a number, or one of 'column', 'by' and 'file', or 'flag'")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.flag, self.column, self.by)))


def _short_form(value: Any) -> Any:
    return value if isinstance(value, dict | Limit) else {"file": True} if value == "file" else {"value": value}


Limits = dict[Text, Annotated[Limit, BeforeValidator(_short_form)]]
