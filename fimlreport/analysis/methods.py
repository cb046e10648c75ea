"""The methods of the ladder, in its order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fimlreport.analysis.least_squares import available_case, complete_case
from fimlreport.data.panel import Panel
from fimlreport.results.estimates import MethodResult

if TYPE_CHECKING:
    from fimlreport.analysis.session import Analysis


@dataclass(frozen=True)
class Method:
    run: "Callable[[Analysis], MethodResult]"
    obstacle: Callable[[Panel], str] = lambda panel: ""  # what the study lacks for this method, if anything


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
}
PRIMARY_ORDER = ("fiml_auxiliary", "fiml", "mi", "available_case", "complete_case")
