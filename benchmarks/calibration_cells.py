"""The calibration study's cells. Each factor varies in turn; they are not crossed."""

from dataclasses import dataclass, field
from typing import Any

from fimlreport.spec.simulated_study import USED_BY

PLAIN = ("complete_case", "available_case", "fiml")
PEERS = (*PLAIN, "lavaan", "mmrm")


@dataclass(frozen=True)
class Cell:
    group: str
    name: str
    model: dict[str, Any]  # the keywords of `Simulator`
    methods: tuple[str, ...] = PEERS
    analysis: dict[str, Any] = field(default_factory=dict)  # study keys
    replicates: int = 4000
    truth: float | None = None  # where the missing values depart from those that were drawn

    def seed(self, run: int = 1) -> int:
        """Every cell has its own random numbers."""
        return int.from_bytes(f"{run} {self.group} {self.name}".encode())


def sized(n: int, effect: float | None) -> dict[str, Any]:
    """By default the effect has about 90% power with nothing missing."""
    return {"participants": n, "effect": 6.5 / n**0.5 if effect is None else effect, "correlation": 0.6}


def layers(n, share, count=2, kind="at_random", lost=0, effect=None, strength=1.5, given=None, **more):
    """All but the first outcome lose values, each on its own; or the last `lost` go missing as one layer."""
    names = [f"y{place + 1}" for place in range(count)]
    loss = {"kind": kind, "share": share, "given": given} | (
        {"strength": strength} if kind in USED_BY["strength"] else {}
    )
    loss |= {"outcomes": names[-lost:], "together": True} if lost else {}
    return sized(n, effect) | {"outcomes": names, "missing": [loss]} | more


def visits(n, share, count=4, kind="dropout", effect=None, **more):
    return sized(n, effect) | {"visits": count, "decay": 0.8, "missing": [{"kind": kind, "share": share}]} | more


SIZE, VISITS, WIDE, MECHANISM, NULL = "Layers", "Visits", "Many outcomes", "Mechanisms", "No effect"
SHAPE, BEYOND, SLOW = "Errors", "Not at random", "Other methods"
WIDEST = {"methods": ("complete_case", "fiml"), "replicates": 2000}
FEW = {"replicates": 2000}
CELLS = [
    Cell(SIZE, "10 people, 30% missing", layers(10, 0.3)),
    Cell(SIZE, "10 people, 60%", layers(10, 0.6), **FEW),
    Cell(SIZE, "20 people, 40%", layers(20, 0.4)),
    Cell(SIZE, "40 people, 10%", layers(40, 0.1)),
    Cell(SIZE, "40 people, 60%", layers(40, 0.6)),
    Cell(SIZE, "40 people, 4 outcomes, 40%", layers(40, 0.4, 4)),
    Cell(SIZE, "200 people, 60%", layers(200, 0.6)),
    Cell(SIZE, "200 people, 4 outcomes, 30%", layers(200, 0.3, 4)),
    Cell(SIZE, "2,000 people, 40%", layers(2000, 0.4)),
    Cell(VISITS, "12 people, 3 visits, 20% gaps", visits(12, 0.2, 3, "completely_at_random"), **FEW),
    Cell(VISITS, "20 people, 4 visits, 30% dropout", visits(20, 0.3)),
    Cell(VISITS, "30 people, 6 visits, 40% dropout", visits(30, 0.4, 6), **FEW),
    Cell(VISITS, "40 people, 4 visits, 50% dropout", visits(40, 0.5)),
    Cell(VISITS, "200 people, 4 visits, 60% dropout", visits(200, 0.6)),
    Cell(VISITS, "2,000 people, 4 visits, 10% dropout", visits(2000, 0.1), **FEW),
    Cell(MECHANISM, "Completely at random", layers(100, 0.4, kind="completely_at_random")),
    Cell(MECHANISM, "At random given a predictor", layers(100, 0.4, given="age", age_effect=0.5)),
    Cell(MECHANISM, "At random given a layer", layers(100, 0.4)),
    Cell(MECHANISM, "At random given the last visit", visits(100, 0.4)),
    Cell(MECHANISM, "A planned subset", layers(100, 0.4, kind="subset")),
    Cell(MECHANISM, "Strongly by a layer that differs by arm", layers(100, 0.5, effect=[1.5, 0.65], strength=2.5)),
    Cell(NULL, "20 people, at random", layers(20, 0.4, effect=0)),
    Cell(NULL, "200 people, at random, the other layer differs", layers(200, 0.4, effect=[0.8, 0])),
    Cell(NULL, "40 people, dropout", visits(40, 0.4, effect=0)),
    Cell(NULL, "200 people, not at random, alike in both arms", layers(200, 0.4, kind="not_at_random", effect=0)),
    Cell(SHAPE, "Skewed, 40 people", layers(40, 0.4, errors="skewed")),
    Cell(SHAPE, "Skewed, 200 people", layers(200, 0.4, errors="skewed")),
    Cell(SHAPE, "Heavy tails, 40 people", layers(40, 0.4, errors="heavy_tailed")),
    Cell(SHAPE, "Heavy tails, 200 people", layers(200, 0.4, errors="heavy_tailed")),
    Cell(SHAPE, "Unequal SDs, lost alike", layers(200, 0.4, kind="completely_at_random", sd_ratio=2)),
    Cell(SHAPE, "Unequal SDs, the wider arm loses more", layers(200, 0.4, given="arm", sd_ratio=2)),
    Cell(BEYOND, "High values lost, 200 people", layers(200, 0.4, kind="not_at_random")),
    Cell(BEYOND, "High values lost, 2,000 people, effect 0.5", layers(2000, 0.4, kind="not_at_random", effect=0.5)),
    Cell(BEYOND, "Under a limit, 200 people", layers(200, 0.4, kind="below_limit")),
    Cell(WIDE, "60 people, 9 outcomes, 1 lost by 60%", layers(60, 0.6, 9, lost=1), **FEW),
    Cell(WIDE, "40 people, 20 outcomes, 10 lost by 25%", layers(40, 0.25, 20, lost=10), **WIDEST),
    Cell(WIDE, "100 people, 20 outcomes, 4 lost by 60%", layers(100, 0.6, 20, lost=4), **WIDEST | {"replicates": 400}),
]

# These methods run one study at a time, through `Study`.
FEWER = {"replicates": 500}
IMPUTING = {"imputation": {"m": 20}}
# The arms differ at the last visit only, so all three reference-based methods take a leaver's effect as zero.
LATE = visits(100, 0.3, 2, effect=[0, 0.65]) | {"missing": [{"kind": "dropout", "share": 0.3, "strength": 0}]}
SHIFTED = {"sensitivity": {"delta": [0.5], "where": {"arm": "treated"}}}
REFERENCE = IMPUTING | {"sensitivity": {"reference": "control"}}
SELECTED = {"sensitivity": {"log_odds": [1.5 / (1 + 0.65**2 / 4) ** 0.5]}}  # the mechanism's own slope
CELLS += [
    Cell(SLOW, "20 people, 40% missing", layers(20, 0.4), ("fiml", "mi"), IMPUTING, **FEWER),
    Cell(
        SLOW,
        "100 people, 40%",
        layers(100, 0.4, strength=1),
        ("fiml", "fiml_auxiliary", "mi", "ipw"),
        IMPUTING,
        **FEWER,
    ),
    Cell(SLOW, "40 people, 4 visits, 40% dropout", visits(40, 0.4), ("fiml", "mi"), IMPUTING, **FEWER),
    Cell(
        SLOW,
        "100 people, under a limit",
        layers(100, 0.4, kind="below_limit"),
        ("fiml", "half_limit", "censored"),
        **FEWER,
    ),
    Cell(SLOW, "100 people, treated leavers 0.5 higher", LATE, ("fiml", "delta"), SHIFTED, 500, 0.65 + 0.3 * 0.5),
    Cell(
        SLOW,
        "100 people, high values lost",
        layers(100, 0.4, kind="not_at_random"),
        ("fiml", "selection"),
        SELECTED,
        **FEWER,
    ),
    Cell(
        SLOW,
        "100 people, leavers lose the effect",
        LATE,
        ("fiml", "jump_to_reference", "copy_reference", "copy_increments"),
        REFERENCE,
        500,
        0.65 * 0.7,
    ),
]
