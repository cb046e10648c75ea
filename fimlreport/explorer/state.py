"""Everything that the user has chosen, as one value that is saved, restored and undone whole.

Nothing here is changed in place, and nothing here reads a file or fits a model.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Self

from fimlreport.atomic_files import numbered
from fimlreport.errors import InputError
from fimlreport.spec import Keys, Spec
from fimlreport.spec.keys import SHARED, changes_to, scenario_keys

MOST_STEPS = 100
# These keys name a feature's own columns, or are in its units, so a change to one does not pass to the next feature.
OF_ONE_FEATURE = {
    *("title", "outcomes", "visit_columns", "transform", "as_is", "missing", "detection_limit", "upper_limit"),
    *("paths", "association", "sensitivity", "weighting", "measure_next"),
}


def tidied(keys: Keys) -> Keys:
    """Return the keys as a study file would hold them or, if they are no study yet, as they were typed."""
    given = {key: value for key, value in keys.items() if value is not None}
    with suppress(InputError):
        return Spec.parse(given).resolved().keys()
    return given


def data_file(keys: Keys) -> str:
    """Return the path of the main table, or an empty text."""
    data = keys.get("data") or ""
    return str(data.get("file", "") if isinstance(data, dict) else data)


@dataclass(frozen=True)
class Draft:
    """One study that is being worked on."""

    keys: Keys = field(default_factory=dict)  # as the controls have them, good or not
    pins: dict[str, Keys] = field(default_factory=dict)  # Each has all its keys, so it stays while the study moves on.
    file: str = ""  # where Save writes
    changes: Keys = field(default_factory=dict)  # of a feature: the user's changes to it alone

    @classmethod
    def of(cls, keys: Keys, file: str) -> Self:
        """Return the draft of a study, whose scenarios become its pins."""
        others = {key: value for key, value in keys.items() if key != "scenarios"}
        pins = {name: tidied(scenario_keys(others, changes)) for name, changes in keys.get("scenarios", {}).items()}
        return cls(others, pins, file)

    def scenario(self, pin: str) -> Keys:
        """Return a pin's keys as a scenario of the present study, whose files it shares."""
        own = {key: value for key, value in self.pins[pin].items() if key not in SHARED}
        return own | {key: value for key, value in self.keys.items() if key in SHARED}

    def with_scenarios(self, left_out: Collection[str] = ()) -> Keys:
        """Return the keys of the study file: the study's own, and its pins as `scenarios`."""
        scenarios = {name: changes_to(keys, self.keys) for name, keys in self.pins.items() if name not in left_out}
        return self.keys | {"scenarios": scenarios} if scenarios else self.keys

    def pinned_keys(self, pin: str) -> Keys:
        """Return the keys that go back to a pin. They bring back its layers, and leave the files where they now are."""
        pinned = self.pins[pin]
        keys = self.scenario(pin) | {"layers": pinned.get("layers", {}) | self.keys.get("layers", {}) or None}
        return tidied(keys | {"screen": None, "feature_map": None})


@dataclass(frozen=True)
class State:
    origin: str = ""  # the file that was opened
    main: Draft = field(default_factory=Draft)
    features: dict[str, Draft] = field(default_factory=dict)  # of a screen: those that have been opened
    feature: str = ""  # the one that is open
    feature_changes: Keys = field(default_factory=dict)  # made inside one feature, and holding for all
    questions: tuple[str, ...] = ()  # on a proposed study
    remark: str = ""  # on what the last step did unasked
    tab: str = ""
    search: str = ""  # among a screen's features
    edition: str = ""  # the checksum of the study file as it was opened

    @property
    def owner(self) -> str:
        """What tells the study on screen from any other, so that one's file is never taken for another's."""
        return f"{self.origin}\n{self.edition}\n{self.feature}"

    @property
    def draft(self) -> Draft:
        """The study that is on screen."""
        return self.features[self.feature] if self.feature else self.main

    def with_draft(self, **parts: Any) -> Self:
        draft = replace(self.draft, **parts)
        if self.feature:
            return replace(self, features=self.features | {self.feature: draft})
        return replace(self, main=draft)

    def with_keys(self, keys: Keys) -> Self:
        """Give the study on screen these keys. Inside a feature, the changes are also kept for the next one."""
        keys = tidied(keys)
        before = self.draft.keys
        changes = {key: keys.get(key) for key in {**before, **keys} if keys.get(key) != before.get(key)}
        if not self.feature:
            left = {key: value for key, value in self.feature_changes.items() if key not in changes}
            return replace(self.with_draft(keys=keys), feature_changes=left)
        main = self.main
        if "categorical" in changes:  # With two references, the screen's row and the feature's would differ in sign.
            main = replace(main, keys=tidied(main.keys | {"categorical": changes.pop("categorical")}))
        own = {key: value for key, value in changes.items() if key in OF_ONE_FEATURE}
        others = {key: value for key, value in changes.items() if key not in OF_ONE_FEATURE}
        changed = self.with_draft(keys=keys, changes=self.draft.changes | own)
        return replace(changed, main=main, feature_changes=self.feature_changes | others)

    def with_delta(self, at: float | None, curve: Keys | None) -> Self:
        """Set the slider: its delta, and the curve to which that belongs."""
        options = self.draft.keys.get("sensitivity", {}) | {"at": at or None, "curve": curve}
        options = {key: value for key, value in options.items() if value is not None}
        return self.with_keys(self.draft.keys | {"sensitivity": options or None})

    def pinned(self, name: str) -> Self:
        pins = self.draft.pins
        names = numbered(name.strip(), " ") if name.strip() else (f"Scenario {number}" for number in count(1))
        return self.with_draft(pins=pins | {next(each for each in names if each not in pins): self.draft.keys})

    def unpinned(self, name: str) -> Self:
        return self.with_draft(pins={other: keys for other, keys in self.draft.pins.items() if other != name})

    def at_pin(self, name: str) -> Self:
        return self.with_keys(self.draft.pinned_keys(name))

    @classmethod
    def from_json(cls, parts: dict[str, Any]) -> Self:
        features = {name: Draft(**draft) for name, draft in parts["features"].items()}
        return replace(cls(**parts), main=Draft(**parts["main"]), features=features, questions=(*parts["questions"],))


@dataclass(frozen=True)
class UndoHistory:
    present: State = field(default_factory=State)
    past: tuple[State, ...] = ()
    future: tuple[State, ...] = ()
    gesture: str = ""  # that led to the present, if more of it is still the same step

    def then(self, state: State, gesture: str = "") -> "UndoHistory":
        """Take a step. One that continues the last gesture, as a slider's next move does, is undone with it."""
        left = replace(self.present, remark="")
        if replace(state, remark="") == left:
            return replace(self, present=state)
        is_same_step = (gesture and gesture == self.gesture) or left == State()
        past = self.past if is_same_step else (*self.past, left)[-MOST_STEPS:]
        return UndoHistory(state, past, (), gesture)

    def amended(self, state: State) -> "UndoHistory":
        """Change the present without a step, as for another tab."""
        return replace(self, present=state, gesture="")

    def saved_as(self, file: str) -> "UndoHistory":
        """Give the study on screen another file in every step, so that Undo never points Save back at the old one."""
        present = self.present

        def renamed(state: State) -> State:
            draft = state.features.get(present.feature) if present.feature else state.main
            if state.origin != present.origin or draft is None or draft.file != present.draft.file:
                return state
            return replace(replace(state, feature=present.feature).with_draft(file=file), feature=state.feature)

        return UndoHistory(renamed(present), tuple(map(renamed, self.past)), tuple(map(renamed, self.future)))

    def undone(self) -> "UndoHistory":
        return UndoHistory(self.past[-1], self.past[:-1], (self.present, *self.future)) if self.past else self

    def redone(self) -> "UndoHistory":
        return UndoHistory(self.future[0], (*self.past, self.present), self.future[1:]) if self.future else self
