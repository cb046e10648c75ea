"""Notes on the keys that a study gives and its methods do not use, so that none is ignored in silence."""

from collections.abc import Collection, Iterator

from fimlreport.data.panel import Panel
from fimlreport.notes import Note, info


def unused_keys(panel: Panel, methods: Collection[str], imputes: bool) -> Iterator[Note]:
    """`methods` are those that run, and `imputes` is whether any of them draws imputations."""
    spec = panel.spec
    for unused, message in (
        (spec.weighting and "ipw" not in methods, "'weighting' is not used, because 'methods' leaves out ipw."),
        ((spec.imputation or panel.clinical) and not imputes, "Nothing is imputed, because 'methods' leaves out mi."),
        (
            "selection" in methods and spec.standard_errors != "observed",
            f"The selection model does not use 'standard_errors: {spec.standard_errors}': its own come from its "
            "observed information.",
        ),
    ):
        if unused:
            yield info("unused_key", message)
