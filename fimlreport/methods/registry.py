"""Every method, in order: those that assume missing at random or less, then those that depart from it.

A method is declared here, and its name is listed in `spec.methods`. The tables, figures, simulations and controls
follow from that.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from fimlreport.data.delta_adjustment import options_of
from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.errors import InputError
from fimlreport.methods import batch_forms
from fimlreport.methods.censored import as_missing, censored, half_limit
from fimlreport.methods.fits import Fits
from fimlreport.methods.imputation.trend import imputes_unasked
from fimlreport.methods.least_squares import available_case, complete_case
from fimlreport.methods.sensitivity import selection, selection_scope
from fimlreport.methods.sensitivity.analyses import SensitivityAnalyses
from fimlreport.methods.trend import completers, slopes_regression
from fimlreport.methods.weighting import ipw
from fimlreport.models.fiml import as_joint
from fimlreport.models.registry import unsupported
from fimlreport.models.rows import Rows
from fimlreport.models.trend.model import Trajectories, as_trend
from fimlreport.results.estimates import MethodResult
from fimlreport.spec import Spec
from fimlreport.spec.stages import AFTER_ESTIMATING, AFTER_IMPUTING

UNRANKED = 100


@dataclass(frozen=True)
class Legend:
    """How a report shows a method. The colours are safe for colour-blind readers, after Okabe and Ito."""

    label: str
    colour: str
    marker: str  # Matplotlib's
    meaning: str = ""  # the sentence that introduces it in the comparison of methods


@dataclass(frozen=True)
class InSimulations:
    """How simulations run a method. With no `batch` form they run it on one simulated study at a time."""

    batch: Callable[[Design, Rows, Spec], batch_forms.Estimator] | None = None
    fits_likelihood: Callable[[Design], bool] = lambda design: True  # whether the batch form does
    seconds: Callable[[Design], float] | None = None  # for one study, if that is not the time of a likelihood fit
    slow: bool = False  # it is kept to the time budget, unless it leads or is asked for by name
    columns: Callable[[Spec], Iterable[str]] = lambda spec: ()  # those that its own keys name


@dataclass(frozen=True, kw_only=True)
class Method:
    """When a method applies, and how the rest of the product treats it."""

    legend: Legend
    obstacle: Callable[[Panel], str] = lambda panel: ""  # completes "The method needs ...", if it cannot run
    unasked: Callable[[Panel], bool] = lambda panel: True  # whether default `methods` holds it
    key: str = ""  # a key of the study that is there for this method alone
    has_key: Callable[[Panel], bool] = lambda panel: False
    departs: bool = False  # from missing at random: it is shown beside a likelihood fit, and not in the comparison
    lead_order: int = UNRANKED  # of the methods that run, the one with the lowest leads
    needs_predictors: bool = False  # it leaves out those who lack one
    ignores: frozenset[str] = frozenset()  # its result is reused when only these keys change
    simulated: InSimulations = InSimulations()


@dataclass(frozen=True, kw_only=True)
class Standalone(Method):
    """A method that needs only the study's fits."""

    run: Callable[[Fits], MethodResult]
    rows: Callable[[Fits], pd.DataFrame] | None = None  # its estimates alone, where its notes take more work
    own_forms: Mapping[type, Callable[[Fits], MethodResult]] = field(default_factory=dict)  # by the model's class

    def result(self, fits: Fits) -> MethodResult:
        """Run the method, in the form that the study's model has it."""
        return next((run for kind, run in self.own_forms.items() if isinstance(fits.fiml, kind)), self.run)(fits)

    def estimates(self, fits: Fits) -> pd.DataFrame:
        return self.rows(fits) if self.rows else self.result(fits).estimates


@dataclass(frozen=True, kw_only=True)
class SensitivityMethod(Method):
    """A sensitivity analysis that depends on which other methods run, or on the one that leads."""

    run: Callable[[SensitivityAnalyses], MethodResult]
    departs: bool = True


def _needs_line(panel: Panel) -> str:
    is_curved = panel.series and not panel.series.is_linear
    return "'trend: linear', as it takes each participant's own slope" if is_curved else ""


def _needs_limits(panel: Panel) -> str:
    return "" if panel.censored else "limits: 'detection_limit', 'upper_limit', or cells typed as <0.5"


def _needs_reference(panel: Panel) -> str:
    if not options_of(panel).reference:
        return "an arm to copy, as in 'sensitivity: {reference: placebo}'"
    return unsupported(panel, "reference_based")


def _seconds_to_weight(design: Design) -> float:
    features = len(design.feature_parts)
    for_each_slot = 4e-4 + 2e-8 * len(design.x) * (8 + features + features**2 / 10)
    return len(design.panel.slots) * for_each_slot * (2 if design.panel.visits else 1)


REFERENCE_BASED = {
    "jump_to_reference": Legend(
        "Jump to reference",
        "#CC79A7",
        "X",
        "Jump to reference gives those who drop out the reference arm's means from then on.",
    ),
    "copy_reference": Legend(
        "Copy reference",
        "#8C510A",
        "<",
        "Copy reference imputes those who drop out as though they had been in the reference arm.",
    ),
    "copy_increments": Legend(
        "Copy increments",
        "#6B8E00",
        ">",
        "Copy increments lets those who drop out change as the reference arm does from then on.",
    ),
}

METHODS: dict[str, Standalone | SensitivityMethod] = {
    "complete_case": Standalone(
        legend=Legend(
            "Complete cases", "#D55E00", "s", "Complete cases use only the participants who have every value."
        ),
        run=lambda fits: complete_case(fits.measured),
        own_forms={Trajectories: lambda fits: completers(as_trend(fits.fiml))},
        lead_order=7,
        needs_predictors=True,
        ignores=AFTER_ESTIMATING,
        simulated=InSimulations(batch_forms.complete_case, lambda design: design.ties_visits),
    ),
    "available_case": Standalone(
        legend=Legend(
            "Available cases", "#8C8C8C", "^", "Available cases take each value on its own, from all who have it."
        ),
        run=lambda fits: available_case(fits.measured),
        own_forms={Trajectories: lambda fits: slopes_regression(as_trend(fits.uncensored(auxiliary=False)))},
        obstacle=_needs_line,
        lead_order=6,
        needs_predictors=True,
        ignores=AFTER_ESTIMATING,
        simulated=InSimulations(batch_forms.available_case, lambda design: False),
    ),
    "fiml": Standalone(
        legend=Legend(
            "FIML",
            "#0072B2",
            "o",
            "FIML fits all values jointly, so that those a participant has inform those they lack.",
        ),
        run=lambda fits: as_missing(fits.uncensored(auxiliary=False), fits.panel),
        rows=lambda fits: fits.uncensored(auxiliary=False).estimates,
        lead_order=3,
        ignores=AFTER_ESTIMATING,
        simulated=InSimulations(batch_forms.fiml),
    ),
    "fiml_auxiliary": Standalone(
        legend=Legend(
            "FIML with auxiliaries",
            "#56B4E9",
            "P",
            "With auxiliaries, further columns inform them too, and the effects keep their meaning.",
        ),
        run=lambda fits: as_missing(fits.uncensored(auxiliary=True), fits.panel),
        rows=lambda fits: fits.uncensored(auxiliary=True).estimates,
        obstacle=lambda panel: unsupported(panel, "auxiliaries") if panel.auxiliary else "'auxiliary' columns",
        lead_order=2,
        ignores=AFTER_ESTIMATING,
        simulated=InSimulations(batch_forms.fiml_auxiliary),
    ),
    "mi": Standalone(
        legend=Legend(
            "Multiple imputation",
            "#009E73",
            "v",
            "Multiple imputation fills in the missing values many times over, and pools the analyses.",
        ),
        run=lambda fits: fits.imputation.result,
        rows=lambda fits: fits.imputation.estimates,
        unasked=imputes_unasked,
        obstacle=lambda panel: unsupported(panel, "imputation"),
        lead_order=4,
        ignores=AFTER_IMPUTING,
        simulated=InSimulations(slow=True),
    ),
    "ipw": Standalone(
        legend=Legend(
            "Weighting",
            "#E69F00",
            "d",
            "Weighting lets each observed value stand for similar participants who lack theirs.",
        ),
        run=lambda fits: fits.ipw.result,
        rows=lambda fits: fits.ipw.estimates,
        obstacle=ipw.obstacle,
        unasked=lambda panel: bool(panel.spec.weighting or panel.unmeasured.any()),
        key="weighting",
        has_key=lambda panel: bool(panel.spec.weighting),
        lead_order=5,
        needs_predictors=True,
        simulated=InSimulations(
            seconds=_seconds_to_weight, slow=True, columns=lambda spec: spec.weighting.columns if spec.weighting else ()
        ),
    ),
    "half_limit": Standalone(
        legend=Legend(
            "Half the limit",
            "#B8A000",
            "x",
            "Half the limit puts a fixed number in place of each value beyond a limit.",
        ),
        run=lambda fits: half_limit(fits.design),
        obstacle=_needs_limits,
        unasked=lambda panel: panel.beyond_limits,
        departs=True,
    ),
    "censored": Standalone(
        legend=Legend(
            "Censored FIML",
            "#000000",
            "D",
            "Censored FIML uses the fact that a value is beyond its limit, as imputation does; plain FIML"
            " and the complete and available cases take such a value as missing.",
        ),
        run=lambda fits: censored(fits.fullest),
        rows=lambda fits: fits.fullest.estimates,
        obstacle=_needs_limits,
        lead_order=1,
    ),
    "delta": SensitivityMethod(
        legend=Legend("Delta adjustment", "#004C6D", "o"),
        run=SensitivityAnalyses.delta_result,
        obstacle=lambda panel: unsupported(panel, "delta"),
    ),
    **{
        name: SensitivityMethod(
            legend=legend, run=partial(SensitivityAnalyses.reference_result, method=name), obstacle=_needs_reference
        )
        for name, legend in REFERENCE_BASED.items()
    },
    "selection": Standalone(
        legend=Legend("Selection model", "#7A5195", "h"),
        run=lambda fits: selection.selection(as_joint(fits.fiml)),
        obstacle=selection_scope.obstacle,
        unasked=selection_scope.unasked,
        key="sensitivity: log_odds",
        has_key=lambda panel: bool(options_of(panel).log_odds),
        departs=True,
    ),
}
SCREENS_ONLY = {"detection_curve": Legend("Detection curve", "#000000", "D")}
LEGENDS = {name: method.legend for name, method in METHODS.items()} | SCREENS_ONLY
LEAD_ORDER = sorted(
    (name for name in METHODS if METHODS[name].lead_order < UNRANKED), key=lambda name: METHODS[name].lead_order
)
LIKELIHOODS = ("censored", "fiml_auxiliary", "fiml")


def chosen_methods(panel: Panel) -> tuple[str, ...]:
    """Return the methods that the study asks for, or else all that apply. Refuse one that it asks for in vain."""
    asked: set[str] = {*panel.spec.methods}
    primary = panel.spec.primary
    if primary and (obstacle := METHODS[primary].obstacle(panel)):
        raise InputError(f"'primary' is {primary}, which needs {obstacle}.")
    if for_screens := sorted(asked & SCREENS_ONLY.keys()):
        raise InputError(f"'methods' has {for_screens[0]}, which needs a screen of many features: 'screen: true'.")
    for name, method in METHODS.items():
        is_wanted = name in asked if asked else method.has_key(panel)
        if is_wanted and (obstacle := method.obstacle(panel)):
            asking = "'methods' has" if asked else f"'{method.key}' asks for"
            raise InputError(f"{asking} {name}, which needs {obstacle}.")
    if not asked:
        return tuple(
            name
            for name, method in METHODS.items()
            if name == primary or (method.unasked(panel) and not method.obstacle(panel))
        )
    if primary:
        asked.add(primary)
    if unsupported(panel, "without_likelihood"):
        asked.add("censored" if panel.censored else "fiml")
    # A departure from missing at random is shown beside a likelihood fit, so it brings the fullest one with it.
    anchors = ("censored",) if panel.censored else ("fiml", "fiml_auxiliary")
    if any(METHODS[name].departs for name in asked) and asked.isdisjoint(anchors):
        asked.add(anchors[-1] if panel.auxiliary and not unsupported(panel, "auxiliaries") else anchors[0])
    return tuple(name for name in METHODS if name in asked)
