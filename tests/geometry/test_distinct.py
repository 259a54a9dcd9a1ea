"""The dimension of series, and of clouds with near-copies."""

import math

import numpy as np
import pandas as pd
import pytest

from experiments.clouds import autoregressive, cube, smooth_series, with_near_copies
from tests.clouds import both_searches
from tsrep.geometry import Cloud, intrinsic_dimension
from tsrep.geometry.moments import Moments
from tsrep.geometry.twonn import twonn

STEPS = np.arange(20_000)
seeds = pytest.mark.parametrize("seed", range(2))


@seeds
@pytest.mark.parametrize("channels", [3, 6])
def test_a_smooth_series_reads_its_channels_where_the_papers_id_reads_far_more(seed, channels):
    series = smooth_series(channels, seed)
    estimate = intrinsic_dimension(series, STEPS)
    assert estimate.value == pytest.approx(channels, rel=0.12)
    assert estimate.stride >= 8
    assert twonn(Cloud.of(series)).value > 2 * channels


@both_searches
@pytest.mark.parametrize("phi", [0, 0.99])
def test_a_rough_series_is_thinned_only_if_it_has_memory(search, phi):
    estimate = intrinsic_dimension(autoregressive(6, phi), STEPS, search=search)
    assert estimate.value == pytest.approx(6, rel=0.12)
    assert (estimate.stride > 1) == (phi > 0)


@pytest.mark.parametrize("dim", [1, 2, 6, 10])
def test_near_copies_are_no_neighbours(dim):
    assert intrinsic_dimension(with_near_copies(dim, n=8000)).value == pytest.approx(dim, rel=0.12)


def test_a_cloud_with_no_copies_reads_exactly_as_the_paper_has_it():
    points = cube(5, n=3000)
    assert intrinsic_dimension(points).value == twonn(Cloud.of(points)).value


def test_only_the_order_of_the_times_counts():
    series = autoregressive(3, 0.9, steps=3000)
    expected = intrinsic_dimension(series, np.arange(3000))
    order = np.random.default_rng(0).permutation(3000)
    dates = pd.date_range("2020", periods=3000, freq="h")
    for times in (dates, dates.tz_localize("UTC").tz_convert("CET"), dates - dates[0]):
        assert intrinsic_dimension(series[order], times[order]) == expected
    assert intrinsic_dimension(series, list(range(5, 21_005, 7))) == expected


def test_each_draw_has_another_random_point_of_every_moment():
    times = np.arange(4000) // 4
    moments = Moments(Cloud.of(cube(3, n=4000)), times, seed=0)
    draws = np.stack([moments.draw(number) for number in range(moments.draws)])
    assert (times[draws] == np.arange(1000)).all()
    assert len(np.unique(draws)) == 4000
    assert np.bincount(draws[0] % 4).min() > 200


def test_the_error_is_the_spread_over_series():
    series = (autoregressive(3, 0.9, seed, steps=2500) for seed in range(40))
    estimates = [intrinsic_dimension(each, np.arange(2500)) for each in series]
    spread = np.std([estimate.value for estimate in estimates], ddof=1)
    assert np.mean([estimate.stderr for estimate in estimates]) == pytest.approx(spread, rel=0.3)


def test_a_series_that_is_too_short_for_its_pace_gets_a_reason():
    estimate = intrinsic_dimension(smooth_series(6, steps=2000, width=100), np.arange(2000))
    assert math.isnan(estimate.value)
    assert estimate.reason == "the series is too short for how slowly it moves"


@pytest.mark.parametrize(
    ("times", "message"),
    [(range(99), r"shape \(100,\)"), ([math.nan] * 100, "missing"), (["a"] * 100, "numbers")],
)
def test_times_that_do_not_fit_are_refused(times, message):
    with pytest.raises(ValueError, match=message):
        intrinsic_dimension(cube(2, n=100), times)
