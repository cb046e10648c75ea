"""The assumptions and the methods paragraph of a study with `trend`."""

from collections.abc import Iterator

import numpy as np

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Block, Paragraph
from fimlreport.display.effects import scale_remark
from fimlreport.display.sections.relations.sentences import multiplicity_sentence
from fimlreport.display.sections.reproducibility import methods_blocks
from fimlreport.display.sections.sensitivity import shift_text
from fimlreport.display.sections.trend.follow_up import stopping_evidence
from fimlreport.display.wording import TrendWording
from fimlreport.models.trend.model import Trajectories, as_trend
from fimlreport.notes import counted, listed
from fimlreport.record.procedures import multiplicity_of
from fimlreport.record.study import record_of
from fimlreport.results.provenance import provenance
from fimlreport.version import __version__

ERRORS = {
    "observed": "came from the observed information (Kenward and Molenberghs 1998)",
    "expected": "came from the expected information",
    "kenward_roger": "were adjusted for small samples (Kenward and Roger 1997)",
    "robust": "were robust to the covariance (White 1982), and allowed for each participant's leverage",
    "clustered": "took only the blocks as independent (White 1982), and allowed for each one's leverage",
}
DEGREES_OF_FREEDOM = {
    "kenward_roger": "that method's degrees of freedom",
    "robust": "small-sample degrees of freedom (Bell and McCaffrey 2002)",
    "clustered": "small-sample degrees of freedom (Bell and McCaffrey 2002)",
}


def shape(panel: Panel) -> str:
    """Name the mean's shape over time."""
    series = panel.series
    assert series is not None
    if series.is_linear:
        return f"a line in {panel.spec.time}"
    return f"a natural cubic spline in {panel.spec.time}, with {series.trend.spline} df and knots at its quantiles"


def random_effects(panel: Panel, structure: str) -> str:
    """Name what each participant has of their own."""
    has_slopes = structure == "random_slopes"
    text = "a correlated random intercept and slope" if has_slopes else "a random intercept"
    if len(panel.outcomes) > 1:
        text += " for each outcome, all freely correlated"
    if panel.spec.block:
        text += f", a random intercept in common with the others of their {panel.spec.block}"
    return f"{text}, and independent errors"


def assumptions(analysis: Analysis) -> Iterator[Block]:
    """Yield a paragraph for each assumption that this study's results rest on."""
    panel = analysis.panel
    model = as_trend(analysis.fiml)
    given = listed([*panel.predictors[:6], "the participant's earlier values"], 8)
    yield Paragraph(
        f"The mixed model assumes that, given {given}, when someone comes and whether they stop do not depend on what"
        " would be found. No test of these data can confirm that; it fails if, say, people stop, or come early, because"
        " they have got worse since their last visit.",
        "Why values are missing.",
    )
    if model.series.stopped.any():
        text = "These need more: that stopping has nothing to do with the outcomes, beyond what the predictors explain."
        yield Paragraph(f"{text} {stopping_evidence(analysis.follow_up)}", "Completers.")
    yield Paragraph(
        "The trajectory is the mean of everyone's own course, continued over the whole period. It is not the mean among"
        " those still alive, and for anyone who died it describes only their rate while they lived.",
        "Whom it describes.",
    )
    own = random_effects(panel, model.attempt.structure)
    text = f"The mean is {shape(panel)}. Each participant has {own}, which are normal."
    if model.attempt.structure == "random_intercept":
        text += " So similar participants all have the same slope. If they do not, the intervals are far too narrow."
    if panel.beyond_limits:
        text += " Beyond a limit, their line and that normal shape are taken to go on as they do within it."
    apart = f", but for the level that their {panel.spec.block} shares" if panel.spec.block else ""
    yield Paragraph(f"{text} Participants are independent of each other{apart}.", "The model.")


def methods(analysis: Analysis) -> Iterator[Block]:
    """Yield a methods paragraph for a manuscript, with its references and provenance."""
    model = as_trend(analysis.fiml)
    sentences = [*_data(model), *_model(model), *_further_methods(analysis)]
    sentences += [multiplicity_sentence(multiplicity_of(analysis)), f"Analyses used fimlreport {__version__}."]
    yield from methods_blocks(" ".join(sentences), provenance(analysis.panel), analysis.panel.spec)


def _data(model: Trajectories) -> Iterator[str]:
    panel = model.panel
    series = model.series
    who = words.some_of(int(panel.analysed.sum()), panel.participants_read)
    values = counted(int(np.count_nonzero(~np.isnan(series.y))), "value")
    yield (
        f"We analysed {values} of {words.outcomes_text(panel)} from {who}, at the times when they were taken;"
        f" {panel.complete.sum():,} were followed {TrendWording(panel).followed}.{scale_remark(panel)}"
    )
    yield from (words.left_out_sentence(panel, part) for part in panel.set_aside if part.participants)


def _model(model: Trajectories) -> Iterator[str]:
    panel = model.panel
    spec = panel.spec
    series = model.series
    described = model.description
    how = words.likelihood_name(panel)
    yield f"We fitted a linear mixed model (Laird and Ware 1982) by {how}, in which the mean was {shape(panel)}."
    if not model.converged:
        yield "Its likelihood had no maximum."
        return
    level, slope = (
        listed((":".join(term) for term in terms), 20) for terms in (series.level_terms, series.slope_terms)
    )
    course = "slope" if series.is_linear else "course"
    if level and level == slope:
        yield f"Its level and {course} depended on {level}."
    elif level or slope:
        yield f"Its level depended on {level or 'no predictor'}, and its {course} on {slope or 'none'}."
    if series.changing:
        yield f"Each value was also adjusted for {listed(series.changing, 20)} at that visit."
    groups = described.groups
    separate = f", with separate variances for each group of {groups.by}" if len(model.group_names) > 1 else ""
    yield f"Each participant had {random_effects(panel, model.attempt.structure)}{separate}."
    if described.own_slopes:
        yield (
            f"The fit also let the effects of {listed(described.own_slopes)} differ with {groups.by}, and was then"
            " projected on the stated model by least squares."
        )
    if model.at_boundary:
        yield "The random effects' fitted covariance was singular."
    df = "normal intervals"
    if spec.degrees_of_freedom == "satterthwaite":
        df = DEGREES_OF_FREEDOM.get(described.errors, "approximate degrees of freedom (Satterthwaite 1946)")
    yield f"Standard errors {ERRORS[described.errors]}, with {df}."
    if "m" in model.facts:
        yield (
            f"Values beyond a limit were drawn {model.facts['m']:,} times from the model, beyond that limit, and the"
            " fits to the completed data were pooled (Rubin 1987)."
        )
    target = TrendWording(panel).estimand("slope")
    estimand = f"effect of {panel.focus.name} on the {target}" if panel.focus else f"mean {target}"
    yield f"We report the {estimand}, assuming that visits were timed and missed at random, given earlier values."


def _further_methods(analysis: Analysis) -> Iterator[str]:
    panel = analysis.panel
    if "complete_case" in analysis.results and record_of(analysis).counts.stopped:
        yield "For comparison we fitted the same model to the completers."
    if "available_case" in analysis.results:
        yield "We also analysed each participant's own least-squares slope."
    if "mi" in analysis.results and (facts := analysis.results["mi"].facts):
        yield f"We imputed the missed visits {facts['m']:,} times from the mixed model, and pooled (Rubin 1987)."
    if "delta" in analysis.results and len(analysis.sensitivity.delta.focus_curves):
        whose = listed((shift_text.whose(panel, shift) for shift in analysis.sensitivity.delta.shifts), 3, "and then")
        yield (
            f"In a pattern-mixture sensitivity analysis (Little and Rubin 2019) we gave {whose} an assumed change of"
            " slope from the last visit, and solved for the change at which a limit of the interval reached zero."
        )
