import pytest

from evalplatform.scoring.statistics import mean_interval, t_critical


@pytest.mark.parametrize(
    ("freedom", "tabulated"), [(1, 12.706), (2, 4.303), (3, 3.182), (9, 2.262), (30, 2.042), (999, 1.962)]
)
def test_critical_values_match_the_t_table(freedom, tabulated):
    assert t_critical(freedom, 0.95) == pytest.approx(tabulated, abs=0.0006)


def test_the_interval_of_a_worked_example():
    assert mean_interval([4, 6, 8]) == pytest.approx((1.032, 10.968), abs=0.001)
    assert mean_interval([5]) is None
