"""The keys of a study that hold ids. They stay out of report.ipynb, in a file beside it from which it reruns."""

import json
from collections.abc import Collection
from pathlib import Path

from fimlreport.errors import InputError
from fimlreport.notes import listed
from fimlreport.report.folder import PRIVATE_KEYS
from fimlreport.spec import Keys

MARK = "private_keys"  # among a notebook's keys, it lists those that were taken out


def parted(keys: Keys, withheld: Collection[str]) -> tuple[Keys, dict[str, bytes]]:
    """Return the keys for the notebook, and the file that holds the `withheld` ones, if there are any."""
    if not withheld:
        return keys, {}
    shared = {key: value for key, value in keys.items() if key not in withheld}
    private = json.dumps({key: keys[key] for key in withheld}, indent=2, ensure_ascii=False)
    return shared | {MARK: list(withheld)}, {PRIVATE_KEYS: f"{private}\n".encode()}


def with_private_keys(keys: Keys) -> Keys:
    """Return a notebook's keys, with any that were taken out read from the file in the working folder."""
    if not (names := keys.get(MARK)):
        return keys
    try:
        private = json.loads(Path(PRIVATE_KEYS).read_bytes())
        restored = {name: private[name] for name in names}
    except (OSError, ValueError, KeyError):
        raise InputError(
            f"This notebook lacks the study's {listed(map(repr, names))}, which named participants. Run it in the"
            f" folder that has its {PRIVATE_KEYS}."
        ) from None
    return restored | {key: value for key, value in keys.items() if key != MARK}
