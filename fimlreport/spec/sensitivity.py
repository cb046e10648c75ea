"""The group of keys under `sensitivity`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from fimlreport.spec.options import Names, Options, Text, many

Grid = Annotated[tuple[Annotated[float, Field(gt=-1e100, lt=1e100)], ...], BeforeValidator(many)]
MOST_DELTAS = 1001
MOST_LOG_ODDS = 201


class Sensitivity(Options):
    delta: Grid = Field((), max_length=MOST_DELTAS, description="Added to the missing values, in outcome units.")
    log_odds: Grid = Field(
        (), max_length=MOST_LOG_ODDS, description="For selection: their rise for each unit of a value."
    )
    at: float | None = Field(None, gt=-1e100, lt=1e100, description="The delta to quote; the slider starts there.")
    where: dict[Text, Names] = Field({}, description="Whom delta and reference apply to: {arm: drug}.")
    by: Text | None = Field(None, description="A number that scales delta, or a category whose levels take turns.")
    outcomes: Names = Field((), description="Shift only these outcomes.")
    kind: Literal["all", "dropout", "gap"] = Field("all", description="Which missing values are shifted.")
    growth: Literal["constant", "per_visit"] = Field(
        "constant", description="per_visit adds delta once more at each visit after dropout."
    )
    reference: Text | None = Field(None, description="The level of focus that reference-based methods copy.")
    reference_variance: Literal["rubin", "jackknife"] = Field(
        "rubin", description="Imputations with Rubin's rules, or conditional means with the jackknife."
    )

    @property
    def columns(self) -> tuple[str, ...]:
        return (*filter(None, [self.by]), *self.where)

    @property
    def names_shift(self) -> bool:
        """Whether the study says whose values to shift, or by how much. Otherwise `focus` decides."""
        return bool(self.delta or self.where or self.by)
