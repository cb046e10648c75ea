"""Write a proposal as a commented study file."""

import textwrap
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from fimlreport.atomic_files import write_whole
from fimlreport.data.proposal.questions import NO_GROUP
from fimlreport.data.proposal.study import Proposal, propose
from fimlreport.errors import InputError
from fimlreport.notes import listed, printable
from fimlreport.spec import Spec
from fimlreport.spec.source import Source
from fimlreport.spec.study_file import is_study_file, relative_to, to_yaml

REMARKS = {
    "missing": "These values stand far from all others, and were taken to mean not measured. Check that they do.",
    "transform": "These look like raw intensities, so they are analysed on a log scale.",
    "subset": "The table has several kinds of row, and this keeps one. Check that it is the one that you want.",
}
SHEET = "samples.csv"


def write_proposal(table: Path, out: Path, ask: Callable[[str], object] = str) -> Path:
    """Write to the file `out`, or into that folder. `ask` is given each question, which the file's head has too."""
    out = out if is_study_file(out) else out / "study.yaml"
    proposal = propose(Source(file=table), find_layers=True)
    files = {}
    if proposal.lacks_groups:
        sheet = out.with_name(SHEET) if proposal.samples else None
        if sheet:
            files[sheet] = pd.DataFrame({proposal.spec.id: proposal.samples, "group": ""}).to_csv(index=False)
        proposal = _waiting_for_groups(proposal, sheet)
    files = {out: _text(proposal, out.parent)} | files
    if taken := next(filter(Path.exists, files), None):
        raise InputError(f"{taken} exists, and is left as it is. Name another file or folder with -o.")
    for path, text in files.items():
        write_whole(path, text.encode(), replace=False)
    for question in proposal.questions:
        ask(question)
    return out


def _waiting_for_groups(proposal: Proposal, sheet: Path | None) -> Proposal:
    """Name a predictor that the author has yet to fill in. Without one, every feature's mean would be a hit."""
    spec = proposal.spec.model_copy(update={"predictors": ("group",)})
    advice = "Add a column 'group' to the table, or name its own in 'predictors',"
    if sheet:
        spec = spec.model_copy(update={"data": Source(file=sheet)})
        advice = f"No sample sheet was found, so {SHEET} was written beside the study file. Fill in its column 'group',"
    order = "name the reference first in 'categorical: {group: [control, treated]}'"
    asked = f"Which group is each sample in? {advice} and {order}."
    others = [question for question in proposal.questions if not question.startswith(NO_GROUP)]
    return proposal._replace(spec=spec, questions=[asked, *others])


def _comment(text: str, first: str = "# ") -> str:
    return textwrap.fill(printable(text), 110, initial_indent=first, subsequent_indent="#".ljust(len(first))) + "\n"


def _text(proposal: Proposal, folder: Path) -> str:
    parts = []
    if proposal.questions:
        parts.append("# Check before you run it:\n" + "".join(_comment(each, "# - ") for each in proposal.questions))
    for key, value in relative_to(proposal.spec, folder).keys().items():
        parts.append(_comment(REMARKS.get(key) or Spec.model_fields[key].description or "") + to_yaml({key: value}))
    if proposal.unused:
        parts.append(_comment(f"Not used: {listed(proposal.unused, 30)}."))
    return "\n".join(parts)
