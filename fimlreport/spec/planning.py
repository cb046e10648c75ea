"""What `fimlreport plan` is asked."""

from typing import Self

from pydantic import Field, model_validator

from fimlreport.spec.options import Options, Text

MOST_PARTICIPANTS = 1_000_000


class PlanOptions(Options):
    effect: float | None = Field(None, description="The difference between the two arms to detect, in outcome units.")
    sd: float | None = Field(None, gt=1e-100, lt=1e100, description="The outcome's residual SD; 1 by default.")
    correlation: float | None = Field(
        None, gt=-1, lt=1, description="Between visits, or between the cheap and the expensive layer."
    )
    visits: int | None = Field(None, ge=1, le=30, description="How many there are; the effect is that at the last.")
    decay: float | None = Field(None, gt=0, le=1, description="Multiplies the correlation for each further visit.")
    dropout: float | None = Field(None, ge=0, le=0.95, description="The share who leave before the last visit.")
    subset: float | None = Field(None, ge=0.01, le=1, description="The share who get the expensive layer.")
    cost_ratio: float | None = Field(
        None, gt=0, lt=1e9, description="The expensive assay's cost over that of a participant with the cheap one."
    )
    participants: int | None = Field(
        None, ge=4, le=MOST_PARTICIPANTS, description="In both arms together. Give it to get the power."
    )
    power: float | None = Field(None, ge=0.5, le=0.999, description="The power to reach; 0.8 by default.")
    alpha: float = Field(0.05, ge=1e-9, le=0.2, description="The two-sided test's level.")
    outcome: Text | None = Field(None, description="Which of a pilot study's outcomes to plan for.")
    replicates: int | None = Field(
        None, ge=0, le=100_000, description="Simulated studies that check the answer; up to 2,000 by default."
    )
    seed: int = Field(1, ge=0, description="Of the simulation.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for fault, message in (
            (self.participants and self.power, "Give 'participants' to get the power, or 'power' to get the size."),
            (self.subset and self.dropout is not None, "Give 'dropout' or 'subset', not both."),
            (self.subset and (self.visits or self.decay), "'subset' plans layers at one visit; leave out the visits."),
            (self.cost_ratio and not self.subset, "'cost_ratio' needs 'subset', the share with the expensive layer."),
            (self.effect == 0, "'effect' cannot be zero: no study can detect that."),
        ):
            if fault:
                raise ValueError(message)
        return self
