"""A screen's notes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel, slot_name
from fimlreport.data.roles.auxiliaries import unused_layer_notes
from fimlreport.data.screen.links import MAIN
from fimlreport.engine.features.moderation import FEWEST
from fimlreport.notes import Note, counted, info, listed, warning
from fimlreport.screening import statuses
from fimlreport.screening.fits import ScreenFits
from fimlreport.screening.hits import FAMILY
from fimlreport.screening.keys import CENSORED

MANY_FEATURES = 200
ONE_SIDED = 2 / 3  # the share of effects with one sign that earns a note
STATUS_NOTES = {
    statuses.FAILED: "no joint model reached a regular maximum, so FIML has no estimates",
    statuses.NOTHING: "FIML can estimate no effect of interest: the values are too few, constant, or in one group only",
    statuses.PARTLY: "some effects are not estimable: those values are absent, too few, constant, or in one group only",
    statuses.RIDGED: "the likelihood had no regular maximum, so the fit has a ridge prior worth one {unit}",
    statuses.SIMPLER: "the likelihood had no regular maximum, so the fit has a simpler covariance",
}


def screen_notes(fits: ScreenFits, table: pd.DataFrame, effects: pd.DataFrame) -> Iterator[Note]:
    """Yield the notes on the data, on the features' statuses in `table`, and on their `effects`."""
    yield from _about_data(fits)
    if not fits.panel.seen.all():
        yield from unused_layer_notes(fits.panel.dataset, fits.features.keys.outcomes)
    if "fiml" in fits.methods:
        unit = fits.spec.unit
        for status, reason in STATUS_NOTES.items():
            if names := table["label"][table["status"] == status].tolist():
                note = warning if status == statuses.FAILED or len(names) > len(table) / 2 else info
                message = f"For {counted(len(names), 'feature')} ({listed(names, 4)}), {reason.format(unit=unit)}."
                yield note(status.replace(" ", "_"), message)
        if fits.shared.single_slot and not fits.kernels:
            message = "With one layer and one visit, FIML is the same analysis as available cases."
            yield info("nothing_to_borrow", message)
        if fits.spec.moderate and not fits.moderated:
            yield info("not_moderated", f"Variances were not moderated, which takes {FEWEST} features or more.")
    yield from _one_sided(fits.panel, effects)
    if fits.panel.focus is None and not fits.spec.time:
        message = "The study has no predictor, so each test only asks whether a feature's mean is zero."
        yield warning("no_focus", message)


def sample_notes(checks: pd.DataFrame) -> Iterator[Note]:
    """Yield a warning that counts the samples with a finding, and names none."""
    if flagged := int((checks["finding"] != "").sum()):
        yield warning(
            "odd_samples",
            f"{counted(flagged, 'sample')} may be outlying or swapped, and still {'count' if flagged > 1 else 'counts'}"
            " in the results. The terminal has the names, as does Screen.samples.",
        )


def _one_sided(panel: Panel, effects: pd.DataFrame) -> Iterator[Note]:
    """Samples that differ in loading move every feature the same way."""
    if (focus := panel.focus) is None:
        return
    tested = effects.dropna(subset="estimate")
    signs = (tested["estimate"] > 0).groupby([tested[key] for key in FAMILY], sort=False).agg(["mean", "size"])
    signs = signs.assign(share=np.maximum(signs["mean"], 1 - signs["mean"])).reset_index()
    signs = signs[(signs["size"] >= MANY_FEATURES) & (signs["share"] > ONE_SIDED)]
    for row in signs.nlargest(1, "share").to_dict("records"):
        where = f" in {slot_name(row['layer'], row['time'], panel.spec.time)}" if row["layer"] != MAIN else ""
        level = panel.focus_level(row["term"])
        side = "higher" if row["mean"] > 0.5 else "lower"
        whose = f"where {focus.name} is {level}" if level else f"with {row['term']}"
        yield warning(
            "one_sided",
            f"{row['share']:.0%} of the features{where} are {side} {whose}. A difference in loading or batch would do"
            f" that, and would give false hits."
            f" If that is the cause, add 'normalise: {{{row['layer']}: median}}'.",
        )


def _about_data(fits: ScreenFits) -> Iterator[Note]:
    detection = fits.detection
    panel = fits.panel
    for name in (name for name in fits.spec.explain_by if name not in detection.groups):
        yield warning(
            "not_grouped",
            f"'explain_by' has {name}, which has one value, or too many to compare detection between. A screen needs"
            " groups there, such as batches.",
        )
    lost = int(detection.count.sum() - fits.arrays["available_case"]["by_slot"].sum()) if fits.spec.baseline else 0
    if lost:
        note = warning if lost > 0.05 * detection.count.sum() else info
        yield note(
            "no_own_baseline",
            f"Left out: {counted(lost, 'later value')} ({lost / detection.count.sum():.0%}) whose participant lacks"
            " that feature at baseline. Leave out 'baseline' to keep them.",
        )
    if fits.spec.block and not fits.shared.blocked:
        message = f"A change within participants is free of their {fits.spec.block}, so 'block' was not needed."
        yield info("block_cancels", message)
    for row in detection.layers[detection.layers["not_assayed"] > 0].itertuples():
        yield info(
            "not_assayed",
            f"Features{'' if row.layer == MAIN else f' of {row.layer}'} go missing from whole sets of samples at once,"
            f" as from a plex or a batch. Those values ({row.not_assayed:.0%} of all) count as not assayed.",
        )
    for layer in fits.features.limited:
        assert fits.features.under is not None
        share = (fits.features.under[fits.features.cells(layer)] != 0).mean()
        text = f"{share:.0%} of the values{'' if layer == MAIN else f' of {layer}'} are beyond a known limit."
        if CENSORED in fits.methods:
            yield info("beyond_limits", f"{text} Censored regression gives the main results; the others drop them.")
        else:
            yield warning("beyond_limits", f"{text} These methods drop them; add censored to 'methods'.")
    for row in detection.layers[detection.layers["rises"]].itertuples():
        where = f" in {row.layer}" if len(panel.outcomes) > 1 else ""
        note = info if "detection_curve" in fits.methods else warning
        advice = "; add detection_curve to 'methods'"
        if "detection_curve" in fits.methods:
            advice = f", so the detection curve gives the main results{where}"
        elif panel.series:
            advice = "; the detection curve, which allows for that, needs planned visits in place of 'trend'"
        elif panel.spec.baseline:
            advice = "; leave out 'baseline' to fit the detection curve"
        yield note(
            "low_values_missing",
            f"Low values go missing{where}: detection rises from {row.low:.0%} in the least abundant fifth of features"
            f" to {row.high:.0%} in the most. Methods that assume values are missing at random then tend to shrink"
            f" effects{advice}.",
        )
    by_layer = detection.by_group.groupby(["column", "layer"], sort=False)[["features", "differ"]].sum().reset_index()
    for column, layer, features, differ in by_layer.itertuples(index=False):
        if differ > 0.05 * features and column not in panel.predictors:
            yield warning(
                "missing_by_batch",
                f"Detection{'' if layer == MAIN else f' in {layer}'} differs by {column} for {differ / features:.0%} of"
                f" features. If {column} also shifts the values, add it to the predictors.",
            )
