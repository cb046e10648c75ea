"""What follows a methods paragraph: the works that it cites, and what is needed to repeat the analysis."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fimlreport.display.blocks import TO_APPENDIX, Block, Folded, Listing, Paragraph
from fimlreport.display.references import REFERENCES
from fimlreport.spec import Spec
from fimlreport.spec.study_file import to_yaml


def methods_blocks(text: str, record: Mapping[str, Any], spec: Spec) -> Iterator[Block]:
    """Yield the paragraph, the works that it cites, and the provenance `record`."""
    yield Paragraph(text)
    yield Folded(
        "References",
        [Paragraph(entry) for key, entry in sorted(REFERENCES.items()) if re.search(rf"(\(|; ){key}", text)],
    )
    versions = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    seed = f" Seed {record['seed']}." if "seed" in record else ""
    repeat = [Paragraph(f"{versions}.{seed}", "Versions."), Paragraph(record["data_sha256"], "SHA-256 of the data.")]
    yield TO_APPENDIX  # which in a Word file is the supplement
    yield Folded("Versions, checksum and study file", [*repeat, Listing(shareable(spec))])


def shareable(spec: Spec) -> str:
    """Return the study file without its folders."""
    return to_yaml(spec.with_paths(lambda path: Path(path.name)).keys())
