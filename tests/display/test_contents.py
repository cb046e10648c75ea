import pytest

from fimlreport import Screen, Spec, Study
from fimlreport.display.contents import SCREEN_SECTIONS, STUDY_SECTIONS, Section
from fimlreport.report.notebook import standard_template
from tests.studies import layers_table


@pytest.mark.parametrize(("owner", "sections"), [(Study, STUDY_SECTIONS), (Screen, SCREEN_SECTIONS)])
def test_each_section_names_functions_that_exist_and_is_a_method(owner, sections):
    assert len({section.name for section in sections}) == len(sections)
    for section in sections:
        assert all(map(callable, section.functions()))
        assert callable(getattr(owner, section.name))


def test_an_entry_is_all_that_a_method_needs(monkeypatch):
    sections = (*STUDY_SECTIONS, Section("again", "Once more", "Data", ("participants:participants",)))
    monkeypatch.setattr("fimlreport.display.contents.STUDY_SECTIONS", sections)

    class Longer(Study):
        _SECTIONS = sections

    study = Longer(layers_table(), outcomes="y*")
    assert "accounted for" in repr(study.again())
    assert "Once more" in study.again.__doc__


def test_a_study_with_visits_differs_in_two_headings():
    plain, visits = (
        [cell.source for cell in standard_template(Spec.parse({"outcomes": "y", "id": "id", "time": time})).cells]
        for time in (None, "visit")
    )
    assert [(one, other) for one, other in zip(plain, visits, strict=True) if one != other] == [
        ("## What is missing", "## What is missing: visits, gaps and dropout"),
        ("## FIML against complete cases", "## FIML against complete cases, visit by visit"),
    ]
