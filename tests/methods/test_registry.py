from typing import get_args

import pytest

from fimlreport import InputError, Study
from fimlreport.methods.registry import LEAD_ORDER, LEGENDS, METHODS, REFERENCE_BASED, Standalone
from fimlreport.methods.sensitivity.assumptions import ASSUMPTIONS
from fimlreport.spec.methods import MethodName, Primary, Simulated
from tests.studies import layers_table

KEYS = {"outcomes": ["y1", "y2", "y3"], "predictors": ["arm"]}


def test_the_keys_take_the_names_that_are_registered():
    assert get_args(MethodName) == tuple(LEGENDS)
    assert set(REFERENCE_BASED) == set(ASSUMPTIONS)
    assert set(get_args(Simulated)) == {name for name, method in METHODS.items() if not method.departs}
    assert all(isinstance(METHODS[name], Standalone) for name in get_args(Simulated))


def test_each_method_that_can_lead_has_a_sentence_for_the_comparison():
    assert set(LEAD_ORDER) <= set(get_args(Primary))
    assert all(LEGENDS[name].meaning for name in get_args(Primary))


def test_no_two_methods_look_alike():
    assert len({(method.legend.colour, method.legend.marker) for method in METHODS.values()}) == len(METHODS)


def test_a_method_of_screens_is_refused_in_a_study():
    with pytest.raises(InputError, match="detection_curve"):
        Study(layers_table(), **KEYS, methods=["fiml", "detection_curve"]).compare()
