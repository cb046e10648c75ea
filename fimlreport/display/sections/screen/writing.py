"""A screen's account of who and what was analysed, its assumptions, and a methods paragraph."""

from collections.abc import Iterator

from fimlreport import __version__
from fimlreport.analysis.screening.session import Screening
from fimlreport.display import words
from fimlreport.display.blocks import Block, Folded, Listing, Notes, Paragraph, table
from fimlreport.display.references import REFERENCES
from fimlreport.display.sections.methods import STANDARD_ERRORS, shareable
from fimlreport.display.sections.participants import account, columns_used
from fimlreport.display.sections.screen.phrases import LEADING_NOTES, Cells, counter, subject
from fimlreport.notes import counted, listed

CITED = {
    "Ahlmann-Eltze and Anders 2019": (
        "Ahlmann-Eltze C, Anders S (2019). proDA: probabilistic dropout analysis for identifying differentially"
        " abundant proteins in label-free mass spectrometry. bioRxiv 661496."
    ),
    "Benjamini and Hochberg 1995": (
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach to"
        " multiple testing. Journal of the Royal Statistical Society B 57, 289-300."
    ),
    "Smyth 2004": (
        "Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential expression in microarray"
        " experiments. Statistical Applications in Genetics and Molecular Biology 3, article 3."
    ),
}


def who_is_analysed(screening: Screening) -> Iterator[Block]:
    panel, statuses = screening.panel, screening.statuses
    yield account(panel)
    yield Paragraph(
        "Here a participant has a value in a layer if any feature was detected. Each feature uses those who have it."
    )
    if "status" in statuses:
        counts = statuses.groupby(["layers", "status"]).size().rename("features").reset_index()
        cells: Cells = {"Layers": lambda row: row.layers, "Joint model": lambda row: row.status}
        yield table("Every feature, accounted for.", counts, cells | {"Features": counter("features")}, 2)
    yield Notes([note for note in screening.notes if note.level == "info" and note.code not in LEADING_NOTES])
    readings = [Paragraph("; ".join(each.readings), f"{each.name}:") for each in panel.dataset.tables if each.readings]
    yield Folded("How the tables and columns were read", [*readings, columns_used(panel)])


def _curved(screening: Screening) -> str:
    return listed(dict.fromkeys(screening.panel.slots[slot][0] for slot in screening.curves))


def assumptions(screening: Screening) -> Iterator[Block]:
    yield Paragraph(
        "FIML assumes that, given the predictors and a feature's other values, whether a value is missing does not"
        " depend on what it would have been. Complete and available cases need more. No test of these data can confirm"
        " either.",
        "Missing at random.",
    )
    if screening.curves:
        yield Paragraph(
            f"In {_curved(screening)}, the chance of detection is taken to follow one curve for all features, which may"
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
    if screening.spec.moderate:
        yield Paragraph(
            "The features of a layer are taken to have variances from one distribution, toward which each is drawn."
            " That suits features on a common scale, such as log intensities.",
            "Related variances.",
        )
    yield Paragraph(
        f"About {words.percent(screening.level)} of the hits in each comparison are expected to be false, at most, if"
        " the models hold. The share is not controlled over several layers, visits or methods taken together.",
        "False discoveries.",
    )


def methods(screening: Screening) -> Iterator[Block]:
    text, record = " ".join(_sentences(screening)), screening.provenance
    yield Paragraph(text)
    yield Folded("References", [Paragraph(entry) for key, entry in sorted((REFERENCES | CITED).items()) if key in text])
    versions = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    repeat = [Paragraph(f"{versions}.", "Versions."), Paragraph(record["data_sha256"], "SHA-256 of the data.")]
    yield Folded("Versions, checksum and study file", [*repeat, Listing(shareable(screening.spec))])


def _sentences(screening: Screening) -> Iterator[str]:
    panel, spec = screening.panel, screening.spec
    layers = listed(map(words.scaled_name, panel.outcomes, panel.transforms))
    terms = spec.formula or listed(panel.predictors, 20)
    yield (
        f"We tested the {subject(screening)} on {counted(len(screening.statuses), 'feature')} ({layers})"
        f"{f' at {len(panel.visits)} visits' * bool(panel.visits)}, in {panel.analysed.sum():,} of"
        f" {counted(panel.participants_read, 'participant')}{f', with {terms} in the model' * bool(terms)}."
    )
    if screening.plan.alone:
        yield (
            "Each feature had its own linear regression among the participants who have it, which assumes that values"
            " are missing at random given the predictors (Little and Rubin 2019)."
        )
    elif "fiml" in screening.methods:
        yield (
            f"Each feature had its own normal regression, with {words.structure_text(spec.structures[0])} covariance"
            f" among its values, fitted by full-information {'restricted ' * (spec.likelihood == 'reml')}maximum"
            " likelihood (FIML), which assumes that values are missing at random (Little and Rubin 2019). Standard"
            f" errors {STANDARD_ERRORS[spec.standard_errors]}."
        )
        if changed := int(screening.statuses["status"].isin(["ridge prior", "simpler covariance"]).sum()):
            yield (
                f"For {counted(changed, 'feature')} with no regular maximum, we used a simpler covariance or a ridge"
                " prior worth one participant (Schafer 1997)."
            )
    if screening.curves:
        yield (
            f"Detection rose with abundance in {_curved(screening)}, so the main analysis there modelled it with a"
            " probit curve shared by the features, after Ahlmann-Eltze and Anders 2019."
        )
    if any(prior.df for prior in screening.grid("available_case").priors):
        yield "Variances were moderated across features by empirical Bayes (Smyth 2004)."
    yield (
        f"We controlled the false discovery rate at {100 * screening.level:g}% within each layer, visit and term"
        " (Benjamini and Hochberg 1995), and compared with complete and available cases. Analyses used fimlreport"
        f" {__version__}."
    )
