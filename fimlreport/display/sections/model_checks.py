"""Can the data support the model?"""

from collections.abc import Iterator

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.binning import SMALLEST_CELL
from fimlreport.display import words
from fimlreport.display.blocks import Block, Figure, Folded, Notes, Paragraph, folded_if_long, table
from fimlreport.display.effects import effect_text
from fimlreport.models.fiml import as_joint
from fimlreport.models.registry import unsupported
from fimlreport.notes import counted, listed

MOST_CURVES = 6


def model_checks(analysis: Analysis) -> Iterator[Block]:
    """Yield the checks of convergence, overlap, residuals and covariance structure."""
    if reason := unsupported(analysis.panel, "checks"):
        yield Paragraph(f"The model is not checked: {reason}.")
        return
    checks = analysis.checks
    yield Paragraph(f"{convergence(analysis)} {_influence(analysis)}".strip())
    yield Notes([note for note in checks.notes if note.level == "info"])
    if len(checks.thin_pairs):
        cells = {
            "Pair": lambda row: f"{row.first} and {row.second}",
            "Participants with both": lambda row: words.count(row.together),
        }
        yield folded_if_long(
            "Pairs that are rarely measured together",
            table("Pairs that are rarely or never measured together.", checks.thin_pairs, cells),
        )
    if len(checks.ranges):
        cells = {
            "Predictor": lambda row: row.predictor,
            "Among those with": lambda row: row.slot,
            "Their middle 90%": lambda row: words.span(row.low, row.high),
            "Everyone's": lambda row: words.span(row.overall_low, row.overall_high),
            "Covered": lambda row: words.percent(row.coverage),
        }
        caption = (
            "Each numeric predictor's range among those with each outcome. Where it does not cover everyone's, the fit"
            " extrapolates."
        )
        yield Folded("Predictors' ranges among those with each outcome", [table(caption, checks.ranges, cells, 2)])
    yield from _residuals(analysis)
    yield from _structures(analysis)


def _influence(analysis: Analysis) -> str:
    panel = analysis.panel
    checks = analysis.checks
    private = panel.spec.include_participants
    if not len(checks.influence) or (not private and any(note.code == "influential" for note in checks.notes)):
        return ""
    most = checks.influence.iloc[0]
    who = f"participant {panel.participant_ids()[most['participant']]}" if private else "one participant"
    return (
        f"Leaving out {who} would move an estimate by at most about {words.fixed(most['largest_shift'], 1)} standard"
        f" errors, for the {effect_text(panel, (most['outcome'], most['time'], most['term']))}."
    )


def convergence(analysis: Analysis) -> str:
    if (block := analysis.panel.spec.block) and analysis.fiml.converged:
        return f"The model converged. Its residuals are those within each {block}, after its predicted intercept."
    if block:
        return "The model could not be fitted. The warnings in the summary say why."
    model = as_joint(analysis.fiml).model
    if not model.converged:
        return "The joint model could not be fitted. The warnings in the summary say why."
    text = "The model converged"
    if len(model.design.owner) > 1:
        text = f"The model, with {words.article(words.structure_text(model.structure))} covariance, converged"
    text += " only with a ridge prior, which pulls its correlations towards zero." if model.ridge else "."
    if model.rejected and not model.ridge:
        text = f"The data cannot support {words.article(words.structure_text(model.rejected[0]))} covariance. {text}"
    together = model.together[model.together > 0]
    if len(model.design.owner) > 1 and not len(analysis.checks.thin_pairs):
        text += (
            f" Every pair of values was measured together in at least {counted(int(together.min()), 'participant')}."
        )
    return text


def _residuals(analysis: Analysis) -> Iterator[Block]:
    from fimlreport.display.figures.residuals import residual_chart

    checks = analysis.checks
    if not len(shape := checks.shape):
        return
    departure = shape["skewness"].abs() + shape["excess_kurtosis"].abs() / 4
    drawn = list(shape.loc[departure.nlargest(MOST_CURVES).index.sort_values(), "outcome"])
    shaped = [name for name in analysis.panel.outcomes if analysis.panel.scale_of(name) != "binary"]
    few = [name for name in shaped if name not in set(shape["outcome"])]
    binned = bool(checks.residuals["outcome"].duplicated().any())  # with no predictor, all fitted values are one
    caption = (
        "A residual is a value's distance from what the model expects. In the Q-Q plot, normal residuals follow the"
        " diagonal; a bend is skew."
    )
    if binned:
        caption += " Beside it, the means should stay near 0 and the SDs near 1."
    caption += f" Each point stands for at least {SMALLEST_CELL} values."
    if len(drawn) < len(shape):
        caption += f" The {len(drawn)} outcomes furthest from normal are drawn."
    if few:
        caption += f" Too few values to draw: {listed(few)}."
    alt = f"Q-Q plot{' and binned residual plot' if binned else ''} of {counted(len(drawn), 'outcome')}."
    chart = residual_chart(checks.quantiles, checks.residuals if binned else None, drawn)
    data = pd.concat([checks.quantiles, checks.residuals])
    yield Figure(chart, "Shape and spread of the residuals", caption, alt, data)
    cells = {
        "Outcome": lambda row: row.outcome,
        "Values": lambda row: words.count(row.n),
        "Skewness": lambda row: words.fixed(row.skewness),
        "Excess kurtosis": lambda row: words.fixed(row.excess_kurtosis),
        "Beyond 4 SD": lambda row: words.count(row.beyond_4_sd),
    }
    yield Folded(
        "Skewness and tails", [table("The residuals' shape. All three are near zero for normal data.", shape, cells)]
    )


def _structures(analysis: Analysis) -> Iterator[Block]:
    if unsupported(analysis.panel, "refitting") or len(structures := analysis.structures) < 2:
        return
    best = {name: structures[name].min() for name in ("aic", "bic")}
    cells = {
        "Structure": lambda row: words.structure_text(row.structure) + (" (used)" if row.used else ""),
        "Parameters": lambda row: words.count(row.parameters),
        "AIC above the best": lambda row: "no fit" if pd.isna(row.aic) else words.fixed(row.aic - best["aic"], 1),
        "BIC above the best": lambda row: words.fixed(row.bic - best["bic"], 1),
    }
    caption = (
        "Other covariances for the same values; lower is better. Choosing one after seeing its effects would make the"
        " intervals too narrow."
    )
    yield Folded("Other covariance structures, by AIC and BIC", [table(caption, structures, cells)])
