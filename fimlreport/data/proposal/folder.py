"""The files beside a table that belong with it: its sample sheet, or the layers of a sample sheet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fimlreport.data.joining import sample_names
from fimlreport.data.loading import main_table
from fimlreport.data.proposal import roles
from fimlreport.data.proposal.orientation import feature_column
from fimlreport.data.proposal.roles import ColumnProfile
from fimlreport.data.validation.labels import name_words
from fimlreport.errors import InputError
from fimlreport.io import Expected, RawTable
from fimlreport.io.files import TABLE_SUFFIXES
from fimlreport.io.matrix import feature_place
from fimlreport.spec.source import Source

SHEET_NAME = re.compile(r"sample|meta(?!bol)|design|pheno|clinical|annotation|manifest|coldata", re.IGNORECASE)
SHEET_BYTES = 5_000_000
MOST_FILES = 20  # a folder with more tables than this holds more than one study


@dataclass(frozen=True)
class DataFile:
    """A file, read with a row for each sample or visit."""

    source: Source
    table: RawTable

    @classmethod
    def read(cls, source: Source) -> "DataFile":
        table = main_table(source, Expected())
        heading = None if table.by_sample else feature_column(table, roles.profiles_of(table))
        if heading is not None:
            stated = source.key_column or (None if heading == table.header[feature_place(table)] else heading)
            source = source.model_copy(update={"orientation": "columns", "key_column": stated})
            table = main_table(source, Expected())
        elif not table.by_sample:  # again, so that 007 stays apart from 7
            ids = [name for name in table.header[: roles.FIRST] if roles.PERSON.fullmatch(name_words(name))]
            ids = [name for name in ids if table.numeric[table.header.index(name)]]
            table = main_table(source, Expected(frozenset(ids), frozenset(ids))) if ids else table
        return cls(source, table)

    @property
    def is_matrix(self) -> bool:
        """Tell whether the table has the samples' names, and then nothing but numbers."""
        table = self.table
        numbers = len(table.header) > 1 and all(table.numeric[1:])
        return table.by_sample or (numbers and len(set(table.texts(0))) == len(table.lines))

    @property
    def layer_name(self) -> str:
        if self.table.layer_name:
            return self.table.layer_name
        words = name_words(self.source.file.name.partition(".")[0]).split()
        return "_".join(words) if 0 < len(words) <= 3 and len("".join(words)) > 1 else "assay"

    def column_in(self, sheet: list[ColumnProfile]) -> ColumnProfile | None:
        """Find the sheet's column with most of this matrix's samples. Bare numbers need the same heading too."""
        numbered = not self.table.by_sample and self.table.numeric[0]
        distinct = [each for each in sheet if len(each.texts) == np.count_nonzero(each.places >= 0)]
        candidates = [each for each in distinct if not numbered or each.name == self.table.header[0]]
        best = max(candidates, key=self.shared_with, default=None)
        return (
            best if best and 2 * self.shared_with(best) > max(min(len(self.table.lines), len(best.texts)), 2) else None
        )

    def shared_with(self, column: ColumnProfile) -> int:
        """Count this matrix's samples that a sheet's column names."""
        return len(
            sample_names.pair(sample_names.best_naming(self.table, column.texts), column.texts, sample_names.SAFE)
        )

    def repeats(self, other: "DataFile") -> bool:
        """Tell whether `other` has all of this file's features, with the same values in the first."""
        header = self.table.header
        if not set(header[1:]) <= set(other.table.header[1:]):
            return False
        ours, theirs = (
            set(zip(each.texts(0), each.texts(each.header.index(header[1])), strict=True))
            for each in (self.table, other.table)
        )
        return 2 * len(ours & theirs) > len(ours)


def is_sheet(path: Path) -> bool:
    return bool(SHEET_NAME.search(path.stem)) and path.stat().st_size <= SHEET_BYTES


def tables_beside(path: Path) -> list[Path]:
    files = (file for file in path.parent.iterdir() if file.suffix.lower() in TABLE_SUFFIXES and file.name != path.name)
    return sorted(file for file in files if file.is_file())


def _readable(files: list[Path]) -> Iterator[DataFile]:
    for file in files:
        try:
            yield DataFile.read(Source(file=file))
        except InputError:
            continue


def sheets_of(matrix: DataFile) -> list[tuple[DataFile, ColumnProfile]]:
    """List the sample sheets beside a matrix, each with its column of sample names.

    The first has the most of the samples and, of several such, says whose they are.
    """
    found = []
    files = sorted(filter(is_sheet, tables_beside(matrix.source.file)), key=lambda file: len(file.name))
    for sheet in _readable(files):
        profiles = roles.profiles_of(sheet.table)
        if not sheet.table.by_sample and (column := matrix.column_in(profiles)):
            has_people = any(roles.PERSON.fullmatch(each.words) for each in profiles)
            found.append(((-matrix.shared_with(column), not has_people), sheet, column))
    return [(sheet, column) for _, sheet, column in sorted(found, key=lambda each: each[0])]


def layers_of(sheet: DataFile) -> tuple[list[DataFile], ColumnProfile] | None:
    """Find the matrices beside a sample sheet that have its samples, and its column of their names."""
    files = [file for file in tables_beside(sheet.source.file) if not is_sheet(file)]
    profiles = roles.profiles_of(sheet.table)
    matrices = [each for each in _readable(files if len(files) <= MOST_FILES else []) if each.is_matrix]
    joined = [(each, column) for each in matrices if not each.table.layers and (column := each.column_in(profiles))]
    layers: list[DataFile] = []
    for each, column in sorted(joined, key=lambda pair: -len(pair[0].table.header)):
        if column is joined[0][1] and not any(map(each.repeats, layers)):
            layers.append(each)
    return (sorted(layers, key=lambda each: each.source.file), joined[0][1]) if layers else None
