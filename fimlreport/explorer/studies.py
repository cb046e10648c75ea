"""The keys that the explorer starts from, and the study for any keys, made from recent ones where they allow."""

import hashlib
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
from fimlreport.data.proposal import propose, propose_design, propose_for_frame
from fimlreport.errors import InputError
from fimlreport.explorer.choices import Choices
from fimlreport.processes import Progress
from fimlreport.spec import Keys, Spec
from fimlreport.spec.source import Source
from fimlreport.spec.study_file import is_study_file, load_spec

AnyStudy = Study | Screen
RECENT = 4  # Each may hold its own copy of the tables.
PROPOSED = "The columns' roles are proposed from their names and values. Check them before you read the results."


def opening_keys(path: Path | None, frame: object) -> tuple[Keys, str]:
    """Return a study file's own keys, or those proposed for a table, with a remark for the user."""
    if path and is_study_file(path):
        return load_spec(path).keys(), ""
    if path is None and frame is None:
        return {}, ""
    try:
        proposal = propose_for_frame(frame) if path is None else propose(Source(file=path))
        if proposal.lacks_groups:
            raise InputError(
                "The table has many features and no groups to compare. Open its sample sheet, if it has one."
            )
        return proposal.spec.keys(), " ".join([PROPOSED, *proposal.questions])
    except InputError as error:
        keys: Keys = {"data": str(path)} if path else {}
        if path:
            with suppress(InputError):
                keys |= propose_design(Source(file=path))
        return keys, f"No outcomes were proposed: {error}"


def panel_of(study: AnyStudy) -> Panel:
    return study.screening.panel if isinstance(study, Screen) else study.panel


def file_stamps(spec: Spec) -> str:
    """Return the times and sizes of the study's files, so that the screen never shows what a rerun would not."""
    found = []
    for path in spec.files:
        with suppress(OSError):
            found.append((path.stat().st_mtime_ns, path.stat().st_size))
    return str(found)


def _checksum(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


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
        return self._remember(self._known.get((cache_key(spec), stamp)) or self._made(spec, stamp), stamp)

    def _remember(self, study: AnyStudy, stamp: str) -> AnyStudy:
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
        if all(source.in_memory or _checksum(source.file) in read for source in sources):
            self._remember(study, file_stamps(study.spec))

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
        data = keys.get("data")
        file = data.get("file") if isinstance(data, dict) else data
        folder = Path(file).parent if file and Path(file).parent.is_dir() else Path.cwd()
        if study is None:
            return Choices(folder, self._readable(keys))
        panel = panel_of(study)
        return Choices(folder, panel.dataset, {name: v.levels for name, v in panel.variables.items() if v.levels})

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
