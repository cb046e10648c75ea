"""The explorer's history, kept between runs of Jupyter.

It is in the user's own Jupyter folder, which only they can read, and never beside the data. It holds choices and paths,
and no table.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Self

from jupyter_core.paths import jupyter_data_dir

from fimlreport.atomic_files import write_whole
from fimlreport.explorer.saving import Ledger
from fimlreport.explorer.state import State, UndoHistory

FORMAT = 1
KEPT_STEPS = 30


class Autosave:
    """The history of the explorer that `names` tell from any other."""

    def __init__(self, *names: str) -> None:
        name = hashlib.sha256(json.dumps(names).encode()).hexdigest()[:32]
        self.file = Path(jupyter_data_dir(), "fimlreport", f"{name}.json")

    @classmethod
    def in_notebook(cls, *names: str) -> Self | None:
        """Return that of the notebook that is running. A script has none, so it gives the same result every time."""
        notebook = os.environ.get("JPY_SESSION_NAME")
        return cls(notebook, *names) if notebook else None

    def read(self) -> tuple[UndoHistory, Ledger] | None:
        """Return what was kept, or None if nothing that can be read was."""
        try:
            kept = json.loads(self.file.read_bytes())
            past, future = (tuple(map(State.from_json, kept[part])) for part in ("past", "future"))
            return UndoHistory(State.from_json(kept["present"]), past, future), Ledger(dict(kept["files"]))
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def write(self, history: UndoHistory, ledger: Ledger) -> None:
        self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        steps = {"past": history.past[-KEPT_STEPS:], "present": history.present, "future": history.future[:KEPT_STEPS]}
        write_whole(self.file, json.dumps({"format": FORMAT, **steps, "files": ledger.entries}, default=vars).encode())
