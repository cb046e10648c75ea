"""Propose a study for a table, and for the files that belong with it."""

import re
from typing import NamedTuple

import numpy as np

from fimlreport.data.loading import main_table
from fimlreport.data.proposal import folder, roles
from fimlreport.data.proposal.dry_run import tried
from fimlreport.data.proposal.folder import DataFile
from fimlreport.data.proposal.orientation import feature_column
from fimlreport.data.proposal.outcomes import limit_keys, measurements, needs_screen, without_restated
from fimlreport.data.proposal.questions import questions
from fimlreport.data.proposal.roles import ColumnProfile
from fimlreport.data.validation.labels import name_words
from fimlreport.data.visits.actual_times import MOST_WINDOWS
from fimlreport.data.visits.order import natural_order
from fimlreport.errors import InputError
from fimlreport.io import Expected, RawTable, table_from_frame
from fimlreport.notes import listed
from fimlreport.spec import Keys, Spec
from fimlreport.spec.source import Source

FEW_NAMES = 12  # more outcomes than this are written as globs, where their names allow


class Proposal(NamedTuple):
    spec: Spec  # known to load, unless a question says what it waits for
    unused: list[str]  # the main table's columns that have no role
    questions: list[str]
    samples: list[str]  # of a matrix that has no sample sheet

    @property
    def lacks_groups(self) -> bool:
        """Tell whether it has many outcomes and nothing to compare, so that it would only test each mean against 0."""
        spec = self.spec
        return not (spec.predictors or spec.time) and (spec.screen or len(spec.outcomes) > FEW_NAMES)


class ProposedKeys(NamedTuple):
    keys: Keys
    profiles: list[ColumnProfile]  # of the main table
    questions: list[str]


def propose_for_frame(frame: object) -> Proposal:
    """Propose a study of a DataFrame."""
    table = table_from_frame(frame, Expected())
    if not table.by_sample and feature_column(table, roles.profiles_of(table)) is not None:
        raise InputError("The table has a row for each feature. Give it under 'layers', with a table of its samples.")
    return _completed(_for_table(table), table, frame)


def propose_design(source: Source) -> Keys:
    """Propose the id and the predictors of a table that has no outcomes of its own, such as a sample sheet."""
    profiles = roles.profiles_of(main_table(source, Expected()))
    keys = roles.design_keys(profiles, roles.layout_keys(profiles))
    return {key: value for key, value in keys.items() if value and key != "block"}


def propose(source: Source, find_layers: bool = False) -> Proposal:
    """Propose a study of a file. With `find_layers`, a sample sheet takes the matrices beside it as its layers."""
    found = DataFile.read(source)
    return _completed(_draft(found, find_layers), found.table)


def _completed(draft: ProposedKeys, table: RawTable, frame: object = None) -> Proposal:
    """Try the draft on its data, and work out what is left to ask."""
    keys = dict(draft.keys)
    keys["block"] = keys.pop("cluster", None) or keys.get("block") if keys.get("screen") else None
    spec, panel = tried(keys, frame)
    used = {*panel.dataset.matching(() if spec.visit_columns else spec.outcomes, "outcomes"), *panel.variables}
    used |= {*spec.subset, *filter(None, (spec.id, spec.time, spec.sample, spec.cluster, spec.block)), ""}
    used.update(*spec.visit_columns.values())
    used.update(*(limit.columns for limit in (*spec.detection_limit.values(), *spec.upper_limit.values())))
    names = [each.name for each in draft.profiles] if table.by_sample or spec.layers else table.header
    unused = [name for name in names if name not in used]
    asked = [*draft.questions, *questions(spec, panel, draft.profiles, unused)]
    return Proposal(spec, unused, asked, table.texts(0) if spec.layers and not draft.profiles else [])


def _draft(found: DataFile, find_layers: bool) -> ProposedKeys:
    source = found.source
    table = found.table
    if table.layers:
        return _for_container(found)
    may_be_sheet = find_layers and not table.by_sample and (folder.is_sheet(source.file) or not measurements(table))
    if may_be_sheet and (layers := folder.layers_of(found)):
        asked = f"Are the outcomes in {_files(layers[0])}? They were found beside {table.name}, with its samples."
        draft = _for_layers(found, *layers)
        return draft._replace(questions=[asked, *_about_small_layer(draft.keys, layers[0])])
    wants_sheet = table.by_sample or (found.is_matrix and not propose_design(source).get("predictors"))
    if wants_sheet and (sheets := folder.sheets_of(found)):
        return _with_sheet(found, sheets, find_layers)
    if table.by_sample:
        return _for_export(found)
    draft = _for_table(table)
    is_bare = wants_sheet and draft.keys.get("id") == table.header[0] and "time" not in draft.keys
    if is_bare and (draft.keys["screen"] or len(table.header) > FEW_NAMES + 1):
        return ProposedKeys(_with_layers({"data": source, "id": table.header[0]}, [found]), [], [])
    if find_layers and not may_be_sheet and (layers := folder.layers_of(found)):
        files = ", ".join(f"{each.layer_name}: {each.source.file.name}" for each in layers[0])
        draft.questions.append(
            f"Could {_files(layers[0])} speak for the missing values? If so, add 'layers: {{{files}}}' and"
            f" 'auxiliary: [{', '.join(each.layer_name for each in layers[0])}]'. A layer may be of any size."
        )
    return draft._replace(keys={"data": source} | draft.keys)


def _about_small_layer(keys: Keys, layers: list[DataFile]) -> list[str]:
    """Ask whether a few outcomes are the point, and the large layers beside them only there to borrow from."""
    small = [name for name, each in zip(keys["layers"], layers, strict=True) if len(each.table.header) <= FEW_NAMES]
    large = [name for name in keys["layers"] if name not in small]
    if not (keys["screen"] and small and large):
        return []
    return [
        f"Is the study about {listed(small)} alone? Then leave out 'screen', and give 'outcomes: [{', '.join(small)}]'"
        f" and 'auxiliary: [{', '.join(large)}]', from which its missing values will borrow."
    ]


def _with_sheet(found: DataFile, sheets: list[tuple[DataFile, ColumnProfile]], find_layers: bool) -> ProposedKeys:
    sheet, column = sheets[0]
    every = folder.layers_of(sheet) if find_layers else None
    others = [each for each in every[0] if not (found.repeats(each) or each.repeats(found))] if every else []
    asked = []
    if others:
        asked.append(f"Should the study have {_files(others)} too? Then run 'fimlreport init' on {sheet.table.name}.")
        asked[-1] += " As 'auxiliary', a layer informs the others' missing values and is not tested itself."
    if rivals := [each for each, _ in sheets[1:]]:
        asked.append(f"Is {sheet.table.name} the right sample sheet? The same samples are in {_files(rivals)}.")
    return _for_layers(sheet, [found], column)._replace(questions=asked)


def _for_export(found: DataFile) -> ProposedKeys:
    """Draft a study of a matrix that has no sheet. Some exports name their samples' groups themselves."""
    keys: Keys = {"data": found.source, "id": "sample"}
    telling = (roles.ARM, roles.COVARIATE, roles.PERSON)
    profiles = roles.profiles_of(found.table.annotation_table())
    profiles = [each for each in profiles if any(pattern.fullmatch(each.words) for pattern in telling)]
    if not any(each.is_group and roles.ARM.fullmatch(each.words) for each in profiles):
        return ProposedKeys(_with_layers(keys, [found]), [], [])
    return ProposedKeys(_with_layers(roles.design_keys(profiles, keys), [found]), profiles, [])


def _files(layers: list[DataFile]) -> str:
    return listed(each.source.file.name for each in layers)


def _for_table(table: RawTable) -> ProposedKeys:
    profiles = roles.profiles_of(table)
    if derived := roles.derived_rows(profiles):
        table = table.rows(np.flatnonzero(np.all([each.places < 0 for each in derived], axis=0)))
        profiles = roles.profiles_of(table)
    numbers = measurements(table)
    keys = roles.layout_keys(profiles)
    keys["subset"] = {each.name: [""] for each in derived} | keys.get("subset", {})
    keys = roles.design_keys(profiles, keys)
    who = next((each for each in profiles if each.name == keys.get("id")), None)
    taken = {*map(keys.get, ("id", "time", "cluster")), *keys["predictors"], *keys["explain_by"]}
    taken.update(keys["subset"])
    if who and "time" in keys:
        taken |= {each.name for each in profiles if roles.is_constant_within(each, who)}
    measured = [name for name in numbers if name not in taken]
    if wide := {} if "time" in keys else roles.visit_columns(measured):
        order = natural_order(names := list(next(iter(wide.values())))) or names
        time = next(name for name in ("visit", "visit_name") if name not in table.header)
        columns = {name: [found[visit] for visit in order] for name, found in wide.items()}
        keys |= {"time": time, "visits": list(order), "visit_columns": columns}
        keys["predictors"] = [name for name in keys["predictors"] if not any(name in own for own in columns.values())]
        outcomes = list(wide)
        visits = len(order)
        asked = list[str]()
    else:
        likely = [name for name in measured if not roles.has_a_side_role(name)]
        likely = likely or [
            name for name in measured if roles.COVARIATE.fullmatch(name_words(name)) or roles.names_a_time(name)
        ]
        covariates = {name: numbers[name] for name in keys["predictors"] if name in numbers}
        outcomes, asked = without_restated({name: numbers[name] for name in likely}, covariates)
        visits = next((len(each.texts) for each in profiles if each.name == keys.get("time")), 1)
        visits = min(visits, MOST_WINDOWS) if roles.has_actual_times(profiles, keys) else visits
    if not outcomes:
        raise InputError(
            f"{table.name} has no column of numbers to analyse. If it is a sample sheet, put the tables of measurements"
            " in its folder, with the same sample names."
        )
    screen = needs_screen(len(outcomes), visits, len(who.texts) if who else len(table.lines))
    flags, about_flags = ({}, []) if screen else limit_keys(profiles, outcomes)
    keys |= flags | {"outcomes": outcomes if wide else _as_globs(outcomes, table), "screen": screen}
    return ProposedKeys(keys, profiles, asked + about_flags)


def _as_globs(outcomes: list[str], table: RawTable) -> list[str]:
    """Write many names with a few starts (nmr_, bile_), which no other column has, as a glob for each start."""
    starts = [found[0] if (found := re.match(r"[^\W_]+[_-]", name)) else None for name in outcomes]
    kinds = tuple(filter(None, dict.fromkeys(starts)))
    if len(outcomes) <= FEW_NAMES or None in starts or len(kinds) > len(outcomes) / 4:
        return outcomes
    exact = sum(name.startswith(kinds) for name in table.header) == len(outcomes)
    return [f"{start}*" for start in kinds] if exact else outcomes


def _for_container(found: DataFile) -> ProposedKeys:
    """Draft a study of an AnnData or a MuData, which has its own annotations."""
    source = found.source
    table = found.table
    layers = list(dict.fromkeys(filter(None, table.layers)))
    first = len(table.header) - table.features
    profiles = [each for each in roles.profiles_of(table) if each.name in table.header[1:first]]
    keys: Keys = {"data": source, "id": table.header[0] or "sample", "layers": {} if layers else {"assay": source}}
    if "time" in (long := roles.layout_keys(profiles, any_time=False)):
        keys |= long | {"sample": keys["id"]}
    screen = _is_screen(keys, len(table.header) - first, len(table.lines))
    return ProposedKeys(
        roles.design_keys(profiles, keys) | {"outcomes": layers or ["assay"], "screen": screen}, profiles, []
    )


def _for_layers(sheet: DataFile, layers: list[DataFile], column: ColumnProfile) -> ProposedKeys:
    profiles = roles.profiles_of(sheet.table)
    others = [each for each in profiles if each.name != column.name]
    long = roles.layout_keys(others, any_time=False)
    keys = roles.design_keys(profiles, long | {"sample": column.name} if "time" in long else {"id": column.name})
    amounts = [each for each in others if each.share == 1 and len(each.texts) > 1 and each.name != keys.get("time")]
    if not keys["predictors"] and (amount := next((e for e in amounts if not roles.has_a_side_role(e.name)), None)):
        # Amounts that were each run several times are a design's groups. One slope would take the response as linear.
        replicated = len(amount.texts) <= min(roles.MOST_LEVELS, len(amount.places) / 2)
        keys |= {"predictors": [amount.name], "categorical": {amount.name: []} if replicated else {}}
    return ProposedKeys(_with_layers(keys | {"data": sheet.source}, layers), profiles, [])


def _with_layers(keys: Keys, layers: list[DataFile]) -> Keys:
    named: dict[str, Source] = {}
    for each in layers:
        named[f"{each.layer_name}_{len(named) + 1}" if each.layer_name in named else each.layer_name] = each.source
    features = sum(len(each.table.header) - 1 for each in layers)
    samples = max(len(e.table.lines) for e in layers)
    return keys | {"layers": named, "outcomes": list(named), "screen": _is_screen(keys, features, samples)}


def _is_screen(keys: Keys, features: int, samples: int) -> bool:
    many = features > FEW_NAMES and not keys.get("predictors")
    return features > 1 and ("time" in keys or many or needs_screen(features, 1, samples))
