"""A screen's notes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fimlreport.analysis.screening import statuses
from fimlreport.engine.moderation import FEWEST
from fimlreport.notes import Note, counted, info, listed, warning

if TYPE_CHECKING:
    from fimlreport.analysis.screening.session import Screening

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
    if screening.panel.focus is None and not screening.panel.visits:
        yield warning(
            "no_focus", "The study has no predictor, so each test only asks whether a feature's mean is zero."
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
