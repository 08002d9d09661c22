import numpy as np
import pytest

from meanshiftseg import InputError, NoduleParameters


def test_numbers_become_the_settings_own_type():
    parameters = NoduleParameters(max_candidates=np.int64(2), solid_threshold_hu=-400)
    assert (type(parameters.max_candidates), type(parameters.solid_threshold_hu)) == (int, float)


@pytest.mark.parametrize("value", [0, 11, 2.5, "3", True, None, float("nan")])
def test_a_bad_value_is_refused_with_what_is_allowed(value):
    with pytest.raises(InputError, match=r"max_candidates is .*; give a whole number from 1 to 10"):
        NoduleParameters(max_candidates=value)


def test_a_misspelt_setting_gets_a_suggestion():
    with pytest.raises(InputError, match=r"use max_candidates\."):
        NoduleParameters().updated({"max_candidate": 2})
