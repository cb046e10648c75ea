import inspect
import pydoc
from pathlib import Path

import pytest

from fimlreport import Plan, Screen, Simulator, Spec, Study
from fimlreport.api import signatures
from fimlreport.screening.keys import TAKEN
from fimlreport.spec.planning import PlanOptions
from fimlreport.spec.simulated_study import SimulatedStudy


@pytest.mark.parametrize(
    ("owner", "model", "names"),
    [
        (Study, Spec, {*Spec.model_fields}),
        (Screen, Spec, {*TAKEN, "jobs", "scheduler", "checkpoints", "progress"}),
        (Plan, PlanOptions, {"pilot", *PlanOptions.model_fields}),
        (Simulator, SimulatedStudy, {"analysis", *SimulatedStudy.model_fields}),
    ],
)
def test_help_shows_each_keyword_with_its_default_and_meaning(owner, model, names):
    parameters = inspect.signature(owner).parameters
    assert set(parameters) == names
    text = " ".join(pydoc.plaintext.document(owner).replace("|", " ").split())
    for name in names.intersection(model.model_fields) - {"data"}:
        field = model.model_fields[name]
        assert f"{name}: {field.description[:20]}" in text
        assert parameters[name].default == (inspect.Parameter.empty if field.is_required() else field.default)


def test_the_stub_that_editors_read_is_current():
    """Renew it with: python -m fimlreport.api.signatures > fimlreport/api/keywords.pyi"""
    assert Path(signatures.__file__).with_name("keywords.pyi").read_text() == signatures.stub() + "\n"
