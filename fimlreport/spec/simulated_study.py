"""The description of a study to simulate: two arms, their outcomes, and how values go missing."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fimlreport.spec.options import Names, Options, Text, many

Numbers = Annotated[tuple[Annotated[float, Field(gt=-1e100, lt=1e100)], ...], BeforeValidator(many)]
Correlation = Annotated[float, Field(gt=-1, lt=1)]
ARMS = ("control", "treated")
BY_CHANCE = ("completely_at_random", "at_random", "not_at_random")
USED_BY = {
    "given": ("at_random",),
    "strength": ("at_random", "not_at_random", "dropout"),
    "together": BY_CHANCE,
    "outcomes": (*BY_CHANCE, "below_limit", "subset"),
}


class Loss(Options):
    kind: Literal["completely_at_random", "at_random", "dropout", "not_at_random", "below_limit", "subset"]
    share: float = Field(gt=0, lt=1, description="Of the values that are lost; for dropout, by the last visit.")
    outcomes: Names = Field((), description="Those that lose values; by default all but the first, or the only one.")
    given: Text | None = Field(None, description="For at_random: arm, age or an outcome; by default the first.")
    strength: float = Field(1, ge=-20, le=20, description="The rise in the log odds for each SD of what drives them.")
    together: bool = Field(False, description="The outcomes go missing as one layer.")

    @model_validator(mode="after")
    def _all_used(self) -> Self:
        for key, kinds in USED_BY.items():
            if self.kind not in kinds and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"'{key}' has no effect on the kind {self.kind}, so leave it out")
        return self


class SimulatedStudy(Options):
    participants: int = Field(200, ge=4, le=1_000_000, description="In both arms together.")
    outcomes: Names = Field(("y",), min_length=1, description="The outcomes' names.")
    visits: int = Field(1, ge=1, le=100, description="How many times each outcome is measured.")
    effect: Numbers = Field((0.5,), description="Treated less control: one number, or one for each outcome and visit.")
    mean: Numbers = Field((0.0,), description="In the control arm, likewise.")
    sd: Numbers = Field((1.0,), description="The residual SD, likewise.")
    correlation: Correlation | tuple[tuple[float, ...], ...] = Field(
        0.5, description="Between any two values of one participant, or the whole matrix."
    )
    decay: float = Field(1, gt=0, le=1, description="Multiplies the correlation for each further visit apart.")
    age_effect: float | None = Field(None, description="Adds the predictor age, in SDs, with this slope.")
    errors: Literal["normal", "skewed", "heavy_tailed"] = Field("normal", description="The errors' distribution.")
    sd_ratio: float = Field(1, gt=1e-3, lt=1e3, description="The treated arm's SD over the control arm's.")
    missing: tuple[Loss, ...] = Field((), description="Mechanisms, of which each loses some values.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        slots = len(self.outcomes) * self.visits
        for key in ("effect", "mean", "sd"):
            if len(getattr(self, key)) not in (1, slots):
                raise ValueError(f"'{key}' needs one number, or one for each of the {slots} outcomes and visits.")
        if min(self.sd) <= 0:
            raise ValueError("'sd' must be above zero.")
        if len({*self.outcomes, "id", "arm", "age", "visit"}) < len(self.outcomes) + 4:
            raise ValueError("'outcomes' must differ from each other, and from id, arm, age and visit.")
        drivers = {*self.outcomes, "arm"}
        if self.age_effect is not None:
            drivers.add("age")
        for loss in self.missing:
            if unknown := {*loss.outcomes} - {*self.outcomes} or {loss.given or "arm"} - drivers:
                raise ValueError(f"'missing' names '{min(unknown)}', which the simulated study does not have.")
            if loss.kind == "dropout" and self.visits < 2:
                raise ValueError("Dropout needs two or more 'visits'.")
        return self
