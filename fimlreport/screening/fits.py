"""Every method's fit to every feature of a screen, each worked out when it is first asked for."""

import json
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.collinearity import drop_redundant
from fimlreport.data.design import Design, model_design
from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.data.trend.occasions import by_participant
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.errors import InputError
from fimlreport.models.batch import Arrays
from fimlreport.results.estimates import Label
from fimlreport.results.provenance import provenance
from fimlreport.screening.borrowing.corrections import SlotKernel
from fimlreport.screening.borrowing.estimates import borrowed_grid, slot_weights
from fimlreport.screening.borrowing.kernels import Lending
from fimlreport.screening.chunk_settings import ChunkSettings, chunk_settings
from fimlreport.screening.chunks import Settings, Workers, checksum, fit_all
from fimlreport.screening.fitting import places_of
from fimlreport.screening.keys import BORROWED, CENSORED, CURVE, METHODS, WITH_TREND, relations_obstacle
from fimlreport.screening.missingness import Detection
from fimlreport.screening.preparation import prepared
from fimlreport.screening.relation_fits import RelationSettings
from fimlreport.screening.shared_models import shared_models
from fimlreport.screening.slot_models import DetectionModel, SlotModel
from fimlreport.screening.tables import EstimateGrid, long_table, moderate, observed_counts
from fimlreport.screening.trend import trend_settings

NEEDS = {
    CURVE: "a layer whose detection rises with abundance across its features",
    CENSORED: "values beyond a 'detection_limit' or an 'upper_limit'",
    BORROWED: (
        "missing values that another layer or an 'auxiliary' column could speak for, a dozen or so samples that have"
        " the layer, and no 'formula' whose visits share effects"
    ),
}


def settings_and_labels(design: Design) -> tuple[Settings, list[Label], list[Label]]:
    """Return what the chunks share, and the labels of the simple regressions' rows and of the likelihood's."""
    asked = design.panel.spec.methods or METHODS
    if series := design.panel.series:
        return trend_settings(design, WITH_TREND if series.is_linear and "available_case" in asked else ("fiml",))
    if BORROWED in asked:  # it builds on FIML
        asked = (*asked, "fiml")
    return chunk_settings(design, asked)


class ScreenFits:
    """The chunks' arrays, and each method's moderated estimates as a grid and as a table."""

    def __init__(self, features: FeaturePanel, workers: Workers) -> None:
        self.features = features = prepared(features)
        self.workers = workers
        self.spec = features.spec
        self.panel = by_participant(features.panel)
        self.design, design_notes = drop_redundant(model_design(self.panel))
        self.data_notes = (*self.panel.notes, *design_notes)
        self.shared, self.slot_labels, self.joint_labels = settings_and_labels(self.design)
        self.no_relations = relations_obstacle(self.spec, features.under is not None)  # the reason, if there is one
        if self.spec.paths and self.no_relations:
            raise InputError(f"A screen does not take 'paths' here: {self.no_relations}.")
        if self.spec.paths or (len(self.panel.outcomes) > 1 and not self.no_relations):
            joint = replace(self.settings.joint, relations=RelationSettings.of(self.panel, self.joint_labels))
            self.shared = replace(self.settings, joint=joint)
        self.detection = Detection(features)
        self.fdr = round(1 - self.spec.confidence, 12)  # a hit's q-value is under this

    @property
    def settings(self) -> ChunkSettings:
        """What the chunks share, for work that only a screen at planned visits does."""
        assert isinstance(self.shared, ChunkSettings)
        return self.shared

    @cached_property
    def models(self) -> dict[int, SlotModel]:
        """The model of each slot, and of each change, with what its features share."""
        return {} if self.panel.series else shared_models(self.detection, self.settings)

    @cached_property
    def curves(self) -> dict[int, DetectionModel]:
        """The slots' models that have a detection curve."""
        models = {place: self.models[place] for place in places_of(CURVE, self.models) if place < len(self.panel.slots)}
        return {place: model for place, model in models.items() if isinstance(model, DetectionModel)}

    @cached_property
    def lending(self) -> Lending:
        return Lending(self.features, self.models, BORROWED in self.spec.methods)

    @cached_property
    def kernels(self) -> dict[int, SlotKernel]:
        """The kernel of each slot that borrows from whole layers."""
        return self.lending.kernels if BORROWED in self.shared.methods and not self.design.ties_visits else {}

    @cached_property
    def methods(self) -> tuple[str, ...]:
        """The methods that the study asks for, or all that apply."""
        idle = [name for name in NEEDS if not (self.kernels if name == BORROWED else places_of(name, self.models))]
        for name in set(idle) & set(self.spec.methods):
            raise InputError(f"'methods' has {name}, which needs {NEEDS[name]}. This study has none; leave it out.")
        return tuple(name for name in METHODS if name in self.shared.methods and name not in idle)

    @property
    def compared(self) -> tuple[str, ...]:
        """A report compares with complete and available cases, whatever `methods` says."""
        if self.panel.series:
            return WITH_TREND
        return tuple(dict.fromkeys((*METHODS[:2], *self.methods)))

    @cached_property
    def borrows(self) -> bool:
        """Whether some feature has a second layer or visit for FIML to borrow from."""
        return bool(self.features.present.sum(axis=1).max() * len(self.features.panel.times) > 1)

    def lead(self, label: Label) -> str:
        """Return the method that leads in this row: `fiml_auxiliary` if one of its slots borrows, or else its base."""
        if self.kernels and label in self.grids[BORROWED].labels:
            slots = np.flatnonzero(slot_weights(self.panel)[label[:2]])
            if not self.kernels.keys().isdisjoint(slots):
                return BORROWED
        return self.base(label)

    def base(self, label: Label) -> str:
        """Return the last other method that has this row. The curve and the limits have rows in their layers only."""
        grids = self._own_grids
        last_first = (name for name in (*reversed(self.methods), "available_case") if name in grids)
        return next(name for name in last_first if label in grids[name].labels)

    @cached_property
    def arrays(self) -> dict[str, Arrays]:
        """What the chunks gave, by method."""
        keys = self.spec.with_paths(lambda path: type(path)(path.name)).keys() | {"title": "", "word": False}
        study = json.dumps(keys, sort_keys=True)
        by_method: dict[str, Arrays] = {}
        settings = self.shared if self.panel.series else replace(self.settings, kernels=self.kernels)
        for key, array in fit_all(settings, self.models, self.features, self.workers, study).items():
            method, name = key.split(".")
            by_method.setdefault(method, {})[name] = array
        return by_method

    @cached_property
    def grids(self) -> dict[str, EstimateGrid]:
        return self._own_grids | {BORROWED: self._borrowed_grid()} if self.kernels else self._own_grids

    @cached_property
    def _own_grids(self) -> dict[str, EstimateGrid]:
        """The grids of the methods that use nothing but a feature's own values."""
        names = (name for name in self.compared if name != BORROWED)
        return {name: self._detection_grid(name) if name in NEEDS else self._grid(name) for name in names}

    def _borrowed_grid(self) -> EstimateGrid:
        grids = self._own_grids
        terms = [term for _, _, term in self.slot_labels[: len(self.settings.slots[0].contrasts)]]
        places = slot_weights(self.panel)
        labels = [label for label in self.joint_labels if label[:2] in places and label[2] in terms]
        bases = {label: grids[self.base(label)] for label in labels}
        return borrowed_grid(self.panel, terms, bases, grids["available_case"], self.arrays[BORROWED])

    def _grid(self, method: str) -> EstimateGrid:
        arrays = self.arrays[method]
        likelihood = "attempt" in arrays
        labels = self.joint_labels if likelihood else self.slot_labels
        tested, priors = moderate(arrays, self.spec.moderate)
        observed = arrays["count"] if "count" in arrays else observed_counts(self.features, labels, arrays)
        n = observed if method == "available_case" else np.broadcast_to(arrays["n"][:, None], observed.shape)
        fraction = arrays["fraction"] if method == "fiml" and "fraction" in arrays else np.full(observed.shape, np.nan)
        return EstimateGrid(labels, self._as_asked(tested) if likelihood else tested, n, observed, fraction, priors)

    def _detection_grid(self, method: str) -> EstimateGrid:
        arrays = self.arrays[method]
        rows = np.flatnonzero(np.isin(self.settings.regression_of_row, places_of(method, self.models)))
        places = self.settings.regression_of_row[rows]
        labels = [self.slot_labels[row] for row in rows]
        tested = self._as_asked(Tested(arrays["estimate"], arrays["variance"], arrays["df"]))
        observed = observed_counts(self.features, labels, self.arrays["available_case"])
        run = [self.detection.run[list(self.models[place].slots)].any(axis=0).sum() for place in places]
        n = np.broadcast_to(np.array(run, float), observed.shape)
        return EstimateGrid(labels, tested, n, observed, np.full(observed.shape, np.nan))

    @property
    def moderated(self) -> bool:
        """Whether the features were enough to share a prior on their variances."""
        if self.shared.blocked:
            return any(model.block_prior for model in self.models.values())
        return any(prior.df for prior in self.grids["fiml" if self.panel.series else "available_case"].priors)

    def _as_asked(self, tested: Tested) -> Tested:
        return replace(tested, df=tested.df + np.inf) if self.spec.degrees_of_freedom == "normal" else tested

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each method's rows of estimates.csv. With one slot, the methods that are one analysis share their numbers."""
        tables: dict[str, pd.DataFrame] = {}
        by_t = self.spec.likelihood == "reml" and self.spec.degrees_of_freedom != "normal"
        fiml_is_ols = "fiml" in self.methods and by_t
        same = "fiml" if fiml_is_ols else "available_case"
        for method in reversed(self.compared):
            if self.shared.single_slot and method in METHODS[:2] and same in tables:
                tables[method] = tables[same].assign(method=method, fraction_missing_information=np.nan)
            else:
                tables[method] = long_table(self.features, method, self.grids[method])
        return tables

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """A DataFrame is known by the values and the design that it gave: its text would take minutes to write."""
        main = self.panel.dataset.tables[0].sha256
        return provenance(self.panel, main or checksum(self.shared, self.features, self.features.columns.to_csv()))
