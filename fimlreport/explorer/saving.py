"""Study files on disk: which of them the explorer may replace unasked, and what it writes."""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import cast

import pandas as pd
import yaml

from fimlreport.atomic_files import numbered, write_whole
from fimlreport.errors import InputError
from fimlreport.explorer.reports import report_folder
from fimlreport.spec import Keys, Spec
from fimlreport.spec.study_file import load_spec, relative_to, to_yaml
from fimlreport.spec.text import decode


def checksum(path: Path) -> str:
    """Return a file's SHA-256, or an empty text if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def values_file(study_file: Path) -> Path:
    """Return the place for the normalised values of a screen's feature, which are in none of the user's files."""
    return study_file.with_name(f"{study_file.stem}-values.parquet")


def free_file(wanted: Path) -> Path:
    """Return the first name like this one under which there is neither a study file nor a report."""
    files = (wanted.with_stem(stem) for stem in numbered(wanted.stem))
    return next(file for file in files if not any(map(os.path.lexists, (file, report_folder(file), values_file(file)))))


class Ledger:
    """The files that were opened or written here, each with the study that it belongs to and its checksum then."""

    def __init__(self, entries: dict[str, list[str]] | None = None) -> None:
        self.entries = entries or {}

    def enter(self, file: Path, owner: str) -> None:
        self.entries = self.entries | {str(file): [owner, checksum(file)]}

    def release(self, owner: str, but: Collection[Path]) -> None:
        """Leave a study no file `but` these. The others are what it saved under earlier names."""
        self.entries = {
            file: ["" if its_owner == owner and Path(file) not in but else its_owner, then]
            for file, (its_owner, then) in self.entries.items()
        }

    def is_own(self, file: Path, owner: str) -> bool:
        """Say whether the file is this study's, and nobody has changed it since."""
        return self.entries.get(str(file)) == [owner, checksum(file)]

    def has_changed(self, file: Path) -> bool:
        return str(file) in self.entries and self.entries[str(file)][1] != checksum(file)


def write_values(values: object, file: Path) -> None:
    frame = cast(pd.DataFrame, values)
    texts = {name: "string" for name, kind in frame.dtypes.items() if kind == "object"}
    write_whole(file, frame.astype(texts).to_parquet(index=False))


def write_study(spec: Spec, file: Path, keep_comments: bool) -> None:
    """Write a study file. With `keep_comments`, only the keys that differ from the file's are written anew."""
    keys = relative_to(spec, file.parent).keys()
    text = to_yaml(keys)
    if keep_comments:
        with suppress(InputError):  # A file that no longer loads has no keys to keep.
            before = relative_to(load_spec(file), file.parent).keys()
            text = _rewritten(decode(file.read_bytes())[0].replace("\xa0", " "), before, keys) or text
    write_whole(file, text.encode())


def _rewritten(text: str, before: Keys, keys: Keys) -> str:
    """Return the text of a study file with the keys `before`, changed to hold `keys`; nothing if its layout is odd."""
    lines = text.splitlines()
    entries = cast(yaml.MappingNode, yaml.compose(text, yaml.BaseLoader)).value
    starts = {key.value: key.start_mark for key, _ in entries}
    if any(mark.column for mark in starts.values()):
        return ""
    bounds = [*(mark.line for mark in starts.values()), len(lines)]
    written = lines[: bounds[0]]
    for key, (start, end) in zip(starts, pairwise(bounds), strict=True):
        if keys.get(key) != before.get(key):
            last = max(place for place in range(start, end) if lines[place].strip()[:1] not in ("", "#"))
            written += to_yaml({key: keys[key]}).splitlines() if key in keys else []
            start = last + 1
        written += [line for line in lines[start:end] if line != "..."]
    return "\n".join([*written, to_yaml({key: value for key, value in keys.items() if key not in starts})])
