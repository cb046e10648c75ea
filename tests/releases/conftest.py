"""What each release gave its users, kept byte for byte in `VERSION.tar.xz`.

An archive holds the release's README, docs, schema and notebooks, as `git archive` gives them. Under `results` it has
three simulated studies, each with its data, its study file `mine.yaml`, and the folder `out` that the release's own
`fimlreport run mine.yaml -o out` wrote. An archive is never edited; a new release adds its own.
"""

import shutil
from pathlib import Path

import pytest

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def release(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "release", filter="data")
    return tmp_path / "release"
