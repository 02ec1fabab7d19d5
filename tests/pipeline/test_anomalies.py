import math
import random
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dq.core.series import Point
from dq.engine.forecasts import forecast

MONDAY = date(2026, 1, 5)


def noisy(values, spread=0.01):
    chance = random.Random(7)
    return [value * chance.gauss(1, spread) for value in values]


def dated(values, offsets=None):
    days = offsets or range(len(values))
    return [Point(MONDAY + timedelta(day), v) for day, v in zip(days, values, strict=True)]


STEADY = noisy([1000] * 30)
WEEK = [1000, 1000, 1000, 1000, 1000, 400, 400]
GROWING_WEEKS = [1000 + 20 * day - 600 * (day % 7 > 4) for day in range(40)]

CASES = {  # History, ordinary next values, anomalous ones.
    "steady":                 (STEADY,                                [980, 1020],  [880, 1120]),
    "three points":           ([100, 104, 97],                        [100, 106],   [60, 150]),
    "constant":               ([19] * 20,                             [19],         [18, 20]),
    "always zero":            ([0] * 9,                               [0],          [1]),
    "small counts":           ([3, 3, 4, 3, 3, 3, 2, 3, 3, 3] * 3,    [2, 3, 4],    [0, 7]),
    "negative":               (noisy([-50] * 20),                     [-50],        [-30, 50]),
    "trend":                  (noisy(range(1000, 2500, 50)),          [2500],       [1750, 2100]),
    "weekday":                (noisy(WEEK * 4),                       [1000],       [400, 750]),
    "weekend":                (noisy(WEEK * 4 + WEEK[:5]),            [400],        [1000, 280]),
    "closed at weekends":     ([9, 9, 9, 9, 9, 0, 0] * 4 + [9] * 5,   [0],          [9]),
    "trend and season":       (GROWING_WEEKS,                         [1200],       [1000, 1800]),
    "incident yesterday":     ([*STEADY, 5],                          [1000],       [5, 880]),
    "three bad days":         ([*STEADY, 5, 5, 5],                    [1000],       [5, 880]),
    "old spikes":             ([*STEADY, 1e6, 0, *STEADY[:9]],        [1000],       [880]),
    "recovery from a slump":  ([*STEADY, *[500] * 5],                 [500, 1000],  [100]),
    "lasting change":         ([*STEADY, *noisy([2000] * 10)],        [2000],       [1000]),
    "not finite is not kept": ([*STEADY, math.nan, math.inf],         [1000],       [880, math.nan]),
}  # fmt: skip


@pytest.mark.parametrize("history, ordinary, anomalous", CASES.values(), ids=list(CASES))
def test_band(history, ordinary, anomalous):
    band = forecast(history, None)
    assert [value for value in ordinary + anomalous if band.contains(value)] == ordinary


@pytest.mark.parametrize("history", [[], [1, 2], [1, 2, math.nan]])
def test_three_points_are_needed(history):
    assert forecast(history, None) is None


def test_a_trend_continues_across_a_gap():
    points = dated([100 + 10 * day for day in range(20)])
    assert forecast(points, MONDAY + timedelta(30)).expected == pytest.approx(400)


def test_weekdays_are_known_by_date_when_days_are_missing():
    days = [day for day in range(42) if day % 5]
    points = dated([WEEK[day % 7] for day in days], days)
    expected = [forecast(points, MONDAY + timedelta(42 + day)).expected for day in range(7)]
    assert expected == pytest.approx(WEEK)


def test_a_bare_list_is_one_point_a_day():
    assert forecast(GROWING_WEEKS, None) == forecast(dated(GROWING_WEEKS), MONDAY + timedelta(40))


def test_fixed_mode_follows_neither_trend_nor_season():
    assert forecast(WEEK * 4 + WEEK[:5], None, "FIXED").expected == 1000
    assert forecast(list(range(100, 400, 10)), None, "FIXED").expected < 390


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(-1e30, 1e30), min_size=3, max_size=70), st.sampled_from(["LINEAR", "FIXED"])
)
def test_the_expected_value_is_finite_and_in_its_band(history, mode):
    band = forecast(history, None, mode)
    assert math.isfinite(band.expected)
    assert band.contains(band.expected)


@pytest.mark.parametrize("calm", [3, 4, 6])
def test_two_early_incidents_do_not_widen_the_band(calm):
    band = forecast([100] * calm + [5, 5])
    assert [band.contains(value) for value in (5, 100, 400)] == [False, True, False]
