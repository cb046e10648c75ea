"""What a screen with `trend` says in place of its sentences on visits."""

from collections.abc import Iterator

from fimlreport.data.blocks import has_block_robust_errors
from fimlreport.display import words
from fimlreport.display.blocks import Block, Paragraph, table
from fimlreport.display.sections.screen.labels import counter, layer_cells
from fimlreport.display.sections.trend.methods import ERRORS, random_effects, shape
from fimlreport.display.wording import TrendWording
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import Screening

COMPARED = (
    "FIML is a mixed model of each feature's values, at the times when they were taken. Available cases take a line"
    " through each participant's values, and count every slope alike; a spline has no such comparison."
)
HOW_TO_SHIFT = "That is not worked out in a screen with 'trend'. Screen.feature(name) gives any hit its tipping point."


def what_is_missing(screening: Screening) -> Iterator[Block]:
    """Yield how many stopped coming, and how many of the values sought were not detected."""
    panel = screening.panel
    series = panel.series
    assert series is not None
    yield Paragraph(
        f"{series.stopped.sum():,} of {counted(int(panel.analysed.sum()), 'participant')} were not followed"
        f" {TrendWording(panel).followed}."
    )
    cells = layer_cells(screening) | {
        "Features": counter("features"),
        "Samples run": counter("run"),
        "Values not detected": lambda row: words.percent(row.not_detected),
    }
    layers = screening.detection.layers[["layer", "features", "run", "not_detected"]]
    yield table("Missing values in the samples that were run.", layers, cells, len(cells) - 3)


def model_sentences(screening: Screening) -> Iterator[str]:
    """Yield the methods paragraph's sentences on each feature's model."""
    panel = screening.panel
    spec = screening.spec
    errors = "clustered" if has_block_robust_errors(panel) else spec.standard_errors
    yield (
        f"Each feature had its own linear mixed model (Laird and Ware 1982), fitted by"
        f" {words.likelihood_name(screening.panel)}, in which the mean was {shape(panel)}"
        f" and each participant had {random_effects(panel, spec.structures[0])}. That assumes that values are"
        f" missing at random (Little and Rubin 2019). Standard errors {ERRORS[errors]}."
    )
    if panel.series and panel.series.changing:
        yield f"Each value was also adjusted for {listed(panel.series.changing, 20)} at that visit."
    if singular := int(screening.statuses["boundary"].sum()):
        yield f"For {counted(singular, 'feature')}, the random effects' fitted covariance was singular."
