"""The table of sections. An entry gives a section its place in the report, its tab in the explorer and its method.

A report's notebook is put together before NumPy and pandas are loaded, so an entry names its functions and does not
import them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

from fimlreport.display import Place
from fimlreport.spec import Spec


@dataclass(frozen=True)
class Section:
    """One section of a report."""

    name: str  # of the method of `Study` or `Screen` that shows it
    heading: str  # in the report; with none, the section continues the one before it
    tab: str  # in the explorer, which does not show a section with none
    parts: tuple[str, ...]  # each is 'module:function' in `display.sections`, and yields blocks from an analysis
    place: Place = "appendix"  # of its blocks, until it yields a `Placement`; a section with no heading has no say
    heading_with_visits: str = ""  # if a study with visits has another
    heading_without_fiml: str = ""  # if a study whose `methods` leave FIML out has another
    details: tuple[str, ...] = ()  # the names of the sections in the appendix to which it links

    def functions(self) -> list[Callable[..., Any]]:
        """Import and return the functions that `parts` names."""
        return [resolve_name(f"fimlreport.display.sections.{part}") for part in self.parts]

    def heading_for(self, spec: Spec) -> str:
        if (
            self.heading_without_fiml
            and spec.methods
            and {"fiml", "fiml_auxiliary", "censored"}.isdisjoint(spec.methods)
        ):
            return self.heading_without_fiml
        return self.heading_with_visits if spec.time and self.heading_with_visits else self.heading


def _with_parts(sections: tuple[Section, ...], **parts: str) -> tuple[Section, ...]:
    """Return the sections, with another function behind each of those that are named."""
    return tuple(replace(each, parts=(parts[each.name],)) if each.name in parts else each for each in sections)


BODY = (
    Section("flow", "Who was analysed", "", ("overview.flow:flow",), "body", details=("baseline",)),
    Section(
        "missing_in_brief", "The missing data", "", ("overview.missing:missing",), "body", details=("missing_values",)
    ),
    Section(
        "every_method", "By every method", "", ("overview.every_method:every_method",), "body", details=("compare",)
    ),
    Section(
        "sliders",
        "What if the missing values differ?",
        "",
        ("overview.sliders:sliders",),
        "body",
        details=("sensitivity",),
    ),
    Section("methods_in_brief", "Methods", "", ("overview.methods:methods",), "body", details=("methods",)),
)
PARTICIPANTS = (
    Section("participants", "Everyone accounted for", "Data", ("participants:participants",)),
    Section("baseline", "Baseline characteristics", "Data", ("baseline:baseline",)),
)
STUDY_SECTIONS = (
    Section("summary", "Summary", "Summary", ("overview.first_screen:first_screen", "summary:summary"), "first_screen"),
    *BODY,
    *PARTICIPANTS,
    Section(
        "missing_values",
        "What is missing",
        "Missingness",
        ("missing:what_is_missing",),
        heading_with_visits="What is missing: visits, gaps and dropout",
    ),
    Section(
        "missingness_predictors",
        "What goes with being missing",
        "Missingness",
        ("observation:what_goes_with_missing", "observation:candidate_auxiliaries"),
    ),
    Section("checks", "Can the data support the model?", "Checks", ("model_checks:model_checks",)),
    Section("bootstrap", "", "Checks", ("bootstrap:bootstrap",)),
    Section("limits", "Values beyond the assay's limits", "Limits", ("limits:beyond_limits",)),
    Section(
        "compare",
        "FIML against complete cases",
        "Comparison",
        ("comparison:method_comparison",),
        heading_with_visits="FIML against complete cases, visit by visit",
        heading_without_fiml="The methods side by side",
    ),
    Section("multiplicity", "", "Comparison", ("relations.multiplicity:multiplicity",)),
    Section("correlations", "How the outcomes relate", "Relations", ("relations.correlations:correlations",)),
    Section("paths", "Paths between outcomes", "Relations", ("relations.paths:paths",)),
    Section("subgroups", "The effect in subgroups", "Relations", ("relations.subgroups:subgroups",)),
    Section("imputation", "Multiple imputation", "Imputation", ("imputation:imputation", "association:association")),
    Section("weighting", "Weighting", "Comparison", ("weighting:weighting",)),
    Section(
        "sensitivity",
        "If values are not missing at random",
        "Sensitivity",
        (
            "sensitivity.delta:delta_adjustment",
            "sensitivity.association:delta_in_association",
            "sensitivity.reference_based:reference_based",
            "sensitivity.selection:selection_model",
        ),
    ),
    Section("scenarios", "Scenarios side by side", "Scenarios", ()),  # its view supplies the other analyses
    Section("own_patterns", "On this study's own patterns", "Planning", ("own_patterns:own_patterns",)),
    Section("measure_next", "What to measure next", "Planning", ("next_assays:next_assays",)),
    Section("assumptions", "Assumptions", "Assumptions", ("assumptions:assumptions",)),
    Section("methods", "Methods for a manuscript", "Assumptions", ("methods:methods",)),
)
# A study with `trend` has these in place of the sections of the same names, and none of the others.
TREND_SECTIONS = (
    Section("summary", "Summary", "Summary", ("trend.overview:first_screen", "trend.summary:summary"), "first_screen"),
    *_with_parts(BODY, missing_in_brief="trend.overview:missing", methods_in_brief="trend.overview:methods"),
    *PARTICIPANTS,
    Section("missing_values", "Who stops coming", "Missingness", ("trend.follow_up:who_stops",)),
    Section(
        "missingness_predictors",
        "What goes with stopping, and with the time between visits",
        "Missingness",
        ("trend.follow_up:what_goes_with_stopping", "trend.follow_up:visit_timing"),
    ),
    Section("compare", "The mixed model against simpler analyses", "Comparison", ("trend.estimates:comparison",)),
    Section("sensitivity", "If those who stopped changed course", "Sensitivity", ("trend.sensitivity:slope_delta",)),
    Section("checks", "Can the data support the model?", "Checks", ("trend.estimates:checks",)),
    Section("bootstrap", "", "Checks", ("bootstrap:bootstrap",)),
    Section("limits", "Values beyond the assay's limits", "Limits", ("trend.drawn_values:beyond_limits",)),
    Section("imputation", "Multiple imputation", "Imputation", ("trend.drawn_values:imputation",)),
    Section("own_patterns", "On this study's own patterns", "Planning", ("own_patterns:own_patterns_of_trend",)),
    Section("scenarios", "Scenarios side by side", "Scenarios", ()),
    Section("assumptions", "Assumptions", "Assumptions", ("trend.methods:assumptions",)),
    Section("methods", "Methods for a manuscript", "Assumptions", ("trend.methods:methods",)),
)
SCREEN_SECTIONS = (
    Section("summary", "Summary", "Summary", ("screen.summary:summary",), "first_screen"),
    Section("top_features", "Every feature", "Top features", ("screen.top_features:top_features",), "body"),
    Section("one_group_only", "Seen in one group only", "In one group only", ("screen.findings:one_group_only",)),
    Section("compare", "The methods side by side", "Comparison", ("screen.findings:comparison",)),
    Section("layer_relations", "How the layers relate", "Relations", ("screen.relations:relations",)),
    Section(
        "missingness",
        "What is missing",
        "Missingness",
        ("screen.missing:what_is_missing", "screen.borrowing:who_lacks_a_layer"),
    ),
    Section("sample_checks", "Are the samples comparable?", "Data", ("screen.samples:sample_checks",), "body"),
    Section("borrowing", "What was borrowed", "Missingness", ("screen.borrowing:what_was_borrowed",), "body"),
    Section("flow", "What was analysed", "", ("overview.flow:flow",)),
    Section("baseline", "", "Data", ("baseline:baseline",)),
    Section("participants", "Everything accounted for", "Data", ("screen.samples:who_is_analysed",)),
    Section("assumptions", "Assumptions", "Assumptions", ("screen.methods:assumptions",)),
    Section("methods", "Methods for a manuscript", "Assumptions", ("screen.methods:methods",)),
)


TREND_SCREEN_SECTIONS = _with_parts(
    tuple(section for section in SCREEN_SECTIONS if section.name not in ("one_group_only", "borrowing")),
    missingness="screen.missing:what_is_missing_in_trend",
)


def sections_of(spec: Spec) -> tuple[Section, ...]:
    """Return the sections of this study's report, in order."""
    if spec.screen:
        return TREND_SCREEN_SECTIONS if spec.trend else SCREEN_SECTIONS
    return TREND_SECTIONS if spec.trend else STUDY_SECTIONS
