"""A screen as its shared files see it."""

from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.binning import FEWEST, SMALLEST_CELL
from fimlreport.data.panel import Panel
from fimlreport.data.paths import path_terms
from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.data.trend.occasions import by_occasion
from fimlreport.disclosure.panel import Disclosure
from fimlreport.engine.arrays import Mask
from fimlreport.models.batch import Arrays
from fimlreport.notes import Note, distinct
from fimlreport.screening.analysis import Screening
from fimlreport.screening.borrowing.corrections import SlotKernel
from fimlreport.screening.fits import ScreenFits, settings_and_labels
from fimlreport.screening.hits import FAMILY, RESULTS, families, method_effects
from fimlreport.screening.missingness import Detection, DetectionByLevel
from fimlreport.screening.slot_models import SlotModel


def shown(screening: Screening) -> Screening:
    """Return the screen that shared files are made from. It is the study's own if that reveals nobody."""
    if "shown" not in screening.cache:
        disclosure = Disclosure(screening.fits.design, FEWEST)
        is_ordinary = disclosure.described is screening.panel
        screening.cache["shown"] = None if is_ordinary else SharedScreening(screening, disclosure)
    found: Screening | None = screening.cache["shown"]
    return found or screening


def shown_relations(screening: Screening) -> pd.DataFrame:
    """Return a shown screen's relations, for the features whose layers enough participants have together."""
    rows = screening.relations
    return rows if screening.spec.include_participants else rows[rows["n_observed"] >= SMALLEST_CELL]


def shown_effects(screening: Screening) -> pd.DataFrame:
    """Return a shown screen's effects, with the rows marked that are `withheld`.

    With no `focus` an effect is a mean, or a mean change. That of one or two values gives them away, and so does the
    complete cases' mean beside the available cases'.
    """
    effects = screening.effects.assign(withheld=screening.withholds(screening.effects))
    if _shows_means(screening):
        few = effects["n_observed"].between(1, FEWEST - 1)
        effects.loc[few, effects.select_dtypes(float).columns] = np.nan
        effects[effects.filter(like="complete_case").columns] = np.nan
        effects["withheld"] |= few
    effects.loc[complete_cases_withheld(screening), effects.filter(like="complete_case").columns] = np.nan
    return effects


def complete_cases_withheld(screening: Screening) -> Mask:
    """Mark the effects for which complete cases leave out just one or two of the samples that were run.

    Taken from the available cases' estimates, theirs would give those samples' residuals in every feature.
    """
    panel = screening.panel
    features = screening.features
    effects = screening.effects
    withheld = np.zeros(len(effects), bool)
    if screening.spec.include_participants or "complete_case_estimate" not in effects:
        return withheld
    slot_layers = [features.layers.index(layer) for layer, _ in panel.slots]
    for present in np.unique(features.present, axis=0):  # a feature's complete cases have the layers that it is in
        left_out = panel.seen[~panel.seen[:, present[slot_layers]].all(axis=1)].sum(axis=0)
        alike = features.columns.index[(features.present == present).all(axis=1)]
        for layer, time in compress(panel.slots, (left_out > 0) & (left_out < FEWEST)):
            holds_slot = (effects["layer"] == layer) & ((effects["time"] == time) | ~effects["time"].isin(panel.times))
            withheld |= (holds_slot & effects["feature"].isin(alike)).to_numpy()
    return withheld & (effects["method"] != "complete_case").to_numpy(bool)  # a lead method's estimates are the results


def shown_by_method(screening: Screening, method: str) -> pd.DataFrame:
    """Return one method's results in the rows of `shown_effects`."""
    results = method_effects(screening.fits, method)
    results.loc[shown_effects(screening)[f"{method}_estimate"].isna(), RESULTS] = np.nan
    return results


def _shows_means(screening: Screening) -> bool:
    return screening.panel.focus is None and not screening.spec.include_participants


def shown_detection(screening: Screening) -> DetectionByLevel | None:
    """Return each feature's detection by level of `focus`, unless some level ran only one or two samples in a slot."""
    focus = screening.panel.focus
    grouped = screening.detection.groups.get(focus.name) if focus else None
    if grouped is None or screening.spec.include_participants:
        return grouped
    return None if ((grouped.run > 0) & (grouped.run < FEWEST)).any() else grouped


class AnonymousFits(ScreenFits):
    """The fits of `whole`, which hold only numbers, under the labels of the anonymous panel."""

    def __init__(self, whole: ScreenFits, disclosure: Disclosure) -> None:
        self._whole = whole
        self.panel = disclosure.anonymous
        self.spec = self.panel.spec
        self.features = self.features_with(self.panel)
        self.design = replace(disclosure.anonymous_design, panel=self.panel)
        self.detection = whole.detection.by_groups_of(self.features)
        _, self.slot_labels, self.joint_labels = settings_and_labels(self.design)

    def features_with(self, panel: Panel) -> FeaturePanel:
        return replace(self._whole.features, panel=by_occasion(panel), spec=self.spec)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    @cached_property
    def models(self) -> dict[int, SlotModel]:
        return self._whole.models

    @cached_property
    def kernels(self) -> dict[int, SlotKernel]:
        return self._whole.kernels

    @cached_property
    def arrays(self) -> dict[str, Arrays]:
        return self._whole.arrays

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return self._whole.provenance


class SharedScreening(Screening):
    """The findings without the withheld families of effects, and detection by groups that are not small."""

    def __init__(self, whole: Screening, disclosure: Disclosure) -> None:
        fits = AnonymousFits(whole.fits, disclosure)
        super().__init__(fits)
        self.detection: Detection = whole.detection.by_groups_of(fits.features_with(disclosure.described))
        self.described = disclosure.described
        self.disclosure = disclosure
        self._whole = whole
        # The findings name no level but those of `focus`, so they are made again only if those are renamed.
        focus = self.panel.focus
        self._source = Screening(fits) if focus and focus.name in disclosure.identifiers.levels else whole
        labels = families(fits)
        self._hidden = list(compress(labels, disclosure.panel.hides("", labels)))

    def withholds(self, table: pd.DataFrame) -> np.ndarray:
        return table.set_index(FAMILY).index.isin(self._hidden)

    @cached_property
    def effects(self) -> pd.DataFrame:
        effects = self._source.effects.copy()
        hidden = self.withholds(effects)
        for kind, blank in ((float, np.nan), (bool, False)):
            effects.loc[hidden, effects.select_dtypes(kind).columns] = blank
        effects.loc[hidden, ["found_by", "not_found_by", "shifted"]] = ""
        return effects

    @cached_property
    def one_group(self) -> pd.DataFrame:
        return self._source.one_group[~self.withholds(self._source.one_group)]

    @cached_property
    def relations(self) -> pd.DataFrame:
        """The relations, without the parts of any effect if some effect is withheld, which they would add up to."""
        rows = self._source.relations
        parts = [term.label for term in path_terms(self.panel) if term.kind != "slope"]
        return rows[~rows["term"].isin(parts)] if self._hidden else rows

    @cached_property
    def statuses(self) -> pd.DataFrame:
        """The features' statuses, without the joint test if that holds a withheld effect."""
        statuses = self._whole.statuses
        return statuses.drop(columns=["statistic", "p_value", "q_value"], errors="ignore") if self._hidden else statuses

    @cached_property
    def samples(self) -> pd.DataFrame:
        return self._whole.samples.assign(sample="")

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        return distinct([*super().notes, *self.disclosure.notes(self._hidden)])
