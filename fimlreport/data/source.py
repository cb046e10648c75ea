"""A data file, and the keys that override what the reader would work out."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from fimlreport.data.options import Options, Text


class Source(Options):
    file: Path
    separator: str | None = Field(None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    header_row: int | None = Field(None, ge=1)
    orientation: Literal["rows", "columns"] | None = Field(None, description="Where a layer has its participants.")
    key_column: Text | None = Field(None, description="A layer's column of sample names, or of feature names.")

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str | Path) else value
