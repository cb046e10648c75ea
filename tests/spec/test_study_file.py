import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from fimlreport import InputError
from fimlreport.spec import Spec
from fimlreport.spec.schema import study_schema
from fimlreport.spec.study_file import load_spec
from tests.data.tables import written

STUDY = """data: {file: data.csv, separator: tab, sheet: 2}
layers: {rna: rna.csv}
id: µid
outcomes: NO
predictors: [smoker, 1433]
categorical: {smoker: [no, yes]}
missing: [-999]
likelihood: ml
"""
PUBLISHED = Path(__file__).parents[2] / "docs" / "study.schema.json"


@pytest.mark.parametrize(
    "content",
    [
        STUDY,
        "\ufeff---\n" + STUDY.replace("\n", "  # note\r\n"),
        STUDY.replace(": ", ":\xa0"),
        STUDY.encode("cp1252"),
        STUDY.encode("utf-16"),
    ],
)
def test_a_study_file_means_what_it_spells(content, tmp_path):
    spec = load_spec(written(tmp_path, content, "study.yaml"))
    assert (spec.id, spec.outcomes, spec.categorical) == ("µid", ("NO",), {"smoker": ("no", "yes")})
    assert (spec.data.file, spec.data.separator) == (tmp_path / "data.csv", "\t")


@pytest.mark.parametrize(("more", "words"), [("id: other", "'id' is repeated"), ("\tseed: 1", "line 9")])
def test_a_fault_is_named(more, words, tmp_path):
    with pytest.raises(InputError, match=words):
        load_spec(written(tmp_path, STUDY + more, "study.yaml"))


def test_the_published_schema_is_current():
    """Renew it with: python -m fimlreport.spec.schema > docs/study.schema.json"""

    def plain(node):
        """Without two things that change no meaning, and that versions of pydantic differ in."""
        idle = {"enum": "const" in node, "additionalProperties": node.get("additionalProperties") is True}
        return {key: value for key, value in node.items() if not idle.get(key)}

    published, current = PUBLISHED.read_bytes(), json.dumps(study_schema())
    assert json.loads(published, object_hook=plain) == json.loads(current, object_hook=plain)


def test_the_schema_takes_a_study_and_marks_its_slips():
    schema = study_schema()
    Draft202012Validator.check_schema(schema)
    validator, keys = Draft202012Validator(schema), yaml.safe_load(STUDY)
    validator.validate(keys)
    for slip in ({"predictor": "age"}, {"likelihood": "mle"}, {"data": {"file": "a.csv", "seperator": ";"}}):
        assert not validator.is_valid(keys | slip)


def test_the_schema_describes_every_key():
    assert {key for key, about in study_schema()["properties"].items() if about["description"]} == set(
        Spec.model_fields
    )


def test_a_long_list_is_refused_by_its_count_and_never_cut_within_a_number():
    with pytest.raises(InputError, match=r"^'sensitivity: delta' has 1,002 values, and the limit is 1,001\."):
        Spec.parse({"outcomes": "y", "sensitivity": {"delta": list(range(1002))}})
    with pytest.raises(InputError, match=r"^'seed' cannot be \[(1000\d\d, )+\.\.\.\]: "):
        Spec.parse({"outcomes": "y", "seed": list(range(100_000, 100_050))})
