"""A screen's notes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fimlreport.data.panel import slot_name
from fimlreport.data.screen.links import MAIN
from fimlreport.engine.features.moderation import FEWEST
from fimlreport.notes import Note, counted, info, listed, warning
from fimlreport.screening import statuses
from fimlreport.screening.hits import FAMILY

if TYPE_CHECKING:
    from fimlreport.screening.analysis import Screening

MANY_FEATURES, ONE_SIDED = 200, 2 / 3  # effects, and the share of them with one sign that earns a note
STATUS_NOTES = {
    statuses.FAILED: "no joint model reached a regular maximum, so FIML has no estimates",
    statuses.NOTHING: "FIML can estimate no effect of interest: the values are too few, constant, or in one group only",
    statuses.PARTLY: "some effects are not estimable: those values are absent, too few, constant, or in one group only",
    statuses.RIDGED: "the likelihood had no regular maximum, so the fit has a ridge prior worth one participant",
    statuses.SIMPLER: "the likelihood had no regular maximum, so the fit has a simpler covariance",
}


def screen_notes(screening: "Screening") -> Iterator[Note]:
    yield from _about_data(screening)
    if "fiml" in screening.methods:
        table = screening.statuses
        for status, reason in STATUS_NOTES.items():
            if names := table["feature"][table["status"] == status].tolist():
                note = warning if status == statuses.FAILED or len(names) > len(table) / 2 else info
                yield note(
                    status.replace(" ", "_"), f"For {counted(len(names), 'feature')} ({listed(names, 4)}), {reason}."
                )
        if screening.plan.alone:
            yield info(
                "nothing_to_borrow", "With one layer and one visit, FIML equals least squares on available cases."
            )
        if screening.spec.moderate and not any(prior.df for prior in screening.grid("fiml").priors):
            yield info("not_moderated", f"Variances were not moderated, which takes {FEWEST} features or more.")
    yield from _one_sided(screening)
    if screening.panel.focus is None and not screening.panel.visits:
        yield warning(
            "no_focus", "The study has no predictor, so each test only asks whether a feature's mean is zero."
        )


def _one_sided(screening: "Screening") -> Iterator[Note]:
    """Samples that differ in loading move every feature the same way, and a screen does not normalise."""
    if (focus := screening.panel.focus) is None:
        return
    tested = screening.effects.dropna(subset="estimate")
    signs = (tested["estimate"] > 0).groupby([tested[key] for key in FAMILY], sort=False).agg(["mean", "size"])
    signs = signs.assign(share=np.maximum(signs["mean"], 1 - signs["mean"])).reset_index()
    signs = signs[(signs["size"] >= MANY_FEATURES) & (signs["share"] > ONE_SIDED)]
    for row in signs.nlargest(1, "share").to_dict("records"):
        where = f" in {slot_name(row['layer'], row['time'], screening.spec.time)}" * (row["layer"] != MAIN)
        level = row["term"].partition("[")[2].removesuffix("]")
        side = "higher" if row["mean"] > 0.5 else "lower"
        whose = f"where {focus.name} is {level}" if level else f"with {row['term']}"
        yield warning(
            "one_sided",
            f"{row['share']:.0%} of the features{where} are {side} {whose}. A difference in loading or batch would do"
            " that, and would give false hits. Check that the samples are normalised.",
        )


def _about_data(screening: "Screening") -> Iterator[Note]:
    detection = screening.detection
    panel = screening.panel
    for name in (name for name in screening.spec.explain_by if name not in detection.groups):
        yield warning(
            "not_grouped",
            f"'explain_by' has {name}, which has one value, or too many to compare detection between. A screen needs"
            " groups there, such as batches.",
        )
    if screening.spec.baseline and (
        lost := int(detection.count.sum() - screening.arrays["available_case"]["by_slot"].sum())
    ):
        yield (warning if lost > 0.05 * detection.count.sum() else info)(
            "no_own_baseline",
            f"Left out: {counted(lost, 'later value')} ({lost / detection.count.sum():.0%}) whose participant lacks"
            " that feature at baseline. Leave out 'baseline' to keep them.",
        )
    for row in detection.layers[detection.layers["rises"]].itertuples():
        fitted = "detection_curve" in screening.methods
        where = f" in {row.layer}" * (len(panel.outcomes) > 1)
        advice = (
            "leave out 'baseline' to fit the detection curve"
            if panel.spec.baseline
            else "add detection_curve to 'methods'"
        )
        yield (info if fitted else warning)(
            "low_values_missing",
            f"Low values go missing{where}: detection rises from {row.low:.0%} in the least abundant fifth of features"
            f" to {row.high:.0%} in the most. Methods that assume values are missing at random then tend to shrink"
            f" effects{f', so the detection curve gives the main results{where}' if fitted else f'; {advice}'}.",
        )
    by_layer = detection.by_group.groupby(["column", "layer"], sort=False)[["features", "differ"]].sum().reset_index()
    for column, layer, features, differ in by_layer.itertuples(index=False):
        if differ > 0.05 * features and column not in panel.predictors:
            yield warning(
                "missing_by_batch",
                f"Detection{f' in {layer}' * (layer != MAIN)} differs by {column} for {differ / features:.0%} of"
                f" features. If {column} also shifts the values, add it to the predictors.",
            )
