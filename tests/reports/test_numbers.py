import math

import pytest

from app.reports import numbers


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.012345, "0.0123"),
        (999.7, "1,000"),
        (-12345.6, "-12,346"),
        (1.234e12, "1.23e+12"),
        (-0.0, "0"),
        (-math.inf, "-inf"),
        (math.nan, ""),
    ],
)
def test_number(value, text):
    assert numbers.number(value) == text


def test_what_does_not_apply_prints_as_nothing():
    nan = math.nan
    shapes = (numbers.signed, numbers.p_value, numbers.percent, numbers.exp)
    assert [shape(nan) for shape in shapes] == [""] * 4


def test_a_ratio_past_the_range_of_floats_is_neither_infinite_nor_zero():
    assert [numbers.exp(each) for each in (690, 1000, 1e7)] == ["4.6e+299", ">1e+300", ">1e+300"]
    assert numbers.exp(-448_000) == "<1e-300"
    assert numbers.exp(-math.inf) == "0"


def test_a_column_shares_its_decimals_and_tells_close_values_apart():
    assert numbers.column([1030.5, 685.2041], 4, decimals=3) == ["1030.500", "685.204"]
    assert numbers.column([1.91875, 1.91873]) == ["1.91875", "1.91873"]
    assert numbers.column([math.nan, 6.0, -math.inf], sign=True) == ["", "+6.00", "-inf"]


def test_a_small_value_in_a_column_is_not_shown_as_zero():
    assert numbers.column([250.0, -3e-7, 0.0], sign=True) == ["+250.0000", "-3e-07", "0.0000"]


def test_one_huge_value_does_not_coarsen_its_column():
    assert numbers.column([0.2706, -1535.2], sign=True) == ["+0.271", "-1535.200"]
