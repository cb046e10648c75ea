from typing import get_args

import pytest

from fimlreport import InputError, Study
from fimlreport.display.plain import all_to_text
from fimlreport.models import registry
from fimlreport.models.fiml import Fiml
from fimlreport.models.protocol import FittedModel
from fimlreport.models.registry import Model, Use, unsupported
from tests.studies import layers_table

TABLE = layers_table().assign(site=lambda table: table.index % 10)
KEYS = {"outcomes": ["y1", "y2", "y3"], "predictors": ["arm"]}


class OnlyTheProtocol:
    """A model that answers what `FittedModel` asks, and nothing else."""

    def __init__(self, design, auxiliary):
        self._fit = Fiml(design, auxiliary)

    def __getattr__(self, name):
        if name not in vars(FittedModel):
            raise AttributeError(f"{name} is no part of the protocol")
        return getattr(self._fit, name)


@pytest.fixture
def with_new_model(monkeypatch):
    def add():
        lacks = {use: "another model" for use in get_args(Use) if use not in ("delta", "across_visits", "patterns")}
        monkeypatch.setattr(registry, "MODELS", {"new": Model(lambda panel: True, lacks, OnlyTheProtocol)})

    return add


def test_a_new_model_needs_only_the_protocol_and_a_row(with_new_model):

    joint = Study(TABLE, **KEYS, methods=["complete_case", "available_case", "fiml", "delta"])
    expected = joint.table_files()
    with_new_model()
    study = Study(TABLE, **KEYS)
    assert isinstance(study.analysis.fiml, OnlyTheProtocol)
    assert study.analysis.methods == joint.analysis.methods
    files = study.table_files()
    assert [files[name] for name in ("estimates.csv", "sensitivity.csv")] == [
        expected[name] for name in ("estimates.csv", "sensitivity.csv")
    ]
    for section in [
        "summary",
        "fit",
        "compare",
        "checks",
        "sensitivity",
        "own_patterns",
        "bootstrap",
        "assumptions",
        "methods",
    ]:
        assert "could not be finished" not in all_to_text(getattr(study, section)().blocks()), section
    assert all_to_text(study.methods().blocks()).count("multivariate normal regression") == 1


def test_a_method_that_the_model_lacks_is_refused_with_its_reason(with_new_model):
    with_new_model()
    with pytest.raises(InputError, match="'methods' has mi, which needs another model"):
        Study(TABLE, **KEYS, methods=["mi"]).compare()


def test_a_study_supports_only_what_all_of_its_rows_do():
    plain = Study(TABLE, **KEYS).panel
    both = Study(TABLE, **KEYS, cluster="site", detection_limit={"y1": 5}).panel
    assert not any(unsupported(plain, use) for use in get_args(Use))
    assert "'cluster'" in unsupported(both, "next_assays")
    assert "limits" in unsupported(both, "bootstrap")
    assert not unsupported(both, "simulation")
