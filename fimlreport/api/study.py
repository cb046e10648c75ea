"""A study: its description, its data, and everything that can be asked of it."""

import json
import sys
from os import PathLike
from pathlib import Path
from typing import Any, Self

from fimlreport.analysis.session import Analysis
from fimlreport.api.imputed import ImputedView
from fimlreport.api.scenarios import ScenariosView
from fimlreport.api.sensitivity import SensitivityView
from fimlreport.api.views import ChecksView, ComparisonView, FitView, MissingnessView, View, WeightingView
from fimlreport.data.assembly import assemble
from fimlreport.data.loading import load
from fimlreport.data.panel import Panel
from fimlreport.data.spec import Spec
from fimlreport.data.study_file import load_spec, relative_to, to_yaml
from fimlreport.display.sections.association import association
from fimlreport.display.sections.assumptions import assumptions
from fimlreport.display.sections.brief import joint_fit
from fimlreport.display.sections.candidates import candidate_auxiliaries
from fimlreport.display.sections.imputation import imputation
from fimlreport.display.sections.ladder import ladder
from fimlreport.display.sections.limits import beyond_limits
from fimlreport.display.sections.methods import methods
from fimlreport.display.sections.missing import what_is_missing
from fimlreport.display.sections.observation import what_goes_with_missing
from fimlreport.display.sections.participants import participants
from fimlreport.display.sections.sensitivity.section import PARTS
from fimlreport.display.sections.summary import summary
from fimlreport.display.sections.support import model_checks
from fimlreport.display.sections.weighting import weighting
from fimlreport.report.tables import table_files

StrPath = str | PathLike[str]


class Study:
    """`data` is a DataFrame or a file's path, and the keywords are the study file's keys.

    The data are read and checked at once; bad input raises `fimlreport.InputError`. Each result is worked out when
    it is first asked for, and kept.
    """

    def __init__(self, data: object = None, **keys: Any) -> None:
        is_file = isinstance(data, str | PathLike) or (isinstance(data, dict) and "file" in data)
        self._frame = None if is_file else data
        self._source: Path | None = None
        self.spec = Spec.parse(keys | {"data": data if is_file else None})
        if is_file or self.spec.layers:
            self.spec = self.spec.with_paths(lambda path: path.expanduser().resolve())
        self.analysis = Analysis(assemble(load(self.spec, self._frame)))

    @classmethod
    def load(cls, path: StrPath, data: object = None, **overrides: Any) -> Self:
        """Read a study file. `data` and the keywords override its keys."""
        study = cls._from_keys(load_spec(Path(path), overrides).keys(), data)
        study._source = Path(path).resolve()
        return study

    @classmethod
    def from_json(cls, text: str, data: object = None) -> Self:
        """The study that a report's notebook describes."""
        return cls._from_keys(json.loads(text), data)

    @classmethod
    def _from_keys(cls, keys: dict[str, Any], data: object) -> Self:
        return cls(**keys if data is None else keys | {"data": data})

    def replace(self, **changes: Any) -> Self:
        """A study of the same data with these keys changed. None restores a key's default."""
        return self._from_keys(self.spec.keys() | changes, None if "data" in changes else self._frame)

    def save(self, path: StrPath) -> None:
        """Write the study file."""
        Path(path).write_text(to_yaml(relative_to(self.spec, Path(path).parent).keys()), encoding="utf-8")

    @property
    def panel(self) -> Panel:
        return self.analysis.panel

    def fit(self) -> FitView:
        """The joint model only: the censored one, where there are limits."""
        _ = self.analysis.fiml.estimates
        return FitView(self.analysis, joint_fit)

    def compare(self) -> ComparisonView:
        """Every method, side by side."""
        _ = self.analysis.methods
        return ComparisonView(self.analysis, ladder)

    def missingness(self) -> MissingnessView:
        """What is missing, and what goes with being missing."""
        return MissingnessView(self.analysis, what_is_missing, what_goes_with_missing, candidate_auxiliaries)

    def missing_values(self) -> View:
        """The first half of `missingness`."""
        return View(self.analysis, what_is_missing)

    def missingness_predictors(self) -> View:
        """The second half of `missingness`."""
        return View(self.analysis, what_goes_with_missing, candidate_auxiliaries)

    def impute(self, m: int | None = None) -> ImputedView:
        """Completed data sets, and the pooling of any analysis over them. `m` overrides the study's."""
        options = Spec.parse({"outcomes": self.spec.outcomes, "imputation": {"m": m}}).imputation
        return ImputedView(self.analysis.imputing(options.m if options else None))

    def imputation(self) -> View:
        """The report's section on imputation and the association; empty if the study has neither."""
        return View(self.analysis, imputation, association)

    def limits(self) -> View:
        """The report's section on values beyond an assay's limits; empty if the study has none."""
        return View(self.analysis, beyond_limits)

    def weighting(self) -> WeightingView:
        """Inverse-probability weighting and its diagnostics; empty if `ipw` does not run."""
        _ = self.analysis.methods
        return WeightingView(self.analysis, weighting)

    def sensitivity(self) -> SensitivityView:
        """The results if values are not missing at random: delta curves, tipping points, reference-based methods."""
        _ = self.analysis.methods
        return SensitivityView(self.analysis, *PARTS)

    def checks(self) -> ChecksView:
        """Whether the data can support the model."""
        return ChecksView(self.analysis, model_checks)

    def summary(self) -> View:
        return View(self.analysis, summary)

    def participants(self) -> View:
        """Every row and participant accounted for, and how each column was read."""
        return View(self.analysis, participants)

    def scenarios(self) -> ScenariosView:
        """The study's `scenarios`, side by side."""
        return ScenariosView(self.analysis, lambda keys: self._from_keys(keys, self._frame).analysis)

    def assumptions(self) -> View:
        return View(self.analysis, assumptions)

    def methods(self) -> View:
        """A paragraph for a manuscript, with its references."""
        return View(self.analysis, methods)

    def table_files(self) -> dict[str, bytes]:
        """The content of each numeric output file, by its name."""
        return table_files(self.analysis)

    def report(self, folder: StrPath, template: StrPath | None = None) -> Path:
        """Run the notebook template, write the report and the tables into `folder`, and return the report's path."""
        from fimlreport.report.run import make_report

        own = None if template is None else Path(template)
        for remark in make_report(self.spec, Path(folder), frame=self._frame, template=own, source=self._source):
            print(remark, file=sys.stderr)
        return Path(folder, "report.html")

    def __repr__(self) -> str:
        panel = self.panel
        visits = f", visits={len(panel.visits)}" * bool(panel.visits)
        return (
            f"Study(participants={len(panel.y)}, outcomes={len(panel.outcomes)}{visits},"
            f" predictors={list(panel.predictors)})"
        )
