"""Propose each column's role, and write it as a commented study file."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from fimlreport.data import limits
from fimlreport.data.dataset import Dataset
from fimlreport.data.reading import Wanted, read_table
from fimlreport.data.source import Source
from fimlreport.data.spec import Spec
from fimlreport.data.study_file import SUFFIXES, to_yaml
from fimlreport.errors import InputError

ID = re.compile(r"(^|[\W_])(id|subject|usubjid|participant|patient|sample)($|[\W_])", re.IGNORECASE)
TIME = re.compile(r"visit|week|month|day$|time", re.IGNORECASE)
MOST_LEVELS = 10


def propose(source: Source) -> dict[str, Any]:
    table = read_table(source, Wanted())
    dataset = Dataset.of(Spec(outcomes=("",)), table)
    columns = {name: get() for name, get in dataset.columns.items() if table.header.count(name) == 1}
    labels = {name: column.labels() for name, column in columns.items()}
    numeric = [name for name, column in columns.items() if column.share_of_numbers() == 1 and len(labels[name][1]) > 2]
    identifier = next((name for name in columns if ID.search(name)), None)
    repeats = identifier is not None and len(labels[identifier][1]) < dataset.size
    time = next((name for name in columns if repeats and TIME.search(name)), None)
    numeric = [name for name in numeric if name not in (identifier, time)]
    outcomes = [name for name in numeric if np.any(labels[name][0] < 0)] or numeric
    if not outcomes:
        raise InputError(f"{table.name} has no column of numbers to analyse.")
    groups = [n for n in columns if n not in (identifier, time, *numeric) and 1 < len(labels[n][1]) <= MOST_LEVELS]
    keys = {"id": identifier, "time": time, "outcomes": outcomes[: limits.SLOTS], "predictors": groups[:3]}
    return {key: value for key, value in keys.items() if value}


def write_proposal(table: Path, out: Path) -> Path:
    out = out if out.suffix in SUFFIXES else out / "study.yaml"
    keys = {"data": os.path.relpath(table, out.parent)} | propose(Source(file=table))
    text = "".join(f"# {Spec.model_fields[key].description}\n{to_yaml({key: value})}\n" for key, value in keys.items())
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Name another file with -o.") from None
    return out
