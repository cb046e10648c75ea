"""The groups of keys under `simulation` and `measure_next`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from fimlreport.spec.options import Options, Text, many

MOST_REPLICATES = 100_000
Simulated = Literal["complete_case", "available_case", "fiml", "fiml_auxiliary", "mi", "ipw", "censored"]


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
