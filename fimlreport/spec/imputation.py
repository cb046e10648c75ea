"""The groups of keys under `imputation` and `association`."""

from typing import Literal

from pydantic import Field

from fimlreport.spec.options import Options, Text

Family = Literal["gaussian", "binomial", "cox"]


class Imputation(Options):
    m: int | None = Field(None, ge=2, le=100_000, description="Imputations; by default, set by Monte Carlo error.")
    model: Literal["normal", "chained"] | None = Field(None, description="By default, chained only where needed.")


class Association(Options):
    formula: Text = Field(description="As response ~ protein + age, or Surv(days, died) ~ protein.")
    family: Family | None = Field(None, description="By default, what the response's values call for.")
    landmark: float | None = Field(
        None, ge=0, description="A Cox model is of those at risk at this time; by default, that of its assays' visit."
    )
