"""Every method, in order: those of the ladder, then those that depart from missing at random."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fimlreport.analysis.least_squares import available_case, complete_case
from fimlreport.analysis.sensitivity.assumptions import ASSUMPTIONS
from fimlreport.data.panel import Panel
from fimlreport.data.shifts import options_of
from fimlreport.results.estimates import MethodResult

if TYPE_CHECKING:
    from fimlreport.analysis.session import Analysis


@dataclass(frozen=True)
class Method:
    run: "Callable[[Analysis], MethodResult]"
    obstacle: Callable[[Panel], str] = lambda panel: ""  # what the study lacks for this method, if anything
    departs: bool = False  # from missing at random: it is shown beside a likelihood fit, and not in the ladder


def _reference_based(name: str) -> Method:
    return Method(
        lambda analysis: analysis.sensitivity.reference_result(name),
        lambda panel: (
            "" if options_of(panel).reference else "an arm to copy, as in 'sensitivity: {reference: placebo}'"
        ),
        departs=True,
    )


METHODS = {
    "complete_case": Method(lambda analysis: complete_case(analysis.design)),
    "available_case": Method(lambda analysis: available_case(analysis.design)),
    "fiml": Method(lambda analysis: analysis.fiml.result),
    "fiml_auxiliary": Method(
        lambda analysis: analysis.fullest.result, lambda panel: "" if panel.auxiliary else "'auxiliary' columns"
    ),
    "mi": Method(
        lambda analysis: analysis.mi.result,
        lambda panel: "independent participants, and 'cluster' says that they are not" * bool(panel.spec.cluster),
    ),
    "delta": Method(lambda analysis: analysis.sensitivity.delta_result(), departs=True),
    **{name: _reference_based(name) for name in ASSUMPTIONS},
}
PRIMARY_ORDER = ("fiml_auxiliary", "fiml", "mi", "available_case", "complete_case")
