"""The study for any keys, made from recent ones where they allow."""

import json
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import cast
from weakref import WeakValueDictionary

from fimlreport.analysis.reuse import derived
from fimlreport.analysis.study import Analysis
from fimlreport.api.study import Screen, Study
from fimlreport.data.dataset import Dataset
from fimlreport.data.loading import load
from fimlreport.data.panel import Panel
from fimlreport.errors import InputError
from fimlreport.explorer.choices import Choices
from fimlreport.explorer.saving import checksum
from fimlreport.explorer.state import data_file
from fimlreport.notes import listed
from fimlreport.processes import Progress
from fimlreport.spec import Keys, Spec

AnyStudy = Study | Screen
RECENT = 4  # Each may hold its own copy of the tables.


class Unfinished(InputError):
    """Nothing is wrong yet, but the user has more to choose. The message names that key first."""


def panel_of(study: AnyStudy) -> Panel:
    return study.screening.panel if isinstance(study, Screen) else study.panel


def file_stamps(spec: Spec) -> str:
    """Return the times and sizes of the study's files, so that the screen never shows what a rerun would not."""
    found = []
    for path in spec.files:
        with suppress(OSError):
            found.append((path.stat().st_mtime_ns, path.stat().st_size))
    return str(found)


def cache_key(spec: Spec, ignored: Collection[str] = ()) -> str:
    return json.dumps({key: value for key, value in spec.keys().items() if key not in ignored})


class Studies:
    """This cache makes each study once. `frame` is the main table of any keys that name no `data`."""

    def __init__(self, frame: object, progress: Progress) -> None:
        self.frame = frame
        self._progress = progress
        self._known: WeakValueDictionary[tuple[str, str], AnyStudy] = WeakValueDictionary()
        self._recent: deque[tuple[str, AnyStudy]] = deque(maxlen=RECENT)
        self._joined: dict[tuple[str, str], Dataset] = {}

    def get(self, keys: Keys) -> AnyStudy:
        spec = Spec.parse(keys).resolved()
        stamp = file_stamps(spec)
        return self.remember(self._known.get((cache_key(spec), stamp)) or self._made(spec, stamp), stamp)

    def checked(self, keys: Keys) -> AnyStudy:
        """Return the study, fitted: some keys are refused only by the fit, and that must show on any tab."""
        if not keys.get("data") and self.frame is None:
            raise Unfinished("Choose a file under 'data'.")
        if not keys.get("outcomes"):
            self.tables(keys)
            advice = "" if keys.get("layers") else " If they are in other files, add those under 'layers'."
            raise Unfinished(f"Choose the columns for 'outcomes'.{advice}")
        try:
            study = self.get(keys)
        except InputError as error:
            raise self._text_as_outcome(keys, str(error)) or error from None
        if isinstance(study, Study):
            analysis = study.analysis
            if not any(map(analysis.attempted, sorted(analysis.methods, key=lambda name: name != "fiml"))):
                _ = analysis.results  # which says why no method gave any
            if study.spec.simulation or study.spec.measure_next:
                analysis.simulations.check_keys()
        return study

    def _text_as_outcome(self, keys: Keys, message: str) -> InputError | None:
        """Return the refusal of an outcome that holds words. Its first word is no slip that should be corrected."""
        is_about_outcome = "is not a number" in message or "has another role" in message
        if not is_about_outcome or (dataset := self._readable(keys)) is None:
            return None
        for name in (name for name in dataset.columns if f"'{name}'" in message):
            column = dataset.columns[name]()
            with suppress(InputError):
                if name in dataset.matching(keys["outcomes"], "outcomes") and column.share_of_numbers() == 0:
                    return InputError(
                        f"The column '{name}' holds text ({listed(column.labels()[1], 3)}), and no measurements. Remove"
                        " it from 'outcomes'. To compare its levels, choose it under 'focus'."
                    )
        return None

    def remember(self, study: AnyStudy, stamp: str = "") -> AnyStudy:
        stamp = stamp or file_stamps(study.spec)
        self._known[cache_key(study.spec), stamp] = study
        if (stamp, study) not in self._recent:
            self._recent.appendleft((stamp, study))
        return study

    def analysis(self, keys: Keys) -> Analysis:
        return cast(Study, self.get(keys)).analysis

    def adopt(self, study: AnyStudy) -> None:
        """Use the results that a study already has, unless a file has changed since it was read."""
        read = {table.sha256 for table in panel_of(study).dataset.tables}
        sources = filter(None, (study.spec.data, *study.spec.layers.values()))
        if all(source.in_memory or checksum(source.file) in read for source in sources):
            self.remember(study)

    def _made(self, spec: Spec, stamp: str) -> AnyStudy:
        for earlier_stamp, earlier in tuple(self._recent):
            if earlier_stamp != stamp or not isinstance(earlier, Study):
                continue
            if analysis := derived(earlier.analysis, spec):
                study = copy(earlier)
                study.spec = spec
                study.analysis = analysis
                return study
        keys = spec.keys() if spec.data else spec.keys() | {"data": self.frame}
        return Screen(**keys, progress=self._progress) if spec.screen else Study(**keys)

    def choices(self, keys: Keys, study: AnyStudy | None) -> Choices:
        """Return what the controls offer. With no study, that is the columns of as many tables as can be read."""
        file = data_file(keys)
        folder = Path(file).parent if file and Path(file).parent.is_dir() else Path.cwd()
        if study is None:
            return Choices(folder, self._readable(keys))
        panel = panel_of(study)
        categories: dict[str | None, tuple[str, ...]] = {
            name: each.levels for name, each in panel.variables.items() if each.levels
        }
        return Choices(folder, panel.dataset.before_subset or panel.dataset, categories, panel.outcomes)

    def _readable(self, keys: Keys) -> Dataset | None:
        for own in (keys, {"data": keys.get("data")}):
            with suppress(InputError):
                return self.tables(own)
        return None

    def tables(self, keys: Keys) -> Dataset:
        """Read and join the files, whatever the other keys say."""
        joining = {name: keys.get(name) for name in ("data", "layers", "id", "sample")}
        spec = Spec.parse(joining | {"outcomes": [""]}).resolved()
        name = cache_key(spec), file_stamps(spec)
        if name not in self._joined:
            self._joined = {name: load(spec, None if spec.data else self.frame)}
        return self._joined[name]
