"""The groups of keys under `detection_limit`, `upper_limit` and `weighting`."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from fimlreport.data.spec.options import Names, Options, Text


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


class Weighting(Options):
    predictors: Names | None = Field(None, description="Of being observed; columns or outcomes.")
    truncate: float | None = Field(None, ge=0.5, lt=1, description="Cap the weights at this quantile, as 0.99.")
    doubly_robust: bool = Field(False, description="Add a model for the outcome, so that either may be wrong.")
    outcome_predictors: Names | None = Field(None, description="Of the doubly robust form's outcome model.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.outcome_predictors is not None and not self.doubly_robust:
            raise ValueError("'outcome_predictors' needs 'doubly_robust: true'")
        if self.truncate and self.doubly_robust:
            raise ValueError("truncated weights would undo 'doubly_robust', so give one of the two")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return (*(self.predictors or ()), *(self.outcome_predictors or ()))
