"""The steps that read files: opening one, changing the data under a study, and opening a screen's feature."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fimlreport.api.study import Screen
from fimlreport.data.dataset import Dataset
from fimlreport.data.proposal import propose, propose_design, propose_for_frame
from fimlreport.data.spelling import study_names
from fimlreport.errors import InputError
from fimlreport.explorer.edits import UNDO, edited, is_of_layer, without_names
from fimlreport.explorer.saving import checksum, free_file
from fimlreport.explorer.state import Draft, State, data_file, tidied
from fimlreport.explorer.studies import Studies
from fimlreport.notes import listed
from fimlreport.spec import Keys, Spec, overridden
from fimlreport.spec.formula import predictor_names
from fimlreport.spec.source import Source
from fimlreport.spec.study_file import is_study_file, load_spec

PROPOSED = "The columns' roles are proposed from their names and values. Check them before you read the results."


def opened(path: Path | None, frame: object = None) -> State:
    """Return the state of a study file as it is, or of the study that `init` would propose for a table."""
    if path and is_study_file(path):
        return State(str(path), Draft.of(load_spec(path).keys(), str(path)), edition=checksum(path))
    if path is None and frame is None:
        return State()
    keys, questions = _proposal(path, frame)
    return State(str(path or ""), Draft(tidied(keys), file=_file_beside(path)), questions=questions)


def of_study(spec: Spec, source: Path | None) -> State:
    """Return the state of a study that was made in Python, perhaps from the study file `source`."""
    origin = source or (spec.data.file if spec.data else None)
    return State(str(origin or ""), Draft.of(spec.keys(), str(source) if source else _file_beside(origin)))


def _file_beside(table: Path | None) -> str:
    return str(free_file(table.with_name(f"{table.name.split('.')[0]}.yaml") if table else Path.cwd() / "study.yaml"))


def _proposal(path: Path | None, frame: object) -> tuple[Keys, tuple[str, ...]]:
    try:
        proposal = propose_for_frame(frame) if path is None else propose(Source(file=path), find_layers=True)
        if proposal.lacks_groups:
            raise InputError(
                "The table has many features and no groups to compare. Open its sample sheet, if it has one."
            )
        return proposal.spec.keys(), (PROPOSED, *proposal.questions)
    except InputError as error:
        keys: Keys = {"data": str(path)} if path else {}
        if path:
            with suppress(InputError):
                keys |= propose_design(Source(file=path))
        return keys, () if path and not path.exists() else (f"Nothing was proposed as measured: {error}",)


def with_data(state: State, path: Path, studies: Studies) -> State:
    """Put another table under the study, which keeps every choice that the new columns allow."""
    before = state.main.keys
    if is_study_file(path) or not (before.get("outcomes") or before.get("layers")):
        return opened(path)
    is_alike = isinstance(before.get("data"), dict) and Path(data_file(before)).suffix == path.suffix
    keys: Keys = before | {"data": before["data"] | {"file": str(path)} if is_alike else str(path)}
    if keys.get("layers"):
        keys["layers"] = {name: _moved(source, path.parent) for name, source in keys["layers"].items()}
    state = replace(state, feature="").with_keys(keys)
    if not Path(state.main.file).parent.is_dir():
        state = state.with_draft(file=str(path.with_name(Path(state.main.file).name)))
    try:
        studies.get(keys)
    except InputError:
        with suppress(InputError):  # If the file cannot be read yet, every choice waits until it can.
            return _within_columns(state, studies.tables({"data": keys["data"]}), path)
    return state


def _moved(source: Keys | str, folder: Path) -> Keys | str:
    """Return a layer's file as it was or, if it is gone and `folder` has one of its name, that one."""
    file = Path(data_file({"data": source}))
    if file.exists() or not (folder / file.name).exists():
        return source
    return source | {"file": str(folder / file.name)} if isinstance(source, dict) else str(folder / file.name)


def _within_columns(state: State, table: Dataset, path: Path) -> State:
    """Drop the choices that name a column which the table lacks. If no outcome is left, it is another study."""
    keys = state.main.keys
    spec = Spec.parse(keys)
    joins = not spec.layers or _has(table, spec.sample or spec.id or "")
    made = {*spec.visit_columns, *([spec.time] if spec.visit_columns else ()), "baseline"}

    def is_there(name: str) -> bool:
        of_layer = any(is_of_layer(name, layer) for layer in spec.layers)
        return joins if of_layer else name in made or _has(table, name)

    gone = [name for name in dict.fromkeys(study_names(spec)) if not is_there(name)]
    if not gone:
        return state
    left: Keys = without_names(keys, gone.__contains__) | ({} if joins else {"layers": None})
    if not left.get("outcomes") or left.get("visit_columns", {}).keys() != spec.visit_columns.keys():
        return replace(opened(path), remark=f"{path.name} has other columns, so its roles were proposed anew. {UNDO}")
    if spec.formula and not set(gone).isdisjoint(names := predictor_names(spec)):
        left |= {"formula": None, "predictors": [name for name in names if name not in (*gone, spec.time)]}
    remark = f"{path.name} has no {listed(gone, joiner='or')}. Every other choice is kept. {UNDO}"
    return replace(edited(state, dict.fromkeys(keys) | left), remark=remark)


def _has(table: Dataset, name: str) -> bool:
    with suppress(InputError):
        return bool(table.matching([name], "outcomes"))
    return False


def with_feature(state: State, screen: Screen, name: str, keys: Keys) -> State:
    """Open the feature whose own study has these keys, with its pins and every change made inside features."""
    draft = state.features.get(name)
    if draft is None:
        file = Path(state.main.file)
        word = "-".join(re.findall(r"[^\W_]+", screen.screening.features.labels[name]))[:40]
        draft = Draft(file=str(free_file(file.with_name(f"{file.stem}-{word or 'feature'}.yaml"))))
    draft = replace(draft, keys=tidied(overridden(keys, state.feature_changes | draft.changes)))
    return replace(state, features=state.features | {name: draft}, feature=name, tab="")
