"""A screen's notes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fimlreport.analysis.screening import statuses
from fimlreport.analysis.screening.hits import FAMILY
from fimlreport.data.panel import slot_name
from fimlreport.engine.moderation import FEWEST
from fimlreport.notes import Note, counted, info, listed, warning

if TYPE_CHECKING:
    from fimlreport.analysis.screening.session import Screening

MANY_FEATURES, ONE_SIDED = 200, 2 / 3  # effects, and the share of them with one sign that earns a note
STATUS_NOTES = {
    statuses.FAILED: "no joint model reached a regular maximum, so FIML has no estimates",
    statuses.NOTHING: "FIML can estimate no effect of interest: the values are too few, constant, or in one group only",
    statuses.PARTLY: "some effects are not estimable: those values are too few, constant, or in one group only",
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
    if screening.panel.focus is None:
        return
    tested = screening.effects.dropna(subset="estimate")
    signs = (tested["estimate"] > 0).groupby([tested[key] for key in FAMILY], sort=False).agg(["mean", "size"])
    signs = signs.assign(share=np.maximum(signs["mean"], 1 - signs["mean"])).reset_index()
    signs = signs[(signs["size"] >= MANY_FEATURES) & (signs["share"] > ONE_SIDED)]
    for row in signs.nlargest(1, "share").to_dict("records"):
        yield info(
            "one_sided",
            f"In {slot_name(row['layer'], row['time'], screening.spec.time)}, {row['share']:.0%} of the features have"
            f" an effect of {row['term']} {'above' if row['mean'] > 0.5 else 'below'} zero. A difference in loading or"
            " batch would do that, and would give false hits. Check that the samples are normalised.",
        )


def _about_data(screening: "Screening") -> Iterator[Note]:
    detection, panel = screening.detection, screening.panel
    if screening.spec.incomplete_predictors != "drop" and any(n.code == "incomplete_predictor" for n in panel.notes):
        yield info(
            "predictors_not_modelled", "A screen does not model incomplete predictors; it sets those rows aside."
        )
    for row in detection.layers[detection.layers["rises"]].itertuples():
        fitted = "detection_curve" in screening.methods
        yield (info if fitted else warning)(
            "low_values_missing",
            f"In {row.layer}, detection rises with abundance, from {row.low:.0%} in the lowest fifth of features to"
            f" {row.high:.0%} in the highest. Methods that assume values are missing at random then tend to shrink"
            f" effects{', so the detection curve leads there' if fitted else '; add detection_curve to methods'}.",
        )
    by_layer = detection.by_group.groupby(["column", "layer"], sort=False)[["features", "differ"]].sum().reset_index()
    for row in by_layer[by_layer["differ"] > 0.05 * by_layer["features"]].itertuples():
        if row.column not in panel.predictors:
            yield warning(
                "missing_by_batch",
                f"In {row.layer}, detection differs by {row.column} for {row.differ / row.features:.0%} of features."  # type: ignore[operator]
                f" If {row.column} also shifts the values, add it to the predictors.",
            )
