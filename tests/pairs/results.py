"""Run a study as a report would, without a kernel, and keep what a reader gets."""

import io
import json
import re
from dataclasses import dataclass, field

import pandas as pd

from fimlreport import InputError, Study
from fimlreport.display.blocks import Folded, Notes
from fimlreport.display.contents import sections_of
from fimlreport.display.plain import to_text
from fimlreport.spec.study_file import to_yaml

FAILURES = ("failed", "section_failed")  # the notes that stand for an exception
FORESEEN = "the jackknife needs a fit without each participant"  # raised on purpose, with its reason


@dataclass(frozen=True)
class Results:
    parts: dict = field(default_factory=dict)  # the text of each method's rows, section and file
    notes: tuple = ()  # each as its code and message
    refusal: str = ""


def results_of(keys, folder):
    (folder / "study.yaml").write_text(to_yaml(keys))
    try:
        study = Study.load(folder / "study.yaml")
        files = study.table_files()
        names = [section.name for section in sections_of(study.spec)]
        sections = {name: list(_opened(getattr(study, name)().blocks())) for name in names}
    except InputError as error:
        return Results(refusal=str(error))
    notes = [(note["code"], note["message"]) for note in json.loads(files["results.json"])["notes"]]
    for block in (block for blocks in sections.values() for block in blocks if isinstance(block, Notes)):
        notes += [(note.code, note.message) for note in block.notes]
    failures = [message for code, message in notes if code in FAILURES and FORESEEN not in message]
    assert not failures, failures
    parts = {name: "\n".join(map(to_text, blocks)) for name, blocks in sections.items()}
    blanks = re.findall(r".*\bnan\b.*", "\n".join(parts.values()))
    assert not blanks, blanks
    parts["report.docx"] = study.spec.word and len(study.word_file()) > 0
    parts.setdefault("missingness", parts.get("missingness_predictors"))
    parts |= {"title": study.spec.title, "estimates.csv": files["estimates.csv"]} | _by_method(files, study.spec)
    return Results(parts, tuple(dict.fromkeys(notes)))


def _opened(blocks):
    for block in blocks:
        yield from _opened(block.blocks) if isinstance(block, Folded) else [block]


def _by_method(files, spec):
    """Rounded, so that rounding error does not pass for a change. A method with no estimate has given nothing."""
    names = [name for name in ("estimates.csv", "sensitivity.csv") if name in files]
    table = pd.concat([pd.read_csv(io.BytesIO(files[name])) for name in names], ignore_index=True)
    clinical = table.outcome == (spec.association.formula.split(" ~")[0] if spec.association else None)
    return {
        method: rows.dropna(axis=1, how="all").to_csv(index=False, float_format="%.5g")
        for method, rows in table.dropna(subset="estimate").groupby(table.method.mask(clinical, "association"))
    }
