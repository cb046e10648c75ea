"""What goes missing in a screen: by feature, by sample, by group and with abundance."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.features.moderation import benjamini_hochberg
from fimlreport.engine.features.presence import equal_detection
from fimlreport.screening.chunks import split

FEWEST_FEATURES = 20  # to say that detection rises with abundance, with a z and a rise over these:
LEAST_Z = 4
LEAST_RISE = 0.03
MOST_GROUPS = 200
PRESENCE = ["feature", "label", "outcome", "layer", "time", "level", "reference", "detected", "run"]
PRESENCE += ["reference_detected", "reference_run", "p_value", "q_value", "only_in"]


@dataclass(frozen=True)
class DetectionByLevel:
    """Detection among the samples that were run, at each level of one column."""

    levels: tuple[str, ...]
    due: Index  # (q, G) participants
    run: Index  # (q, G)
    assayed: Index  # (F, q, G) of those, the samples whose plex has the feature
    detected: Index  # (F, q, G)
    participants: Index  # (layers, G) with a sample that was run


class Detection:
    """A sample with no value at all in a layer was not run. Only in the others is a missing value not detected."""

    def __init__(self, features: FeaturePanel) -> None:
        self.features = features
        self.panel = features.panel
        values = features.values
        self.run: Mask = self.panel.seen.T  # (q, n)
        self.count: Index = np.empty(values.shape[:2], np.intp)  # (F, q)
        self.by_sample: Index = np.zeros(values.shape[1:], np.intp)  # (q, n)
        self.not_assayed: Index = np.zeros(values.shape[:2], np.intp)  # (F, q) samples whose whole plex lacks it
        self.not_assayed_by_sample: Index = np.zeros(values.shape[1:], np.intp)  # (q, n)
        self.total: Array = np.empty(values.shape[:2])
        for part in split(values):
            seen = ~np.isnan(values[part])
            self.count[part] = np.count_nonzero(seen, axis=2)
            self.by_sample += np.count_nonzero(seen, axis=0)
            # fmax and fmin turn NaN into zero, and are faster than nansum.
            self.total[part] = np.fmax(values[part], 0).sum(axis=2) + np.fmin(values[part], 0).sum(axis=2)
        if features.not_assayed is not None:
            marked = features.not_assayed & self.sought[..., None]
            self.not_assayed = np.count_nonzero(marked, axis=2)
            self.not_assayed_by_sample = np.count_nonzero(marked, axis=0)

    def by_groups_of(self, features: FeaturePanel) -> "Detection":
        """Return the detection of the same values, for a panel whose variables have other levels."""
        other = copy(self)
        other.features = features
        other.panel = features.panel
        for name, attribute in vars(Detection).items():
            if isinstance(attribute, cached_property) and name in other.__dict__:
                delattr(other, name)
        return other

    def by_layer(self, by_slot: Array | Index) -> Array:
        """Sum (..., q) over the visits, to give (..., layers)."""
        return np.asarray(by_slot.reshape(*by_slot.shape[:-1], len(self.features.layers), -1).sum(axis=-1), float)

    @cached_property
    def skipped(self) -> Mask:
        """The visits (F, q) at which a feature was not assayed, since nobody has it there and some do at others."""
        elsewhere = (self.by_layer(self.count) > 0)[:, self.features.slot_layer]
        return np.asarray((self.count == 0) & elsewhere & self.run.any(axis=1))

    @cached_property
    def sought(self) -> Mask:
        """The slots (F, q) at which a feature could have been detected."""
        return np.asarray(self.features.present[:, self.features.slot_layer] & ~self.skipped)

    @cached_property
    def anything_missing(self) -> bool:
        return bool(self.layers[["not_run", "not_detected", "not_assayed"]].any(axis=None) or self.skipped.any())

    @cached_property
    def abundance(self) -> Array:
        """The mean (F, layers) of the detected values, which is NaN with none."""
        count = self.by_layer(self.count)
        return self.by_layer(self.total) / np.where(count > 0, count, np.nan)

    @cached_property
    def share(self) -> Array:
        """The share (F, layers) of the samples that were run in which the feature was detected."""
        run = self.by_layer(self.sought * self.run.sum(axis=1) - self.not_assayed)
        return self.by_layer(self.count) / np.where(run > 0, run, np.nan)

    @cached_property
    def layers(self) -> pd.DataFrame:
        """`low` and `high` are the shares detected in the least and the most abundant fifth of the features."""
        rows = []
        run = self.by_layer(self.run.sum(axis=1))
        for place, layer in enumerate(self.features.layers):
            known = ~np.isnan(self.abundance[:, place])
            present = self.features.present[:, place]
            shares = self.share[known, place][np.argsort(self.abundance[known, place], kind="stable")]
            fifth = max(len(shares) // 5, 1)
            z = 0.0
            low, high = (shares[:fifth].mean(), shares[-fifth:].mean()) if len(shares) else (np.nan, np.nan)
            if len(shares) >= FEWEST_FEATURES and np.ptp(shares) > 0:
                z = np.corrcoef(np.arange(len(shares)), shares)[0, 1] * np.sqrt(len(shares) - 1)
            rows.append(
                {
                    "layer": layer,
                    "features": int(present.sum()),
                    "never_detected": int((present & ~known).sum()),
                    "run": int(run[place]),
                    "not_run": len(self.panel.y) * len(self.panel.times) - int(run[place]),
                    "not_detected": 1 - self.share[present, place].mean(),
                    "not_assayed": self.by_layer(self.not_assayed)[present, place].mean() / max(run[place], 1),
                    "low": low,
                    "high": high,
                    "rises": bool(z > LEAST_Z and high - low > LEAST_RISE and layer not in self.features.limited),
                }
            )
        return pd.DataFrame(rows)

    @cached_property
    def groups(self) -> dict[str, DetectionByLevel]:
        """Detection by `focus` and each of `explain_by`. A column of numbers counts as groups if it has few values."""
        panel = self.panel
        variables = [panel.focus, *(panel.variables[name] for name in panel.spec.explain_by)]
        return {each.name: found for each in variables if each and (found := self._grouped(each))}

    def _grouped(self, variable: Variable) -> DetectionByLevel | None:
        codes = np.unique(variable.values[~np.isnan(variable.values)])
        if variable.levels:
            codes = np.arange(len(variable.levels), dtype=float)
        if not 2 <= len(codes) <= min(MOST_GROUPS, max(len(self.panel.y) * len(self.panel.times) / 2, 2)):
            return None
        by_visit = np.broadcast_to(variable.values, (len(self.panel.y), len(self.panel.times))).T
        member = np.tile(by_visit, (len(self.features.layers), 1))[..., None] == codes  # (q, n, G)
        values = self.features.values
        weights = member.astype(np.float32)

        def by_level(cells: Mask) -> Index:
            return np.asarray((cells.swapaxes(0, 1).astype(np.float32) @ weights).swapaxes(0, 1).astype(np.intp))

        detected = np.concatenate([by_level(~np.isnan(values[part])) for part in split(values)])
        levels = variable.levels or tuple(f"{code:g}" for code in codes)
        run = member & self.run[..., None]
        participants = run.reshape(len(self.features.layers), -1, *run.shape[1:]).any(axis=1).sum(axis=1)
        assayed = np.broadcast_to(run.sum(axis=1), detected.shape)
        if (marked := self.features.not_assayed) is not None:
            assayed = assayed - np.concatenate([by_level(marked[part]) for part in split(values)])
        return DetectionByLevel(levels, member.sum(axis=1), run.sum(axis=1), assayed, detected, participants)

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """Counts, by column and slot, of the features whose detection differs by level, and that a level lacks."""
        rows = []
        for name, grouped in self.groups.items():
            for slot, (layer, time) in enumerate(self.panel.slots):
                detected = grouped.detected[self.count[:, slot] > 0, slot]
                run = grouped.run[slot]
                q = benjamini_hochberg(equal_detection(detected, run))
                differ = int((q < 1 - self.panel.spec.confidence).sum())
                rows.append((name, layer, time, len(detected), differ, int((detected[:, run > 0] == 0).any(1).sum())))
        return pd.DataFrame(rows, columns=["column", "layer", "time", "features", "differ", "absent_from_a_level"])

    @cached_property
    def by_level(self) -> pd.DataFrame:
        """Counts, by column, layer and level, of the samples not run, and the share of values not detected."""
        rows = []
        for name, grouped in self.groups.items():
            due, run, found = (self.by_layer(each.T) for each in (grouped.due, grouped.run, grouped.detected.sum(0)))
            sought = self.by_layer((grouped.assayed * self.sought[..., None]).sum(axis=0).T)
            lost = 1 - found / np.where(sought > 0, sought, np.nan)
            for place, layer in enumerate(self.features.layers):
                counts = grouped.participants[place], run[:, place].astype(int), (due - run)[:, place].astype(int)
                rows += [(name, layer, *each) for each in zip(grouped.levels, *counts, lost[:, place], strict=True)]
        columns = ["column", "layer", "level", "participants", "run", "not_run", "not_detected"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def sample_shares(self) -> Array:
        """The share (q, n) of the features sought that each sample has, which is NaN where it was not run."""
        sought = self.sought.sum(axis=0)[:, None] - self.not_assayed_by_sample
        return np.where(self.run, self.by_sample / np.maximum(sought, 1), np.nan)

    @cached_property
    def presence(self) -> pd.DataFrame:
        """Fisher's test of detection at each level of `focus` against the reference, for features that vary in it.

        `only_in` names the level that has all of a feature's values, if one does.
        """
        focus = self.panel.focus
        features = self.features
        tables = []
        if self.panel.series:  # the samples of one occasion were taken at different times
            return pd.DataFrame(columns=PRESENCE)
        if focus is None or not focus.levels or (grouped := self.groups.get(focus.name)) is None:
            return pd.DataFrame(columns=PRESENCE)
        for slot, (layer, time) in enumerate(self.panel.slots):
            for level in range(1, len(grouped.levels)):
                detected = grouped.detected[:, slot, [level, 0]]
                run = grouped.assayed[:, slot, [level, 0]]
                p = equal_detection(detected, run)
                names = (grouped.levels[level], grouped.levels[0])
                only = np.select([detected[:, 1] == 0, detected[:, 0] == 0], names, "").astype(object)
                named = (features.columns.index, features.labels.to_numpy(), features.columns[layer].to_numpy())
                cells = (*named, layer, time, *names)
                counts = (detected[:, 0], run[:, 0], detected[:, 1], run[:, 1], p, benjamini_hochberg(p), only)
                tables.append(pd.DataFrame(dict(zip(PRESENCE, cells + counts, strict=True)))[~np.isnan(p)])
        return pd.concat(tables).sort_values("p_value", kind="stable", ignore_index=True)
