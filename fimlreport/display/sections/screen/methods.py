"""A screen's methods paragraph, and the assumptions of those methods."""

from collections.abc import Iterator

from fimlreport.data.screen.links import MAIN
from fimlreport.display import words
from fimlreport.display.blocks import Block, Paragraph
from fimlreport.display.sections.reproducibility import methods_blocks
from fimlreport.display.sections.screen.labels import dimensions, layer_name, scales
from fimlreport.display.sections.screen.wording import screen_wording
from fimlreport.notes import counted, listed
from fimlreport.screening.analysis import Screening
from fimlreport.screening.keys import CENSORED, CURVE
from fimlreport.version import __version__

NORMALISED = {
    "median": "were centred on their median deviation from the features' means",
    "quantile": "were quantile normalised (Bolstad and others 2003)",
    "counts": (
        "were scaled to counts per million by TMM (Robinson and Oshlack 2010), after features with low counts were"
        " removed, and values had voom's precision weights (Law and others 2014)"
    ),
}


def _curved(screening: Screening) -> str:
    """Say where the curve is fitted, as ' in protein', or nothing where there is only one layer."""
    layers = dict.fromkeys(layer_name(screening, screening.panel.slots[slot][0]) for slot in screening.fits.curves)
    return f" in {listed(layers)}" if len(screening.features.layers) > 1 else ""


def assumptions(screening: Screening) -> Iterator[Block]:
    if screening.detection.anything_missing:
        given = "the predictors and a feature's other values" if screening.fits.borrows else "the predictors"
        text = f"FIML assumes that, given {given}, whether a value is missing does not depend on what it would have"
        text += f" been.{screen_wording(screening).simpler_assumption}"
        yield Paragraph(f"{text} No test of these data can confirm it.", "Missing at random.")
    if screening.fits.kernels:
        yield Paragraph(
            "FIML with auxiliaries asks less: whether a sample has a layer may also depend on its other layers and any"
            " auxiliary columns. It takes each feature to go with those in the same way in the samples that lack it,"
            " and in every group. Its hits can be false if samples were lost for a reason that no layer shows.",
            "Borrowing from whole layers.",
        )
    if screening.fits.curves:
        yield Paragraph(
            f"The chance of detection{_curved(screening)} is taken to follow one curve for all features, which may"
            " lie higher or lower in each sample. It fails for a feature with a limit of its own, or one that a whole"
            " batch loses for another reason. Samples that were not run are left out of it.",
            "One detection curve.",
        )
    if CENSORED in screening.fits.methods:
        text = (
            "A value beyond a limit is taken to lie in the tail of the same normal distribution as the measured ones."
        )
        yield Paragraph(text, "Known limits.")
    text = "Values were not normalised, so a difference in loading between groups shows as an effect in every feature."
    if screening.features.normalisation:
        text = "Normalising assumes that most features do not change. A shift that all share goes with the loading."
    independent = f"{screening.spec.unit}s independent"
    if screening.spec.block:
        independent += f" but for their {screening.spec.block}"
    yield Paragraph(f"{text} Residuals are taken to be normal, and {independent}.", "Comparable samples.")
    if screening.fits.moderated:
        yield Paragraph(
            "The features of a layer are taken to have variances from one distribution, toward which each is drawn."
            " That suits features on a common scale, such as log intensities.",
            "Related variances.",
        )
    yield Paragraph(
        f"If the models hold, at most {words.percent(screening.fits.fdr)} of the hits in each comparison are false, on"
        " average. The share is not controlled over several layers, visits or methods taken together.",
        "False discoveries.",
    )


def methods(screening: Screening) -> Iterator[Block]:
    return methods_blocks(" ".join(_sentences(screening)), screening.fits.provenance, screening.spec)


def _sentences(screening: Screening) -> Iterator[str]:
    panel = screening.panel
    spec = screening.spec
    wording = screen_wording(screening)
    text = f"We tested the {wording.subject} on {counted(len(screening.statuses), 'feature')}"
    if panel.outcomes != (MAIN,):
        text += f" ({listed(layer_name(screening, layer) for layer in panel.outcomes)})"
    if len(panel.visits) > 1:
        text += f" at {len(panel.visits)} visits"
    text += f", in {words.some_of(int(panel.analysed.sum()), panel.participants_read, spec.unit)}"
    if panel.formula:
        text += f", with the model {panel.formula}"
    elif panel.adjusted_for:
        text += f", adjusting for {listed(panel.adjusted_for, 20)}"
    yield f"{text}."
    for part in panel.set_aside:
        if part.lack_predictor and part.participants:
            yield words.left_out_sentence(panel, part)
    if spec.windows:
        yield words.windows_sentence(panel)
    if scale := scales(screening):
        yield f"Values were transformed by {scale}."
    for layer, method in screening.features.normalisation.items():
        yield f"{'Samples' if layer == MAIN else f'In {layer}, samples'} {NORMALISED[method]}."
    if screening.fits.shared.blocked:
        yield f"Each regression had a random intercept for each {spec.block}."
    if CENSORED in screening.fits.methods:
        yield "Values beyond a known limit were analysed as censored (Tobin 1958)."
    if screening.fits.borrows and (screening.fits.shared.blocked or {CURVE, CENSORED} & set(screening.fits.methods)):
        yield "A feature that lacked values borrowed from its others through a factored likelihood (Anderson 1957)."
    if spec.baseline:
        yield (
            f"Each feature was analysed as change from {spec.time} {spec.baseline}, adjusting for its value there,"
            " among those who have that."
        )
    if screening.fits.curves:
        yield (
            f"Detection rose with abundance{_curved(screening)}, so each feature's"
            f" regression{' there' if _curved(screening) else ''} took undetected values as probably low,"
            " through a probit curve of detection that the features share (Ahlmann-Eltze and Anders 2019)."
        )
    yield from wording.model_sentences()
    if len(screening.relations):
        paths = ", and its direct and indirect effects (Cheung 2007)," if spec.paths and panel.focus else ""
        yield f"The correlations between a feature's layers{paths} came from its joint model, unmoderated."
    if screening.fits.kernels:
        layers = dict.fromkeys(layer_name(screening, layer) for layer in screening.borrowing["layer"])
        lenders = dict.fromkeys(layer_name(screening, name) for own in screening.borrowing["lenders"] for name in own)
        yield (
            f"Estimates for {listed(layers)} were then corrected for the missing values by a kernel regression on"
            f" whichever of {listed(lenders)} a sample had, fitted as a mixed model (Liu and others 2007), which"
            " assumes that values are missing at random given those."
        )
    if screening.fits.moderated:
        yield "Variances were moderated across features by empirical Bayes (Smyth 2004)."
    families = dict.fromkeys(["layer", *dimensions(screening)] if len(panel.outcomes) > 1 else dimensions(screening))
    within = f" within each {listed(families)}" if families else ""
    yield f"We controlled the false discovery rate at {100 * screening.fits.fdr:g}%{within}"
    yield f"(Benjamini and Hochberg 1995){wording.compared_with}. Analyses used fimlreport {__version__}."
