"""Notes on the keys that a study gives and its methods do not use, so that none is ignored in silence."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fimlreport.data.delta_adjustment import options_of
from fimlreport.notes import Note, info

if TYPE_CHECKING:
    from fimlreport.analysis.study import Analysis


def unused_keys(analysis: "Analysis") -> Iterator[Note]:
    panel = analysis.panel
    spec = analysis.panel.spec
    methods = {*analysis.methods}
    imputes = "mi" in methods or analysis.sensitivity.reference_methods or (panel.clinical and "delta" in methods)
    options = options_of(panel)
    shifts = options.model_dump(exclude_defaults=True).keys() - {"reference", "reference_variance", "log_odds"}
    if "selection" in methods:
        shifts -= {"where", "by", "outcomes", "kind"}
    for unused, message in (
        (spec.weighting and "ipw" not in methods, "'weighting' is not used, because 'methods' leaves out ipw."),
        (spec.imputation and not imputes, "'imputation' is not used, because 'methods' leaves out mi."),
        (
            panel.clinical and not imputes,
            "'association' is estimated from complete cases alone, because 'methods' leaves out mi.",
        ),
        (
            panel.auxiliary and not imputes and not methods & {"fiml_auxiliary", "censored"},
            "'auxiliary' is not used, because 'methods' leaves out fiml_auxiliary and mi.",
        ),
        (
            "selection" in methods and spec.standard_errors != "observed",
            f"The selection model does not use 'standard_errors: {spec.standard_errors}': its own come from its "
            "observed information.",
        ),
        (
            options.log_odds and "selection" not in methods,
            "'sensitivity: log_odds' is not used, because 'methods' leaves out selection.",
        ),
        (shifts and "delta" not in methods, "'sensitivity' adds no delta, because 'methods' leaves out delta."),
        (
            options.reference and not analysis.sensitivity.reference_methods,
            "'sensitivity: reference' is not used: 'methods' has no reference-based method.",
        ),
    ):
        if unused:
            yield info("unused_key", message)
