"""A data file, and the keys that override what the reader would work out."""

import string
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from fimlreport.spec.options import Options, Text, many

Flag = Literal["decoys", "contaminants", "site_only"]
SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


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
    format: Literal["plain", "maxquant", "diann", "olink"] | None = Field(None, description="What wrote the table.")
    orientation: Literal["rows", "columns"] | None = Field(None, description="Where the participants are.")
    key_column: Text | None = Field(None, description="The column of sample names, or of feature names.")
    prefix: Text | None = Field(None, description="Take the columns that start with this, as 'LFQ intensity'.")
    values: Text | None = Field(None, description="The AnnData layer, or the Olink column, with the values.")
    modality: Text | None = Field(None, description="The MuData modality to read.")
    keep: Annotated[tuple[Flag, ...], BeforeValidator(many)] = Field((), description="MaxQuant's flagged rows to keep.")
    match: Literal["exact", "loose"] | None = Field(
        None, description="How sample names join: loose overlooks punctuation and leading zeros; exact, nothing."
    )
    replicates: Literal["mean"] | None = Field(None, description="Average technical replicates.")

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str | Path) else value

    @field_validator("separator", mode="before")
    @classmethod
    def _from_word(cls, value: Any) -> Any:
        value = SEPARATOR_WORDS.get(str(value), value)
        if value is not None and str(value) not in set(string.punctuation + " \t") - {'"'}:
            raise ValueError("It must be one punctuation mark, or the word tab or space")
        return value
