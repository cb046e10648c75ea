"""What is needed to repeat an analysis."""

import hashlib
import platform
from typing import Any

import numpy as np
import pandas as pd
import scipy

from fimlreport.data.panel import Panel
from fimlreport.version import __version__

FORMAT = 1


def provenance(panel: Panel, main: str = "") -> dict[str, Any]:
    """Return the format, the libraries' versions, the data's checksum and the seed.

    One file's checksum is its own, as sha256sum prints it. That of several is the checksum of theirs, in order. `main`
    stands for the main table's, if it is given.
    """
    first, *others = panel.dataset.tables
    sums = [main or first.checksum, *(table.checksum for table in others)]
    versions = {
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "pandas": pd.__version__,
    }
    return {
        "format": FORMAT,
        "versions": {"fimlreport": __version__} | versions,
        "data_sha256": sums[0] if len(sums) == 1 else hashlib.sha256("".join(sums).encode()).hexdigest(),
        "seed": panel.spec.seed,
    }
