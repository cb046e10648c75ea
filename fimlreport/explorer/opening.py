"""The keys that the explorer starts from."""

from contextlib import suppress
from pathlib import Path

from fimlreport.data.proposal import propose, propose_design, propose_for_frame
from fimlreport.errors import InputError
from fimlreport.spec import Keys
from fimlreport.spec.source import Source
from fimlreport.spec.study_file import is_study_file, load_spec

PROPOSED = "The columns' roles are proposed from their names and values. Check them before you read the results."


def opening_keys(path: Path | None, frame: object) -> tuple[Keys, str]:
    """A study file's own keys, or those proposed for a table; and a remark for the user."""
    if path and is_study_file(path):
        return load_spec(path).keys(), ""
    if path is None and frame is None:
        return {}, ""
    try:
        if path is None:
            return propose_for_frame(frame).keys(), PROPOSED
        proposal = propose(Source(file=path))
        return proposal.spec.keys(), " ".join([PROPOSED, *proposal.questions])
    except InputError as error:
        keys: Keys = {"data": str(path)} if path else {}
        with suppress(InputError):
            keys |= propose_design(Source(file=path)) if path else {}
        return keys, f"No outcomes were proposed: {error}"
