"""One simulated study, and a check that a form of it gives back the values that were written."""

import numpy as np
import pytest

from fimlreport import InputError, Study
from tests.studies import layers_table

TABLE = layers_table(n=30, outcomes=3).round(3)
OUTCOMES = ["y1", "y2", "y3"]
KEYS = {"id": "id", "outcomes": OUTCOMES, "predictors": ["arm", "age"]}
CSV = TABLE.to_csv(index=False, lineterminator="\n")


def written(folder, content, name="data.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def assert_is_the_study(data, **keys):
    panel = Study(data, **KEYS | keys).panel
    np.testing.assert_allclose(panel.y, TABLE[OUTCOMES], rtol=1e-12)
    assert list(panel.ids) == list(TABLE.id)
    arm = panel.variables["arm"]
    assert [arm.levels[int(place)] for place in arm.values[:, 0]] == list(TABLE.arm)
    np.testing.assert_allclose(panel.variables["age"].values[:, 0], TABLE.age)
    assert not [note for note in panel.notes if note.level == "warning"]
    return panel


def refusal(data, **keys):
    with pytest.raises(InputError) as caught:
        Study(data, **KEYS | keys)
    return str(caught.value)


def notes(study):
    return {note.code: note for note in study.panel.notes}
