"""Propose a study for a table, try it, and write it as a commented study file."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data import limits, roles, sample_names
from fimlreport.data.assembly import assemble
from fimlreport.data.dataset import Dataset
from fimlreport.data.label_slips import name_words
from fimlreport.data.loading import load, main_table
from fimlreport.data.reading import Table, Wanted, read_table, table_from_frame
from fimlreport.data.roles import Profile
from fimlreport.data.slips import Slip, assay_slips
from fimlreport.data.source import Source
from fimlreport.data.spec import Spec
from fimlreport.data.study_file import SUFFIXES, relative_to, to_yaml
from fimlreport.data.visit_order import natural_order
from fimlreport.errors import InputError
from fimlreport.notes import listed, printable

FEATURE_HEADING = re.compile(
    r"(gene|feature|protein|probe|transcript|metabolite|analyte|marker|symbol)s?( ?(id|name|symbol))?"
)
SHEET_NAME = re.compile(r"sample|meta|design|pheno|clinical|annotation", re.IGNORECASE)
SHEET_BYTES = 5_000_000
LAYER = "assay"
REMARKS = {
    "missing": "These values stand far from all others, and were taken to mean not measured. Check that they do.",
    "transform": "These look like raw intensities, so they are analysed on a log scale.",
    "subset": "Each visit has several rows. This keeps one kind; choose the one that you want.",
}
Keys = dict[str, Any]


def write_proposal(table: Path, out: Path) -> Path:
    out = out if out.suffix.lower() in SUFFIXES else out / "study.yaml"
    spec, unused = propose(Source(file=table))
    parts = []
    for key, value in relative_to(spec, out.parent).keys().items():
        parts.append(f"# {REMARKS.get(key, Spec.model_fields[key].description)}\n{to_yaml({key: value})}")
    if unused:
        parts.append(f"# Not used: {' '.join(printable(listed(unused, 30)).split())}.\n")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("x", encoding="utf-8") as file:
            file.write("\n".join(parts))
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Name another file with -o.") from None
    return out


def propose_for_frame(frame: object) -> Spec:
    """A study of a DataFrame that is known to load."""
    return _settled(
        {key: value for key, value in _for_table(table_from_frame(frame, Wanted())).items() if value}, frame
    )


def propose_design(source: Source) -> Keys:
    """The id and the predictors of a table that has no outcomes of its own, as a sample sheet has none."""
    profiles = _profiles(main_table(source, Wanted()))
    return {key: value for key, value in _design(profiles, roles.layout_keys(profiles)).items() if value}


def propose(source: Source) -> tuple[Spec, list[str]]:
    """A study that is known to load, and the columns that it leaves out."""
    table = main_table(source, Wanted())
    if not table.by_sample and _has_features_in_rows(table):
        source = source.model_copy(update={"orientation": "columns"})
        table = main_table(source, Wanted())
    elif not table.by_sample:  # again, so that 007 stays apart from 7
        ids = [name for name in table.header[: roles.FIRST] if roles.PERSON.fullmatch(name_words(name))]
        ids = [name for name in ids if table.numeric[table.header.index(name)]]
        table = main_table(source, Wanted(frozenset(ids), frozenset(ids))) if ids else table
    keys = _for_matrix(source, table) if table.by_sample else {"data": source} | _for_table(table)
    spec = _settled({key: value for key, value in keys.items() if value})
    used = {*spec.outcomes, *spec.predictors, *spec.explain_by, *spec.subset, spec.id, spec.time, spec.sample, ""}
    used.update(*spec.visit_columns.values())
    return spec, [] if table.by_sample else [name for name in table.header if name not in used]


def _has_features_in_rows(table: Table) -> bool:
    if len(table.header) < 4 or table.numeric[0] or not all(table.numeric[1:]):
        return False
    if table.header[0]:
        return bool(FEATURE_HEADING.fullmatch(name_words(table.header[0])))

    def wordings(names: list[str]) -> float:  # samples' names differ in their digits alone; features' do not
        return len({re.sub(r"\d", "", name) for name in names}) / len(names)

    return wordings(list(table.header[1:])) < wordings(table.texts(0))


def _profiles(table: Table) -> list[Profile]:
    dataset = Dataset.of(Spec(outcomes=("",)), table)
    names = [name for name in table.header[: roles.FIRST] if name and table.header.count(name) == 1]
    layered = {name for name, layer in zip(table.header, table.layers, strict=False) if layer}
    return [Profile.of(dataset.columns[name]()) for name in names if name not in layered]


def _design(profiles: list[Profile], keys: Keys) -> Keys:
    """`keys` with the predictors, which in a long table are columns that belong to the participant."""
    taken = {keys.get("id"), keys.get("time"), keys.get("sample"), *keys.get("subset", ())}
    rest = [each for each in profiles if each.name not in taken]
    if "time" in keys:
        who = next(each for each in profiles if each.name == keys["id"])
        rest = [each for each in rest if roles.is_constant_within(each, who)]
    return keys | roles.predictor_keys(rest)


def _for_table(table: Table) -> Keys:
    profiles = _profiles(table)
    keys = _design(profiles, roles.layout_keys(profiles))
    who = next((each for each in profiles if each.name == keys.get("id")), None)
    taken = {keys.get("id"), keys.get("time"), *keys["predictors"], *keys["explain_by"], *keys.get("subset", ()), ""}
    if who and "time" in keys:
        taken |= {each.name for each in profiles if roles.is_constant_within(each, who)}
    measured = [name for name in _measurements(table) if name not in taken]
    wide = {} if "time" in keys else roles.visit_columns(measured)
    outcomes = [name for name in measured if not roles.has_a_side_role(name)] or measured
    visits = next((len(each.texts) for each in profiles if each.name == keys.get("time")), 1)
    if wide:
        order = natural_order(names := list(next(iter(wide.values())))) or names
        time = next(name for name in ("visit", "visit_name") if name not in table.header)
        columns = {name: [found[visit] for visit in order] for name, found in wide.items()}
        keys |= {"time": time, "visits": list(order), "visit_columns": columns}
        keys["predictors"] = [name for name in keys["predictors"] if not any(name in own for own in columns.values())]
        outcomes, visits = list(wide), len(order)
    if not outcomes:
        raise InputError(f"{table.name} has no column of numbers to analyse.")
    participants = len(who.texts) if who else len(table.lines)
    return keys | {"outcomes": outcomes, "screen": _needs_screen(len(outcomes), visits, participants)}


def _measurements(table: Table) -> list[str]:
    """The columns that hold numbers alone, of more than two values, under a name of their own."""
    dataset, repeated = Dataset.of(Spec(outcomes=("",)), table), pd.Index(table.header).duplicated(keep=False)
    found = []
    for name in (name for name, twice in zip(table.header, repeated, strict=True) if name and not twice):
        column = replace(dataset.columns[name](), role="outcomes")
        if not column.order and column.share_of_numbers() > 0.5:
            values = column.numbers_and_strays()[0]
            found += [name] * (len(np.unique(values[~np.isnan(values)][:1000])) > 2)
    return found


def _needs_screen(outcomes: int, visits: int, participants: int) -> bool:
    """One joint model needs several participants for each of its slots."""
    return outcomes > 1 and outcomes * visits > min(limits.SLOTS, max(participants / 3, 4))


def _for_matrix(source: Source, table: Table) -> Keys:
    """The features become a layer. The participants are those of a sample sheet beside the file, or its own."""
    layers = dict.fromkeys(filter(None, table.layers))
    if table.layers:  # a container, with its own annotations
        annotations = (
            table.layers.count("") if layers else table.header.index(read_table(source, Wanted(layer=LAYER)).header[1])
        )
        profiles = [each for each in _profiles(table) if each.name in table.header[1:annotations]]
        keys: Keys = {"data": source, "id": table.header[0] or "sample"}
        if "time" in (long := roles.layout_keys(profiles)):
            keys |= long | {"sample": keys["id"]}
        keys, features = _design(profiles, keys), len(table.header) - annotations
    else:
        keys, features = _sample_sheet(source.file, table) or {"data": source, "id": "sample"}, len(table.header) - 1
    if not layers:
        keys["layers"] = layers = {LAYER: source}
    screen = "time" in keys or _needs_screen(features, 1, len(table.lines))
    return keys | {"outcomes": list(layers), "screen": screen and features > 1}


def _sample_sheet(path: Path, matrix: Table) -> Keys | None:
    samples = matrix.texts(0)
    for file in sorted(path.parent.iterdir()):
        if file == path or not SHEET_NAME.search(file.stem) or not file.is_file() or file.stat().st_size > SHEET_BYTES:
            continue
        try:
            profiles = _profiles(read_table(Source(file=file), Wanted()))
        except InputError:
            continue
        for each in profiles:
            if 2 * len(sample_names.pair(samples, each.texts, sample_names.SAFE)) > len(set(samples)):
                long = roles.layout_keys([other for other in profiles if other is not each])
                keys = long | {"sample": each.name} if "time" in long else {"id": each.name}
                keys = _design(profiles, keys)
                amounts = [own.name for own in profiles if own is not each and own.share == 1 and len(own.texts) > 1]
                amounts = [name for name in amounts if not roles.has_a_side_role(name) and name != keys.get("time")]
                return keys | {"data": Source(file=file), "predictors": keys["predictors"] or amounts[:1]}
    return None


def _settled(keys: Keys, frame: object = None) -> Spec:
    """Try the study, and add the key that settles each slip. Any other refusal is the user's to see."""
    dataset = load(Spec.parse(keys), frame)
    while True:
        spec = Spec.parse(keys)
        try:
            raw = _trial(load(spec, frame) if spec.missing else replace(dataset, spec=spec))
        except Slip as slip:
            codes = keys.setdefault("missing", {}).setdefault(slip.name, [])
            if slip.code in codes:
                raise
            codes.append(slip.code)
        else:
            return Spec.parse(keys | {"transform": raw})


def _trial(dataset: Dataset) -> dict[str, str]:
    """Raise what a run would refuse, and return the transform for each outcome or layer that wants one."""
    spec = dataset.spec
    if not spec.screen:
        panel = assemble(dataset)
        cube = panel.y.reshape(len(panel.y), len(panel.outcomes), -1)
        values = {name: cube[:, place] for place, name in enumerate(panel.outcomes)}
    else:
        sources = {name: spec.visit_columns.get(name) or dataset.matching([name], "outcomes") for name in spec.outcomes}
        names = [name for own in sources.values() for name in own]
        parts = np.split(dataset.matrix(names), np.cumsum([len(own) for own in sources.values()])[:-1], axis=1)
        values = dict(zip(sources, parts, strict=True))
    return {
        name: "log2" if np.nanmin(own) > 0 else "log1p"
        for name, own in values.items()
        if any(note.code == "wants_log" for note in assay_slips(name, own, "", dataset.tables[0].name))
    }
