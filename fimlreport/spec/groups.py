"""The groups of keys that stand under one key of a study, such as `imputation` or `sensitivity`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fimlreport.spec.methods import Simulated
from fimlreport.spec.options import Names, Options, Text, many

Family = Literal["gaussian", "binomial", "cox"]


class Imputation(Options):
    m: int | None = Field(None, ge=2, le=100_000, description="Imputations; by default, set by Monte Carlo error.")
    model: Literal["normal", "chained"] | None = Field(None, description="By default, chained only where needed.")


class Trend(Options):
    spline: int = Field(1, ge=1, le=10, description="The df of a natural cubic spline; 1 is a line.")
    over: Annotated[tuple[float, ...], BeforeValidator(many)] = Field(
        (), description="The period's first and last time; by default it ends at the time that a quarter reach."
    )

    @model_validator(mode="after")
    def _is_period(self) -> Self:
        if self.over and not (len(self.over) == 2 and self.over[0] < self.over[1]):
            raise ValueError("'over' takes two times, the earlier first, as [0, 5]")
        return self


class Association(Options):
    formula: Text = Field(description="As response ~ protein + age, or Surv(days, died) ~ protein.")
    family: Family | None = Field(None, description="By default, what the response's values call for.")
    landmark: float | None = Field(
        None, ge=0, description="A Cox model is of those at risk at this time; by default, that of its assays' visit."
    )


Grid = Annotated[tuple[Annotated[float, Field(gt=-1e100, lt=1e100)], ...], BeforeValidator(many)]
MOST_DELTAS = 1001
MOST_LOG_ODDS = 201


class CurveName(Options):
    outcome: Text | None = Field(None, description="As in sensitivity.csv.")
    time: Text | None = Field(None, description="As in sensitivity.csv.")
    term: Text | None = Field(None, description="As in sensitivity.csv.")
    shifted: Text | None = Field(None, description="Whose missing values get the delta, as in sensitivity.csv.")


class Sensitivity(Options):
    delta: Grid = Field((), max_length=MOST_DELTAS, description="Added to the missing values, in outcome units.")
    log_odds: Grid = Field(
        (), max_length=MOST_LOG_ODDS, description="For selection: their rise for each unit of a value."
    )
    at: float | None = Field(None, gt=-1e100, lt=1e100, description="The delta to quote; the slider starts there.")
    curve: CurveName | None = Field(None, description="The one curve to which 'at' belongs: {shifted: 'arm[drug]'}.")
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
        sources = [self.value is not None, bool(self.column), bool(self.by), self.file].count(True)
        if sources > 1 or not (sources or self.flag):
            raise ValueError("give a number, or one of 'column', 'by' and 'file', or 'flag'")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.flag, self.column, self.by)))


def _short_form(value: Any) -> Any:
    """Read a bare number, or the word file, as the keys of a `Limit`."""
    if isinstance(value, dict | Limit):
        return value
    return {"file": True} if value == "file" else {"value": value}


Limits = dict[Text, Annotated[Limit, BeforeValidator(_short_form)]]


MOST_REPLICATES = 100_000


class Simulation(Options):
    replicates: int | None = Field(
        None, ge=0, le=MOST_REPLICATES, description="Studies to simulate on this one's patterns; 0 for none."
    )
    methods: Annotated[tuple[Simulated, ...], BeforeValidator(many)] = Field(
        (), description="Those to try on them; by default the study's own."
    )
    departure: float = Field(0.5, ge=0, le=10, description="From missing at random, in residual SDs.")
    bootstrap: int | None = Field(
        None, ge=0, le=MOST_REPLICATES, description="Resamples; by default only where residuals are far from normal."
    )


class MeasureNext(Options):
    outcome: Text | None = Field(None, description="Whose effect to sharpen; by default the one that lost most.")
    term: Text | None = Field(None, description="Which effect, if focus has several.")
    costs: dict[Text, Annotated[float, Field(gt=1e-12, lt=1e12)]] = Field(
        {}, description="Of one assay, by layer or outcome: {rna: 40, protein: 250}."
    )
