"""The group of keys under `weighting`."""

from typing import Self

from pydantic import Field, model_validator

from fimlreport.spec.options import Names, Options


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
