from fimlreport import Study
from fimlreport.methods.sensitivity import selection, selection_scope
from tests.studies import layers_table

KEYS = {"outcomes": ["y1", "y2"], "predictors": "arm"}


def said(study):
    return " ".join(note.message for note in study.compare().notes)


def test_an_unused_imputation_key_is_named():
    assert "'imputation' is not used" in said(Study(layers_table(), **KEYS, methods="fiml", imputation={"m": 20}))
    assert "'imputation' is not used" not in said(Study(layers_table(), **KEYS, methods="mi", imputation={"m": 20}))


def test_a_selection_model_that_is_too_slow_is_named(monkeypatch):
    assert "selection model is left out" not in said(Study(layers_table(), **KEYS))
    monkeypatch.setattr(selection_scope, "SHARE", 0)
    assert "selection model is left out" in said(Study(layers_table(), **KEYS))
    assert "selection model is left out" not in said(Study(layers_table(missing=0), **KEYS))


def test_the_selection_model_is_left_out_for_many_coefficients_until_it_is_asked_for():
    table = layers_table(300, 3).assign(site=lambda t: "S" + (t.index % 60).astype(str))
    study = Study(table, outcomes="y*", predictors=["arm", "site"])
    assert "selection" in study.replace(predictors="arm").analysis.methods
    assert "selection" not in study.analysis.methods
    assert "'sensitivity: {log_odds: [-1, 0, 1]}' runs it" in said(study)
    assert "selection" in study.replace(sensitivity={"log_odds": [-1, 0, 1]}).analysis.methods


def test_the_summary_answers_for_the_clinical_outcome():
    study = Study(layers_table(), **KEYS, association={"formula": "age ~ y2"})
    assert "What goes with the clinical outcome?" in repr(study.summary())


def test_a_failure_with_no_message_is_named_by_its_kind(monkeypatch):
    def out_of_memory(fiml):
        raise MemoryError

    monkeypatch.setattr(selection, "selection", out_of_memory)
    assert "selection could not be worked out: MemoryError." in said(Study(layers_table(), **KEYS))


def test_the_selection_model_says_once_that_it_has_its_own_errors():
    study = Study(layers_table(), **KEYS, methods="selection", standard_errors="expected")
    assert said(study).count("come from its observed information") == 1
