import threading
from itertools import count

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimlreport.api.study
import fimlreport.models.fiml
from fimlreport import Study, explore
from fimlreport.engine.stopping import stop_when
from fimlreport.explorer.evaluation import Evaluator
from fimlreport.explorer.pages import STUDY_PAGES, as_page
from fimlreport.explorer.state import Draft, State
from fimlreport.explorer.studies import Studies
from fimlreport.explorer.worker import Overtaken
from fimlreport.spec.stages import AFTER_READING
from tests.explorer.trial import KEYS, choose, control, effect, find, quoted, settled, text, trial, turn_to
from tests.studies import row, visits_table

VISITS = visits_table()
STUDIES = {
    "auxiliary": (trial(), KEYS | {"auxiliary": ["other"]}),
    "limit": (trial(), KEYS | {"detection_limit": {"late": -1}}),
    "incomplete predictor": (
        VISITS.assign(age=VISITS.age.mask(VISITS.id < "P0004")),
        {"id": "id", "time": "visit", "outcomes": ["y"], "predictors": ["arm", "age"]},
    ),
}
CHANGES = {
    "primary": "mi",
    "title": "Another",
    "word": True,
    "scenarios": {"ML": {"likelihood": "ml"}},
    "methods": ["fiml"],
    "sensitivity": {"at": 1.0},
    "weighting": {"truncate": 0.9},
    "imputation": {"m": 6},
    "simulation": {"bootstrap": 200},
    "measure_next": {"costs": {}},
    "seed": 9,
    "confidence": 0.8,
    "degrees_of_freedom": "normal",
    "standard_errors": "sandwich",
    "covariance": "diagonal",
    "likelihood": "ml",
    "multiplicity": "none",
    "paths": {"late": ["early"]},
}


def quiet(step, done):
    pass


def test_each_key_that_allows_reuse_is_tried():
    assert set(CHANGES) == AFTER_READING - {"factors"}


def changes_for(keys):
    """Weighting does not go with limits, and a path needs two outcomes."""
    unusable = {"weighting": "detection_limit" in keys, "paths": len(keys["outcomes"]) < 2}
    return {key: value for key, value in CHANGES.items() if not unusable.get(key)}


@pytest.mark.parametrize("key", ["multiplicity", "paths"])
def test_a_key_that_leaves_the_fit_alone_still_changes_the_results(key):
    studies = Studies(trial(), quiet)
    before = studies.get(KEYS).table_files()
    changed = KEYS | {key: CHANGES[key]}
    assert before != studies.get(changed).table_files() == Study(trial(), **changed).table_files()


@settings(max_examples=8)
@given(st.data(), st.sampled_from(sorted(STUDIES)))
def test_reuse_gives_the_numbers_of_a_fresh_study(data, name):
    frame, keys = STUDIES[name]
    studies = Studies(frame, quiet)
    for key in data.draw(st.permutations(sorted(changes_for(keys))))[:3]:
        studies.get(keys).table_files()
        keys = keys | {key: CHANGES[key]}
    assert studies.get(keys).table_files() == Study(frame, **keys).table_files()


@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.parametrize("title", ["Data", "Missingness", "Imputation"])
def test_a_tab_is_untouched_by_the_keys_that_it_ignores(title, name):
    page, (frame, keys) = STUDY_PAGES[title], STUDIES[name]
    changed = Study(frame, **keys | {key: value for key, value in changes_for(keys).items() if key in page.ignores})
    assert as_page(page.blocks(changed)) == as_page(page.blocks(Study(frame, **keys)))


@pytest.mark.parametrize("title", ["Summary", "Comparison", "Imputation"])
def test_a_tab_that_does_not_wait_for_the_selection_model_is_the_reports(title):
    outcome = Evaluator(trial(), lambda step, done: None).evaluate(State(main=Draft(KEYS), tab=title))
    assert "selection" in outcome.study.analysis.methods
    assert "selection" not in outcome.study.analysis.finished
    assert outcome.page.content == as_page(STUDY_PAGES[title].blocks(Study(trial(), **KEYS)))


def counting(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given, **more: calls.append(1) or real(*given, **more))
    return calls


def test_only_what_a_change_touches_is_recomputed(table, monkeypatch):
    explorer = settled(explore(Study("trial.csv", **KEYS)))
    reads, fits = (
        counting(monkeypatch, fimlreport.api.study, "load"),
        counting(monkeypatch, fimlreport.models.fiml, "fit_joint"),
    )
    explorer.change(confidence=0.9)
    assert (len(reads), len(fits)) == (0, 0)
    explorer.change(likelihood="ml")
    assert (len(reads), len(fits)) == (0, 1)
    explorer.change(likelihood=None)
    assert (len(reads), len(fits)) == (0, 1)
    explorer.change(outcomes=["late"])
    assert (len(reads), len(fits)) == (1, 2)


def test_the_slider_follows_the_closed_form_without_a_fit(table, monkeypatch):
    explorer = explore(Study("trial.csv", **KEYS, sensitivity={"where": {"arm": "drug"}}))
    body = turn_to(explorer, "Sensitivity")
    fits = counting(monkeypatch, fimlreport.models.fiml, "fit_joint")
    for delta in (-1.5, 0.0, 0.5):
        find(body, "delta", "SelectionSlider").value = delta
        assert quoted(text(find(body, "sentence"))) == pytest.approx(effect(table, delta), abs=0.0051)
    assert explorer.study.spec.sensitivity.at == 0.5
    assert not fits
    choose(explorer, "sensitivity.at", "-25", "Text")  # beyond the slider's ends, which then widen
    assert find(body, "delta", "SelectionSlider").value == -25
    assert quoted(text(find(body, "sentence"))) == pytest.approx(effect(table, -25), abs=0.0051)


def test_a_drag_goes_on_while_the_rest_of_the_page_arrives(table):
    explorer = explore(Study("trial.csv", **KEYS, sensitivity={"where": {"arm": "drug"}}))
    body = turn_to(explorer, "Sensitivity")
    slider = find(body, "delta", "SelectionSlider")
    drag = threading.Thread(target=setattr, args=(slider, "value", -1.5))
    with explorer._session.lock:  # as the worker holds it to show results
        drag.start()
        drag.join(0.2)
        explorer.show_results()
    drag.join()
    assert find(body, "delta", "SelectionSlider") is slider
    assert quoted(text(find(body, "sentence"))) == pytest.approx(effect(table, -1.5), abs=0.0051)


def test_overtaken_work_is_dropped_and_the_controls_stay_free(table, monkeypatch):
    explorer, real = settled(explore(Study("trial.csv", **KEYS))), fimlreport.models.fiml.fit_joint
    started, released, finished = threading.Event(), threading.Event(), []

    def held(design, y, names, reml):
        started.set()
        assert released.wait(60)
        model = real(design, y, names, reml)
        finished.append(names)
        return model

    monkeypatch.setattr(fimlreport.models.fiml, "fit_joint", held)
    menu = find(control(explorer, "covariance"), "key-covariance", "Dropdown")
    menu.value = "diagonal"
    assert started.wait(60)
    assert "fiml-busy" in find(explorer.widget, "results")._dom_classes
    menu.value = "compound_symmetry"
    released.set()
    assert explorer.study.fit().structure == "compound_symmetry"
    assert ("diagonal",) not in finished
    assert "fiml-busy" not in find(explorer.widget, "results")._dom_classes


@settings(max_examples=12)
@given(st.sampled_from(sorted(STUDIES)), st.floats(0, 1, exclude_max=True))
def test_a_study_that_was_overtaken_still_gives_its_numbers(name, share):
    (frame, keys), steps = STUDIES[name], count()
    with stop_when(lambda: next(steps)):
        expected = Study(frame, **keys).table_files()
    study, left = Study(frame, **keys), count(int(share * next(steps)), -1)

    def check():
        if not next(left):
            raise Overtaken

    with pytest.raises(Overtaken), stop_when(check):
        study.table_files()
    assert study.table_files() == expected


def test_a_file_that_changes_is_read_again(table):
    study = Study("trial.csv", **KEYS)
    table = table.assign(late=2 * table.late)
    table.to_csv("trial.csv", index=False)
    explorer = explore(study)
    assert row(explorer.study.fit().estimates, "late", "arm[drug]").estimate == pytest.approx(effect(table))
    pd.DataFrame(table[:90]).to_csv("trial.csv", index=False)
    assert row(explorer.study.fit().estimates, "late", "arm[drug]").estimate == pytest.approx(effect(table[:90]))
    assert "90 rows" in text(turn_to(explorer, "Data"))
