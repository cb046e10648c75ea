"""Every method, in order: those of the ladder, then those that depart from missing at random."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from fimlreport.data.delta_adjustment import options_of
from fimlreport.data.panel import Panel
from fimlreport.methods.censored import as_missing, censored, half_limit
from fimlreport.methods.least_squares import available_case, complete_case
from fimlreport.methods.sensitivity import selection, selection_scope
from fimlreport.methods.sensitivity.assumptions import ASSUMPTIONS
from fimlreport.methods.weighting import ipw as weighting
from fimlreport.results.estimates import MethodResult

if TYPE_CHECKING:
    from fimlreport.analysis.study import Analysis


@dataclass(frozen=True)
class Method:
    run: "Callable[[Analysis], MethodResult]"
    obstacle: Callable[[Panel], str] = lambda panel: ""  # what the study lacks for this method, if anything
    departs: bool = False  # from missing at random: it is shown beside a likelihood fit, and not in the ladder
    unasked: Callable[[Panel], bool] = lambda panel: True  # whether default `methods` holds it
    key: Callable[[Panel], str] = lambda panel: ""  # a key of the study that is there for this method alone
    estimates: "Callable[[Analysis], pd.DataFrame] | None" = None  # its rows alone, where its notes take more work


def _no_limits(panel: Panel) -> str:
    return "" if panel.censored else "limits: 'detection_limit', 'upper_limit', or cells typed as <0.5"


def _fiml(analysis: "Analysis", auxiliary: bool) -> MethodResult:
    if analysis.panel.censored:
        return as_missing(analysis.design, auxiliary)
    return (analysis.fullest if auxiliary else analysis.fiml).result


def _fiml_estimates(analysis: "Analysis", auxiliary: bool) -> pd.DataFrame:
    if analysis.panel.censored:
        return analysis.result("fiml_auxiliary" if auxiliary else "fiml").estimates
    return (analysis.fullest if auxiliary else analysis.fiml).estimates


def _reference_based(name: str) -> Method:
    return Method(
        lambda analysis: analysis.sensitivity.reference_result(name),
        lambda panel: (
            "" if options_of(panel).reference else "an arm to copy, as in 'sensitivity: {reference: placebo}'"
        ),
        departs=True,
    )


METHODS = {
    "complete_case": Method(lambda analysis: complete_case(analysis.measured)),
    "available_case": Method(lambda analysis: available_case(analysis.measured)),
    "fiml": Method(
        lambda analysis: _fiml(analysis, False), estimates=lambda analysis: _fiml_estimates(analysis, False)
    ),
    "fiml_auxiliary": Method(
        lambda analysis: _fiml(analysis, True),
        lambda panel: "" if panel.auxiliary else "'auxiliary' columns",
        estimates=lambda analysis: _fiml_estimates(analysis, True),
    ),
    "mi": Method(
        lambda analysis: analysis.mi.result,
        estimates=lambda analysis: analysis.mi.estimates,
    ),
    "ipw": Method(
        lambda analysis: analysis.ipw.result,
        weighting.obstacle,
        unasked=lambda panel: bool(panel.spec.weighting or panel.unmeasured.any()),
        key=lambda panel: "weighting" * bool(panel.spec.weighting),
    ),
    "half_limit": Method(
        lambda analysis: half_limit(analysis.design),
        _no_limits,
        departs=True,
        unasked=lambda panel: panel.beyond_limits,
    ),
    "censored": Method(lambda analysis: censored(analysis.fullest), _no_limits),
    "delta": Method(lambda analysis: analysis.sensitivity.delta_result(), departs=True),
    **{name: _reference_based(name) for name in ASSUMPTIONS},
    "selection": Method(
        lambda analysis: selection.selection(analysis.fiml),
        selection_scope.obstacle,
        departs=True,
        unasked=selection_scope.unasked,
        key=lambda panel: "sensitivity: log_odds" * bool(options_of(panel).log_odds),
    ),
}
LIKELIHOODS = ("censored", "fiml_auxiliary", "fiml")
PRIMARY_ORDER = (*LIKELIHOODS, "mi", "ipw", "available_case", "complete_case")
