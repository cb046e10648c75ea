"""The study description. Study-file keys, Python keywords and command-line flags all come from `Spec`."""

from collections import Counter
from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fimlreport.errors import InputError
from fimlreport.spec.groups import (
    Association,
    Imputation,
    Limits,
    MeasureNext,
    Sensitivity,
    Simulation,
    Trend,
    Weighting,
)
from fimlreport.spec.methods import MethodName, Primary
from fimlreport.spec.options import Names, Options, Text, many, validated
from fimlreport.spec.source import InMemory, Source

Transform = Literal["log", "log2", "log10", "log1p", "sqrt"]
Covariance = Literal[
    "unstructured",
    "diagonal",
    "factor",
    "compound_symmetry",
    "compound_symmetry_heterogeneous",
    "ar1",
    "ar1_heterogeneous",
    "toeplitz",
    "toeplitz_heterogeneous",
    "ante_dependence",
    "ante_dependence_heterogeneous",
    "spatial_exponential",
    "random_slopes",
    "random_intercept",
]
Matrix = tuple[tuple[float, ...], ...]
Keys = dict[str, Any]  # a study as plain values, not yet validated
ONE_FILE = ("data", "feature_map")  # the keys that name a file, besides those under `layers`
# No scenario may change these.
SHARED = ("title", "data", "layers", "feature_map", "screen", "scenarios", "include_participants", "word")
DEFAULT = (None, "", "null", "~")  # a study file's values arrive as text
NEED_TIME = ("trend", "visits", "windows", "visit_columns", "eligible_until", "baseline")


def _none_as_blank(values: Any) -> Any:
    values = [values] if values is None else many(values)
    return ["" if value is None else value for value in values] if isinstance(values, list | tuple) else values


def _check_windows(windows: Mapping[str, tuple[float, ...]]) -> None:
    for name, times in windows.items():
        if len(times) != 3 or list(times) != sorted(times):
            raise ValueError(f"'windows: {name}' takes its first, target and last time in order, as [150, 180, 210].")
    for earlier, later in pairwise(sorted(windows, key=windows.__getitem__)):
        if windows[earlier][2] >= windows[later][0]:
            raise ValueError(
                f"'windows' may not overlap, and both ends count: '{earlier}' ends at {windows[earlier][2]:g}, and "
                f"'{later}' starts at {windows[later][0]:g}."
            )


class Spec(Options):
    title: Text | None = Field(None, description="The report's title.")
    data: Source | None = Field(
        None, description="The main table: a row per participant, or per participant and visit."
    )
    layers: dict[Text, Source] = Field({}, description="Further tables, joined on id: {rna: rna.csv}.")
    sample: Text | None = Field(None, description="The column with the sample names that layers use, if not id.")
    subset: dict[Text, Annotated[Names, BeforeValidator(_none_as_blank)]] = Field(
        {}, description="Keep the rows with these values: {qc: [pass]}. '' is a blank cell."
    )
    id: Text | None = Field(None, description="The participant column.")
    outcomes: Names = Field(min_length=1, description="Columns modelled jointly; m_* is a glob.")
    time: Text | None = Field(None, description="The visit column of a long table.")
    trend: Literal["linear"] | Trend | None = Field(
        None, description="A mixed model on each participant's own times, linear or a spline: {spline: 3}."
    )
    visits: Names = Field((), description="The planned visits, in order.")
    windows: dict[Text, Annotated[tuple[float, ...], BeforeValidator(many)]] = Field(
        {}, description="Where time is an actual day or date, each visit's first, target and last: {V2: [21, 28, 35]}."
    )
    visit_columns: dict[Text, Names] = Field(
        {}, description="For a wide table, each outcome's columns by visit: {protein: protein_*}, or a list."
    )
    eligible_until: Text | None = Field(None, description="The column with each participant's last possible visit.")
    baseline: Text | None = Field(None, description="A visit that becomes a predictor; later ones are change from it.")
    predictors: Names = Field((), description="Each has its own effect on each outcome and at each visit.")
    formula: Text | None = Field(None, description="Instead of predictors: a right-hand side, as arm*visit + sex.")
    categorical: dict[Text, Names] = Field({}, description="Levels in order, the reference first: {arm: [a, b]}.")
    focus: Text | None = Field(None, description="The predictor whose effect the study is about.")
    contrasts: dict[Text, dict[Text, float]] = Field(
        {}, description="Comparisons among the levels of focus: {high_vs_low: {high: 1, low: -1}}."
    )
    auxiliary: Names = Field((), description="Columns that help predict missing values, and change no estimand.")
    explain_by: Names = Field((), description="Columns (batch, site) used in diagnostics only.")
    missing: Names | dict[Text, Names] = Field(
        (), description="Further codes for not measured: -999, or {protein: [0]}."
    )
    as_is: Names = Field((), description="Columns or layers whose odd-looking values are real.")
    transform: dict[Text, Transform] = Field({}, description="By column or layer: {protein: log2}.")
    incomplete_predictors: Literal["model", "drop"] = Field(
        "model", description="Keep those who lack a predictor, or set them aside."
    )
    covariance: Annotated[tuple[Covariance, ...] | Matrix, BeforeValidator(many)] = Field(
        (),
        description="One covariance for everyone: a structure, a list of them to try in order, or a known matrix. "
        "Left out, each group of focus has its own unstructured one.",
    )
    factors: int = Field(1, ge=1, description="The number of factors, for covariance: factor.")
    covariance_by: Text | None = Field(None, description="A separate covariance for each level of this column.")
    likelihood: Literal["reml", "ml"] = Field("reml", description="Restricted or plain maximum likelihood.")
    standard_errors: Literal["observed", "expected", "sandwich", "kenward_roger"] = Field(
        "observed", description="How the likelihood's standard errors are worked out."
    )
    cluster: Text | None = Field(None, description="A column (family, plate) whose members are not independent.")
    block: Text | None = Field(
        None, description="A column (site, family, plex) whose members share a random intercept."
    )
    degrees_of_freedom: Literal["satterthwaite", "normal"] = Field(
        "satterthwaite", description="t or normal intervals."
    )
    confidence: float = Field(0.95, ge=0.5, lt=1, description="The intervals' level.")
    methods: Annotated[tuple[MethodName, ...], BeforeValidator(many)] = Field(
        (), description="Which run; all by default."
    )
    primary: Primary | None = Field(
        None, description="The method that leads, if an analysis plan names one; by default the fullest that applies."
    )
    imputation: Imputation | None = Field(None, description="How to impute: {m: 100, model: normal}.")
    association: Association | None = Field(
        None, description="A clinical outcome on the assays: {formula: response ~ protein + age, family: binomial}."
    )
    paths: dict[Text, Names] = Field(
        {}, description="Outcomes to regress on others, for direct and indirect effects: {protein: [rna]}."
    )
    subgroups: Names = Field((), description="Columns within whose levels to estimate the focus effect: [sex].")
    multiplicity: Literal["holm", "max_t", "none"] = Field(
        "holm", description="How p_adjusted and the summary allow for the number of focus effects."
    )
    sensitivity: Sensitivity | None = Field(
        None, description="Departures from missing at random: {delta: [-2, 0, 2], where: {arm: drug}}."
    )
    weighting: Weighting | None = Field(None, description="The model for being observed: {predictors: [age, rna]}.")
    detection_limit: Limits = Field(
        {}, description="Values at or under it are censored: {protein: 0.5}, or {protein: {flag: below}}."
    )
    upper_limit: Limits = Field({}, description="Values at or over it are censored: {protein: 100}.")
    simulation: Simulation | None = Field(
        None, description="Simulations on this study's own patterns, and the bootstrap: {replicates: 2000}."
    )
    measure_next: MeasureNext | None = Field(
        None, description="Which missing assays to rerun: {outcome: protein, costs: {rna: 40, protein: 250}}."
    )
    screen: bool = Field(False, description="One joint model for each feature, in place of one for all.")
    moderate: bool = Field(True, description="In a screen, moderate the variances across features.")
    normalise: dict[Text, Literal["median", "quantile", "counts", "none"]] = Field(
        {}, description="In a screen, by layer: {rna: counts}. By default, raw values are logged and normalised."
    )
    feature_map: Source | None = Field(
        None, description="In a screen, a table with a column for each layer, whose rows link their features."
    )
    scenarios: dict[Text, dict[Text, Any]] = Field(
        {}, description="Other assumptions to set side by side, each as the keys it changes: {ML: {likelihood: ml}}."
    )
    include_participants: bool = Field(False, description="Put ids and per-participant listings in the report.")
    word: bool = Field(False, description="Also write the report as a Word file, report.docx.")
    seed: int = Field(1, ge=0, description="Of every random draw.")

    @classmethod
    def parse(cls, keys: Mapping[str, Any], place: str = "") -> Self:
        """Validate `keys`, of which any that is None takes its default. `place` names their file in a refusal."""
        return validated(cls, keys, place)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for fault, message in (
            (self.formula and self.predictors, "Give 'predictors' or 'formula', not both."),
            (self.time and not self.id and not self.visit_columns, "'time' needs 'id', the participant column."),
            (self.layers and not (self.id or self.sample), "'layers' need 'id' or 'sample', the column to join on."),
            (self.layers and self.time and not self.sample, "With 'time', 'layers' join to visits through 'sample'."),
            (self.windows and self.visits, "Give 'windows' or 'visits', not both: the windows name the visits."),
            (self.windows and self.visit_columns, "'windows' are for a long table, and 'visit_columns' a wide one."),
            (self.time in self.predictors, f"Leave '{self.time}' out of 'predictors': each visit has its own mean."),
            (
                "covariance" in self.model_fields_set and not self.covariance,
                "'covariance' is empty. Name a structure, or leave the key out.",
            ),
            (self.known_covariance and self.covariance_by, "A known 'covariance' cannot differ by 'covariance_by'."),
            (
                "random_intercept" in self.covariance and not self.trend,
                "'covariance: random_intercept' needs 'trend'. At planned visits it is called compound_symmetry.",
            ),
            (self.factors != 1 and "factor" not in self.covariance, "'factors' needs 'covariance: factor'."),
            (
                self.standard_errors == "kenward_roger" and self.likelihood == "ml",
                "'standard_errors: kenward_roger' needs 'likelihood: reml'.",
            ),
            (
                self.cluster and self.standard_errors in ("expected", "kenward_roger"),
                f"'cluster' gives sandwich standard errors; leave out 'standard_errors: {self.standard_errors}'.",
            ),
            (
                self.eligible_until and not self.trend and self.standard_errors != "observed",
                "'eligible_until' has its own delta-method standard errors; leave out 'standard_errors'.",
            ),
            (
                not self.screen and (self.feature_map or not self.moderate),
                "'feature_map' and 'moderate' need 'screen: true'.",
            ),
            (self.normalise and not self.screen, "'normalise' needs 'screen: true'."),
            *((getattr(self, key) and not self.time, f"'{key}' needs 'time', the visit column.") for key in NEED_TIME),
        ):
            if fault:
                raise ValueError(message)
        for key in ("outcomes", "predictors", "visits", "subgroups"):
            if repeated := [name for name, count in Counter(getattr(self, key)).items() if count > 1]:
                raise ValueError(f"'{key}' has '{repeated[0]}' twice.")
        _check_windows(self.windows)
        _check_paths(self.paths)
        return self

    @property
    def known_covariance(self) -> Matrix:
        """The rows of a covariance that is given as a matrix; else empty."""
        return tuple(row for row in self.covariance if isinstance(row, tuple))

    @property
    def unit(self) -> str:
        """What a row stands for. In a screen without visits it is a sample, of which one person may have given two."""
        return "sample" if self.screen and not self.time else "participant"

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        """The columns that put participants into groups for the covariance, and which everyone must have."""
        return tuple(filter(None, (self.cluster, self.block, self.covariance_by)))

    @property
    def related_by(self) -> str | None:
        """The column whose members least squares takes as clusters. Screens and trends make no such use of `block`."""
        return self.cluster or (None if self.screen or self.trend else self.block)

    @property
    def structures(self) -> tuple[str, ...]:
        """The covariance structures to try, in order."""
        if not self.covariance:
            return ("random_slopes",) if self.trend else ("unstructured",)
        return tuple(name for name in self.covariance if isinstance(name, str)) or ("known",)

    @property
    def groups_may_differ(self) -> bool:
        """Whether the study leaves its covariance to the default, which lets the groups of `focus` differ."""
        return not (self.covariance or self.covariance_by or self.screen)

    def keys(self) -> Keys:
        """Return the keys that differ from their defaults, as plain values that `parse` reads back."""
        keys = self.model_dump(mode="json", exclude_defaults=True)
        for layer, table in self.layers_in_memory.items():
            keys["layers"][layer]["file"] = table
        for name, times in self.windows.items():
            keys["windows"][name] = [int(time) if time.is_integer() else time for time in times]
        for holder, name in file_entries(keys):
            if set(holder[name]) == {"file"}:
                holder[name] = holder[name]["file"]
        return keys

    @property
    def layers_in_memory(self) -> dict[str, InMemory]:
        return {layer: source.in_memory for layer, source in self.layers.items() if source.in_memory}

    @property
    def files(self) -> list[Path]:
        sources = (self.data, *self.layers.values(), self.feature_map)
        return [source.file for source in sources if source and not source.in_memory]

    def resolved(self) -> Self:
        """Return the same study, with paths that hold in any working folder."""
        return self.with_paths(lambda path: path.expanduser().resolve()) if self.files else self

    def with_paths(self, change: Callable[[Path], Path]) -> Self:
        """Return the same study, with `change` applied to every file's path."""

        def moved(source: Source) -> Source:
            return source if source.in_memory else source.model_copy(update={"file": change(source.file)})

        layers = {name: moved(source) for name, source in self.layers.items()}
        files = {key: moved(source) for key in ONE_FILE if (source := getattr(self, key))}
        return self.model_copy(update=files | {"layers": layers})


def _check_paths(paths: Mapping[str, tuple[str, ...]]) -> None:
    """Refuse a path with no mediator or with one twice, and paths that run in a circle."""
    for outcome, mediators in paths.items():
        if not mediators:
            raise ValueError(f"'paths: {outcome}' is empty. List the outcomes that it is regressed on.")
        if repeated := [name for name, count in Counter(mediators).items() if count > 1]:
            raise ValueError(f"'paths: {outcome}' has '{repeated[0]}' twice.")
    try:
        TopologicalSorter(paths).prepare()
    except CycleError as error:
        circle = " to ".join(error.args[1])
        raise ValueError(f"'paths' run in a circle, from {circle}. No outcome can lead back to itself.") from None


def overridden(keys: Mapping[str, Any], changes: Mapping[str, Any]) -> Keys:
    """Return `keys` with these changes. New `predictors` take the place of a `formula`, and the other way round."""
    replaced = [old for new, old in (("predictors", "formula"), ("formula", "predictors")) if changes.get(new)]
    return {key: value for key, value in keys.items() if key not in replaced} | dict(changes)


def file_entries(keys: Keys) -> list[tuple[Keys, str]]:
    """Return each entry of `keys` that names a file, as the mapping that holds it and its name there."""
    layers = keys["layers"] if isinstance(keys.get("layers"), dict) else {}
    return [*((keys, key) for key in ONE_FILE if key in keys), *((layers, name) for name in layers)]


def scenario_keys(study: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return all the keys of the scenario that makes these `changes` to `study`, whose files it shares."""
    if shared := next((key for key in changes if key in SHARED), None):
        raise InputError(f"A scenario cannot change '{shared}', which it shares with its study.")
    given = {key: value for key, value in changes.items() if value not in DEFAULT}
    kept = {key: value for key, value in study.items() if key != "scenarios" and (key in given or key not in changes)}
    return overridden(kept, given)


def changes_to(scenario: Mapping[str, Any], study: Mapping[str, Any]) -> dict[str, Any]:
    """Return the changes that make `scenario` from `study`. None restores a key's default."""
    keys = [key for key in {**scenario, **study} if key not in SHARED]
    return {key: scenario.get(key) for key in keys if scenario.get(key) != study.get(key)}
