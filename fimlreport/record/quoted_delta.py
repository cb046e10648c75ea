"""The curve to which the study's quoted delta, `sensitivity: at`, belongs."""

from fimlreport.analysis.study import Analysis
from fimlreport.data.delta_adjustment import options_of
from fimlreport.results.estimates import KEYS
from fimlreport.results.sensitivity import Curve


def named_curve(analysis: Analysis) -> Curve | None:
    """Return the curve that `sensitivity: curve` names, or None if it names none that the study has.

    A delta means nothing for another outcome or for other people, so those must agree. The visit and the term only say
    which effect to draw: where the study lacks them, as after a change of reference, the last that is left stands in.
    """
    name = options_of(analysis.panel).curve
    if name is None:
        return None
    curves = analysis.sensitivity.delta.focus_curves
    for key in ("outcome", "shifted", "time", "term"):
        wanted = getattr(name, key)
        agrees = curves.table[key] == wanted
        if wanted is not None and (agrees.any() or key in ("outcome", "shifted")):
            curves = curves.take(agrees)
    return curves[len(curves) - 1] if len(curves) else None


def curve_to_quote(analysis: Analysis, leading: Curve) -> Curve | None:
    """Return the leading effect's curve for those whom the quoted delta shifts, or None if it does not reach it."""
    options = options_of(analysis.panel)
    if options.curve is None or options.at is None:
        return leading
    named = named_curve(analysis)
    if named is None or named.row.outcome != leading.row.outcome:
        return None
    curves = analysis.sensitivity.delta.focus_curves
    wanted = [*leading.key[:3], named.row.shifted]
    return next(iter(curves.take((curves.table[[*KEYS, "shifted"]] == wanted).all(axis=1))), None)
