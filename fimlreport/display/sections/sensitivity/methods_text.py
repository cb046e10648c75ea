"""The sensitivity analyses in a methods paragraph."""

from collections.abc import Iterator

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.display import words
from fimlreport.display.effects import about_means
from fimlreport.display.sections.sensitivity import shift_text
from fimlreport.notes import listed


def sensitivity_sentences(analysis: Analysis) -> Iterator[str]:
    panel = analysis.panel
    sensitivity = analysis.sensitivity
    options = options_of(panel)
    if "delta" in analysis.results and len(sensitivity.delta.focus_curves):
        shifts = sensitivity.delta.shifts
        whose = listed(
            (shift_text.whose(panel, each) + shift_text.per(panel, each).replace(" ", ", ", 1) for each in shifts),
            3,
            "and then to",
        )
        solved = ", and solved for the amount at which a limit of the interval reached zero"
        only = f", in {listed(options.outcomes)} only" if options.outcomes else ""
        yield (
            f"In a pattern-mixture sensitivity analysis (Little and Rubin 2019) we added an assumed amount to {whose}"
            f"{only}{'' if about_means(panel) else solved}."
        )
    if methods := [name for name in sensitivity.reference_methods if name in analysis.results]:
        facts = analysis.result(methods[0]).facts
        how = (
            f"{facts['m']:,} imputations and Rubin's rules"
            if facts["variance"] == "rubin"
            else "conditional means and jackknife standard errors (Wolbers et al. 2022)"
        )
        yield (
            f"Values after dropout were also imputed by {listed(words.method_name(name, True) for name in methods)},"
            f" with {options.reference} as the reference (Carpenter et al. 2013), using {how}."
        )
        if selection := shift_text.selection_text(panel):
            yield f"That applied only where {selection}; other dropout was taken as missing at random."
