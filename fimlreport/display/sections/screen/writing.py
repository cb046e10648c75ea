"""A screen's account of who and what was analysed, its assumptions, and a methods paragraph."""

from collections.abc import Iterator

from fimlreport.data.screen.links import MAIN
from fimlreport.display import words
from fimlreport.display.blocks import Block, Cells, Folded, Notes, Paragraph, table
from fimlreport.display.sections.likelihood_text import STANDARD_ERRORS
from fimlreport.display.sections.participants import account, columns_used
from fimlreport.display.sections.reproducibility import methods_blocks
from fimlreport.display.sections.screen.phrases import LEADING_NOTES, counter, dimensions, layer_name, scales, subject
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import Screening
from fimlreport.screening.statuses import RIDGED, SIMPLER
from fimlreport.version import __version__

SAID_ELSEWHERE = (*LEADING_NOTES, "nothing_to_borrow", "subset")


def who_is_analysed(screening: Screening) -> Iterator[Block]:
    panel = screening.panel
    statuses = screening.statuses
    yield account(panel)
    if screening.detection.layers["not_detected"].any():
        yield Paragraph(
            "That table counts samples that were run. A feature's own complete cases are those who also have all of its"
            " values."
        )
    if "status" in statuses and len(statuses.drop_duplicates(["layers", "status"])) > 1:
        counts = statuses.groupby(["layers", "status"]).size().rename("features").reset_index()
        cells: Cells = {"Layers": lambda row: row.layers} if len(screening.features.layers) > 1 else {}
        cells["FIML's fit"] = lambda row: row.status
        yield table("Every feature, accounted for.", counts, cells | {"Features": counter("features")}, len(cells))
    yield Notes([note for note in screening.notes if note.level == "info" and note.code not in SAID_ELSEWHERE])
    readings = [Paragraph("; ".join(each.readings), f"{each.name}:") for each in panel.dataset.tables if each.readings]
    yield Folded("How the tables and columns were read", [*readings, columns_used(panel)])


def _curved(screening: Screening) -> str:
    """' in protein', or nothing where there is only one layer."""
    layers = dict.fromkeys(layer_name(screening, screening.panel.slots[slot][0]) for slot in screening.curves)
    return f" in {listed(layers)}" * (len(screening.features.layers) > 1)


def assumptions(screening: Screening) -> Iterator[Block]:
    if screening.detection.anything_missing:
        yield Paragraph(
            "FIML assumes that, given the predictors"
            + " and a feature's other values" * screening.borrows
            + ", whether a value is missing does not depend on what it would have been."
            + " Complete and available cases assume that given the predictors alone." * screening.borrows
            + " No test of these data can confirm it.",
            "Missing at random.",
        )
    if screening.curves:
        yield Paragraph(
            f"The chance of detection{_curved(screening)} is taken to follow one curve for all features, which may"
            " lie higher or lower in each sample. It fails for a feature with a limit of its own, or one that a whole"
            " batch loses for another reason. Samples that were not run are left out of it.",
            "One detection curve.",
        )
    yield Paragraph(
        "Values are analysed as given, after any transform. Nothing normalises them, so a difference in loading or"
        " batch between groups shows as an effect in every feature. Residuals are taken to be normal, and participants"
        " independent.",
        "Comparable samples.",
    )
    if _moderated(screening):
        yield Paragraph(
            "The features of a layer are taken to have variances from one distribution, toward which each is drawn."
            " That suits features on a common scale, such as log intensities.",
            "Related variances.",
        )
    yield Paragraph(
        f"If the models hold, at most {words.percent(screening.level)} of the hits in each comparison are false, on"
        " average. The share is not controlled over several layers, visits or methods taken together.",
        "False discoveries.",
    )


def methods(screening: Screening) -> Iterator[Block]:
    return methods_blocks(" ".join(_sentences(screening)), screening.provenance, screening.spec)


def _moderated(screening: Screening) -> bool:
    return any(prior.df for prior in screening.grid("available_case").priors)


def _sentences(screening: Screening) -> Iterator[str]:
    panel = screening.panel
    spec = screening.spec
    analysed = int(screening.panel.analysed.sum())
    layers = listed(layer_name(screening, layer) for layer in panel.outcomes) * (panel.outcomes != (MAIN,))
    others = panel.adjusted_for
    model = (
        f", with the model {spec.formula}" if spec.formula else f", adjusting for {listed(others, 20)}" * bool(others)
    )
    features = counted(len(screening.statuses), "feature") + f" ({layers})" * bool(layers)
    visits = f" at {len(panel.visits)} visits" * (len(panel.visits) > 1)
    who = f"{analysed:,} of " * (analysed < panel.participants_read) + counted(panel.participants_read, "participant")
    yield f"We tested the {subject(screening)} on {features}{visits}, in {who}{model}."
    if scale := scales(screening):
        yield f"Values were transformed by {scale}."
    if spec.baseline:
        yield (
            f"Each feature was analysed as change from {spec.time} {spec.baseline}, adjusting for its value there,"
            " among those who have that."
        )
    if screening.curves:
        yield (
            f"Detection rose with abundance{_curved(screening)}, so each feature's"
            f" regression{' there' * bool(_curved(screening))} took undetected values as probably low, through a probit"
            " curve of detection that the features share (Ahlmann-Eltze and Anders 2019)."
        )
    if not screening.borrows or "fiml" not in screening.methods:
        yield (
            f"Each feature {'also ' * bool(screening.curves)}had a linear regression among the participants who have"
            " it, which assumes that values are missing at random given the predictors (Little and Rubin 2019)."
        )
    else:
        yield from _joint_model(screening)
    if _moderated(screening):
        yield "Variances were moderated across features by empirical Bayes (Smyth 2004)."
    families = dict.fromkeys(["layer"] * (len(panel.outcomes) > 1) + dimensions(screening))
    within = f" within each {listed(families)}" * bool(families)
    yield (
        f"We controlled the false discovery rate at {100 * screening.level:g}%{within} (Benjamini and Hochberg"
        f" 1995){', and compared with complete and available cases' * screening.borrows}. Analyses used fimlreport"
        f" {__version__}."
    )


def _joint_model(screening: Screening) -> Iterator[str]:
    spec = screening.spec
    yield (
        f"Each feature {'also ' * bool(screening.curves)}had its own normal regression, with"
        f" {words.structure_text(spec.structures[0])} covariance among its values, fitted by full-information"
        f" {'restricted ' * (spec.likelihood == 'reml')}maximum likelihood (FIML), which assumes that values are"
        f" missing at random (Little and Rubin 2019). Standard errors {STANDARD_ERRORS[spec.standard_errors]}."
    )
    if changed := int(screening.statuses["status"].isin([RIDGED, SIMPLER]).sum()):
        yield (
            f"For {counted(changed, 'feature')} with no regular maximum, we used a simpler covariance or a ridge"
            " prior worth one participant (Schafer 1997)."
        )
