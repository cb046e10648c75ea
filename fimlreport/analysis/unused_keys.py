"""Notes on what a study gives or has and its methods do not use, so that nothing is ignored in silence."""

from collections.abc import Collection, Iterator

from fimlreport.data.delta_adjustment import options_of
from fimlreport.data.panel import Panel
from fimlreport.data.roles.auxiliaries import unused_layer_notes
from fimlreport.methods.registry import METHODS, REFERENCE_BASED
from fimlreport.methods.sensitivity.selection_scope import size_notes
from fimlreport.notes import Note, info, warning


def unused_notes(panel: Panel, methods: Collection[str]) -> Iterator[Note]:
    """Tell of the keys that none of `methods` uses, and of the methods that a reader might miss."""
    for message in _unused_keys(panel, set(methods)):
        yield info("unused_key", message)
    if not panel.seen.all():
        yield from unused_layer_notes(panel.dataset, panel.outcomes)
    if not panel.spec.methods and "selection" not in methods:
        yield from size_notes(panel)
    if panel.beyond_limits and "censored" not in methods and "mi" not in methods:
        message = "Some values are beyond a limit, and no method here allows for that. Add censored to 'methods'."
        yield warning("limits_ignored", message)


def _unused_keys(panel: Panel, methods: set[str]) -> Iterator[str]:
    spec = panel.spec
    options = options_of(panel)
    has_reference_based = not methods.isdisjoint(REFERENCE_BASED)
    for name, method in METHODS.items():
        if name not in methods and method.has_key(panel):
            yield f"'{method.key}' is not used, because 'methods' leaves out {name}."
    if not ("mi" in methods or has_reference_based or (panel.clinical and "delta" in methods)):
        if spec.imputation:
            yield "'imputation' is not used, because 'methods' leaves out mi."
        if panel.clinical:
            yield "'association' is estimated from complete cases alone, because 'methods' leaves out mi."
        if panel.auxiliary and methods.isdisjoint({"fiml_auxiliary", "censored"}):
            yield "'auxiliary' is not used, because 'methods' leaves out fiml_auxiliary and mi."
    delta_keys = options.model_dump(exclude_defaults=True).keys() - {"reference", "reference_variance", "log_odds"}
    if "selection" in methods:
        delta_keys -= {"where", "by", "outcomes", "kind"}
        if spec.standard_errors != "observed":
            unused = f"The selection model does not use 'standard_errors: {spec.standard_errors}'"
            yield f"{unused}: its own come from its observed information."
    if delta_keys and "delta" not in methods:
        yield "'sensitivity' adds no delta, because 'methods' leaves out delta."
    if options.reference and not has_reference_based:
        yield "'sensitivity: reference' is not used: 'methods' has no reference-based method."
