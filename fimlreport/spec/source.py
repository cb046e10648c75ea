"""A data file, and the keys that override what the reader would work out."""

import string
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import yaml
from pydantic import BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from fimlreport.spec.options import Options, Text, many

Flagged = Literal["decoys", "contaminants", "site_only", "low_confidence", "non_master", "controls", "unassigned"]
FormatName = Literal[
    "plain",
    "maxquant",
    "fragpipe",
    "diann",
    "spectronaut",
    "proteome_discoverer",
    "perseus",
    "olink",
    "somascan",
    "featurecounts",
]
IN_MEMORY = "(in memory)"
SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


class InMemory(str):
    """A DataFrame or an AnnData in a file's place. It travels with the study's keys, and is written as plain words."""

    table: object


class TablesInMemory(NamedTuple):
    """What a report's notebook is given as its `data` when some layers are not files."""

    main: object
    layers: dict[str, InMemory]


yaml.SafeDumper.add_representer(InMemory, lambda dumper, words: dumper.represent_str(IN_MEMORY))


class Source(Options):
    file: Path = Field(description="The file's path, relative to the study file.")
    sheet: Text | None = Field(None, description="A workbook's sheet, by name or by number from 1.")
    separator: str | None = Field(None, description="One character, or tab.")
    encoding: Text | None = Field(None, description="Of text that is not UTF-8, UTF-16 or Windows-1252.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    thousands: Literal[".", ","] | None = Field(None, description="The mark that groups thousands.")
    header_row: int | None = Field(None, ge=1, description="The row with the columns' names.")
    first_row: int | None = Field(None, ge=1, description="The first row of data, if units come before it.")
    last_row: int | None = Field(None, ge=1, description="The last row of data, if totals or remarks follow.")
    uneven_rows: bool = Field(False, description="Rows may leave out, or add, empty cells at their end.")
    value_labels: bool = Field(True, description="Use an SPSS, Stata or SAS file's labels as levels.")
    catalog: Text | None = Field(None, description="The SAS catalog of value labels, in the file's folder.")
    format: FormatName | None = Field(None, description="What wrote the table.")
    orientation: Literal["rows", "columns"] | None = Field(None, description="Where the participants are.")
    key_column: Text | None = Field(None, description="The column of sample names, or of feature names.")
    prefix: Text | None = Field(None, description="Take the columns that start with this, as 'LFQ intensity'.")
    suffix: Text | None = Field(None, description="Take the columns that end with this, as 'MaxLFQ Intensity'.")
    label_column: Text | None = Field(None, description="The column of gene or protein names to show.")
    values: Text | None = Field(None, description="The AnnData layer, or a long table's column, with the values.")
    modality: Text | None = Field(None, description="The MuData modality to read.")
    keep: Annotated[tuple[Flagged, ...], BeforeValidator(many)] = Field((), description="Flagged rows to keep.")
    match: Literal["exact", "loose"] | None = Field(
        None, description="How sample names join: loose overlooks punctuation and leading zeros; exact, nothing."
    )
    replicates: Literal["mean"] | None = Field(None, description="Average technical replicates.")
    _in_memory: InMemory | None = PrivateAttr(None)

    @property
    def in_memory(self) -> InMemory | None:
        return self._in_memory

    @model_validator(mode="wrap")
    @classmethod
    def _from_path_or_table(cls, value: Any, validate: Callable[[Any], Self]) -> Self:
        keys = {"file": value} if isinstance(value, str | Path) or hasattr(value, "shape") else value
        file = keys.get("file") if isinstance(keys, dict) else None
        if hasattr(file, "shape"):
            file = InMemory(IN_MEMORY)
            file.table = keys["file"]
        if not isinstance(file, InMemory):
            return validate(keys)
        source = validate(keys | {"file": IN_MEMORY})
        source._in_memory = file
        return source

    @field_validator("separator", mode="before")
    @classmethod
    def _from_word(cls, value: Any) -> Any:
        value = SEPARATOR_WORDS.get(str(value), value)
        if value is not None and str(value) not in set(string.punctuation + " \t") - {'"'}:
            raise ValueError("It must be one punctuation mark, or the word tab or space")
        return value
