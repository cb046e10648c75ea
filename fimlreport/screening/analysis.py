"""Every result of one screen, each worked out when it is first asked for."""

import json
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.collinearity import drop_redundant
from fimlreport.data.design import model_design
from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.disclosure.screen import shown
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.errors import InputError
from fimlreport.models.batch import Arrays
from fimlreport.notes import Note, distinct
from fimlreport.results.estimates import Label
from fimlreport.results.provenance import provenance
from fimlreport.screening.checkpoints import checksum
from fimlreport.screening.chunk_settings import make_plan
from fimlreport.screening.chunks import Workers, fit_all
from fimlreport.screening.curves import slot_curves
from fimlreport.screening.fitting import SlotCurve
from fimlreport.screening.hits import effects, tally
from fimlreport.screening.keys import METHODS
from fimlreport.screening.missingness import Detection
from fimlreport.screening.notes import screen_notes
from fimlreport.screening.statuses import statuses
from fimlreport.screening.tables import Grid, long_table, moderate, observed_counts, row_layers

CURVE = "detection_curve"


class Screening:
    def __init__(self, features: FeaturePanel, workers: Workers) -> None:
        self.features = features
        self.workers = workers
        self.spec = features.spec
        self.panel = features.panel
        self.design, design_notes = drop_redundant(model_design(self.panel))
        self.data_notes = (*self.panel.notes, *design_notes)
        self.plan, self.labels = make_plan(self.design, self.spec.methods or METHODS)
        self.level = round(1 - self.spec.confidence, 12)  # a hit's q-value is under this
        self._grids: dict[str, Grid] = {}
        self._tables: dict[str, pd.DataFrame] = {}

    @cached_property
    def detection(self) -> Detection:
        return Detection(self.features)

    @cached_property
    def curves(self) -> dict[int, SlotCurve]:
        curves = (
            slot_curves(self.detection, self.design) if CURVE in self.plan.methods and not self.spec.baseline else {}
        )
        if CURVE in self.spec.methods and not curves:
            raise InputError(
                f"'methods' has {CURVE}, which needs a layer whose detection rises with abundance across its features."
                " None of this study's does; leave the method out."
            )
        return curves

    @cached_property
    def methods(self) -> tuple[str, ...]:
        """Those that the study asks for, or all that apply."""
        return tuple(name for name in METHODS if name in self.plan.methods and (name != CURVE or self.curves))

    @property
    def primary(self) -> str:
        return self.methods[-1]

    @property
    def compared(self) -> tuple[str, ...]:
        """A report compares with complete and available cases, whatever `methods` says."""
        return tuple(dict.fromkeys((*METHODS[:2], *self.methods)))

    @cached_property
    def borrows(self) -> bool:
        """Whether some feature has a second layer or visit for FIML to borrow from."""
        return bool(self.features.present.sum(axis=1).max() * len(self.panel.times) > 1)

    def lead(self, label: Label) -> str:
        """The last method in the ladder that has this row. The curve has rows only where low values go missing."""
        return next(name for name in (*reversed(self.methods), "available_case") if label in self.grid(name).labels)

    @cached_property
    def arrays(self) -> dict[str, Arrays]:
        """What the chunks gave, by method."""
        study = json.dumps(
            self.spec.with_paths(lambda path: type(path)(path.name)).keys() | {"title": ""}, sort_keys=True
        )
        by_method: dict[str, Arrays] = {}
        for key, array in fit_all(self.plan, self.curves, self.features, self.workers, study).items():
            method, name = key.split(".")
            by_method.setdefault(method, {})[name] = array
        return by_method

    def grid(self, method: str) -> Grid:
        if method not in self._grids:
            self._grids[method] = self._curve_grid() if method == CURVE else self._moderated_grid(method)
        return self._grids[method]

    def _moderated_grid(self, method: str) -> Grid:
        arrays = self.arrays[method]
        likelihood = "attempt" in arrays
        labels = self.labels.joint if likelihood else self.labels.by_slot
        tested, priors = moderate(arrays, self.spec.moderate)
        observed = observed_counts(self.features, labels, arrays)
        n = observed if method == "available_case" else np.broadcast_to(arrays["n"][:, None], observed.shape)
        fraction = arrays["fraction"] if method == "fiml" else np.full(observed.shape, np.nan)
        return Grid(labels, self._as_asked(tested) if likelihood else tested, n, observed, fraction, priors)

    def _curve_grid(self) -> Grid:
        arrays = self.arrays[CURVE]
        labels = self.labels.by_slot
        slots = np.array([self.panel.slots.index(label[:2]) for label in labels])
        rows = np.flatnonzero(np.isin(slots, list(self.curves)))
        tested = self._as_asked(Tested(*(arrays[name][:, rows] for name in ("estimate", "variance", "df"))))
        observed = self.detection.count[:, slots[rows]].astype(float)
        run = np.broadcast_to(self.detection.run.sum(axis=1)[slots[rows]], observed.shape)
        return Grid([labels[row] for row in rows], tested, run, observed, np.full(observed.shape, np.nan))

    def _as_asked(self, tested: Tested) -> Tested:
        return replace(tested, df=tested.df + np.inf) if self.spec.degrees_of_freedom == "normal" else tested

    def _twin(self, method: str) -> str:
        """With one slot, complete and available cases are one analysis, and by default FIML is the same again."""
        if not self.plan.alone or method not in METHODS[:2]:
            return ""
        if "fiml" in self.methods and self.plan.joint.reml and self.spec.degrees_of_freedom != "normal":
            return "fiml"
        return "available_case" if method == "complete_case" else ""

    def table(self, method: str) -> pd.DataFrame:
        if method not in self._tables:
            if twin := self._twin(method):
                self._tables[method] = self.table(twin).assign(method=method, fraction_missing_information=np.nan)
            else:
                self._tables[method] = long_table(self.features, method, self.grid(method))
        return self._tables[method]

    @cached_property
    def estimates(self) -> pd.DataFrame:
        return pd.concat([self.table(method) for method in self.methods], ignore_index=True)

    @cached_property
    def statuses(self) -> pd.DataFrame:
        """Each feature's layers and, with FIML, its status and joint test."""
        features = self.features
        joint = self.plan.joint
        layers = np.array(features.layers, object)
        kinds, kind = np.unique(features.present, axis=0, return_inverse=True)
        listing = np.array([", ".join(layers[each]) for each in kinds], object)[kind.ravel()]
        table = pd.DataFrame({"feature": features.columns.index, "layers": listing})
        if "fiml" not in self.methods:
            return table
        planned = features.present[:, row_layers(features, self.labels.joint)[joint.tested]].sum(axis=1)
        spare = np.count_nonzero(self.arrays["available_case"]["scaled"], axis=1)
        return table.join(statuses(joint, self.arrays["fiml"], self.grid("fiml"), planned, spare))

    @cached_property
    def effects(self) -> pd.DataFrame:
        return effects(self)

    @cached_property
    def hits(self) -> pd.DataFrame:
        found = self.effects[self.effects["hit"]].drop(columns="hit")
        return found.sort_values("p_value", kind="stable", ignore_index=True)

    @cached_property
    def one_group(self) -> pd.DataFrame:
        """The tests of presence for features that one of the two levels lacks, each with its `term`."""
        presence = self.detection.presence
        focus = self.panel.focus
        alone = presence[presence["only_in"] != ""]
        return alone.assign(term=[f"{focus.name}[{level}]" for level in alone["level"]] if focus else "")

    @cached_property
    def shown(self) -> "Screening":
        return shown(self)

    @cached_property
    def tally(self) -> pd.DataFrame:
        return tally(self)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """A DataFrame is known by the values and the design that it gave: its text would take minutes to write."""
        main = self.panel.dataset.tables[0].sha256
        return provenance(self.panel, main or checksum(self.plan, self.features, self.features.columns.to_csv()))

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        return distinct([*self.data_notes, *screen_notes(self)])
