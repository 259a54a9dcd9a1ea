import math
import subprocess
import sys

import numpy as np
import pytest
import skdim
import torch

from experiments.clouds import cube, sphere
from tests.clouds import both_searches
from tsrep.geometry import Cloud, curvature, intrinsic_dimension

seeds = pytest.mark.parametrize("seed", range(3))


@both_searches
@seeds
@pytest.mark.parametrize("dim", [2, 5])
def test_a_cube_reads_its_dimension(search, seed, dim):
    estimate = intrinsic_dimension(cube(dim, seed), seed=seed, search=search)
    assert estimate.value == pytest.approx(dim, rel=0.1)
    assert (estimate.used, estimate.reason) == (20_000, None)


@both_searches
@seeds
def test_shifting_scaling_and_repeating_leave_the_dimension(search, seed):
    square = cube(2, seed)
    expected = intrinsic_dimension(square, seed=seed, search=search).value
    for changed in (square + 100, square * 1e-6, square * 1e6, np.vstack([square, square[:4000]])):
        estimate = intrinsic_dimension(changed, seed=seed, search=search)
        assert estimate.value == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize("points", [cube(2, n=1500), cube(7, n=999, width=10), sphere(3, n=2000)])
def test_twonn_equals_scikit_dimension(points):
    expected = skdim.id.TwoNN().fit(points.astype(np.float64)).dimension_
    assert intrinsic_dimension(points).value == pytest.approx(expected, rel=1e-7)


def test_twenty_points_match_the_slope_worked_by_hand():
    # With gaps of 1, 2, …, 19, the inner point j has μ = (j + 1) / j, but for the ends.
    points = np.cumsum(np.arange(20.0))[:, None]
    ratios = sorted([3 / 1, 2 / 1, *[(j + 1) / j for j in range(2, 19)], 37 / 19])
    x = [math.log(ratio) for ratio in ratios[:18]]
    y = [-math.log(1 - i / 20) for i in range(1, 19)]
    by_hand = sum(a * b for a, b in zip(x, y, strict=True)) / sum(a * a for a in x)
    assert intrinsic_dimension(points).value == pytest.approx(by_hand, rel=1e-12)
    assert skdim.id.TwoNN().fit(np.hstack([points, 0 * points])).dimension_ == pytest.approx(
        by_hand
    )


def test_the_standard_error_is_the_spread_over_query_seeds():
    cloud = Cloud.of(cube(4, width=6))
    estimates = [intrinsic_dimension(cloud, queries=1000, seed=seed) for seed in range(60)]
    spread = np.std([estimate.value for estimate in estimates], ddof=1)
    assert np.mean([estimate.stderr for estimate in estimates]) == pytest.approx(spread, rel=0.25)


@pytest.mark.parametrize("offset", [0, 1, 10])
@pytest.mark.parametrize("nudged", [False, True])
def test_copies_are_merged_and_counted(offset, nudged):
    plane = cube(2, n=5000) + np.float32(offset)
    copies = np.nextafter(plane[:1000], np.float32(np.inf)) if nudged else plane[:1000]
    cloud = Cloud.of(np.vstack([plane, copies]))
    assert (len(cloud), cloud.duplicates) == (len(Cloud.of(plane)), 6000 - len(cloud))
    assert intrinsic_dimension(cloud).value == pytest.approx(2, abs=0.1)


@seeds
def test_merging_agrees_with_comparing_every_pair(seed):
    rng = np.random.default_rng(seed)
    base = rng.normal(size=(300, 8)) + 5
    # Copies lie on either side of the tolerance, which is about 2.7e-5 here.
    points = np.vstack([base, base + rng.normal(size=base.shape) * 1e-5])
    gaps = np.linalg.norm(points[:, None] - points, axis=2)
    same = np.triu(gaps <= 16 * 2**-23 * np.linalg.norm(points, axis=1), k=1)
    assert 50 < same.sum() < 250
    assert Cloud.of(points).duplicates == same.sum()


def test_a_cloud_that_is_half_one_point_keeps_it_once():
    points = np.vstack([cube(2, n=2000), np.zeros((2000, 64), np.float32) + 0.3])
    assert len(Cloud.of(points)) == 2001


def test_a_few_non_finite_rows_are_dropped_and_many_refused():
    points = cube(2, n=1000)
    points[:5, 3], points[5:10, 0] = np.nan, -np.inf
    assert Cloud.of(points).nonfinite == 10
    assert intrinsic_dimension(points) == intrinsic_dimension(points[10:])
    points[10, 0] = np.inf
    assert intrinsic_dimension(points).reason == "11 of 1000 points are not finite"


@pytest.mark.parametrize(
    ("points", "reason"),
    [
        (np.full((1000, 8), 0.1, np.float32), "fewer than 10"),
        (np.zeros((1000, 8)), "fewer than 10"),
        (np.zeros((0, 8)), "fewer than 10"),
        (np.repeat(cube(2, n=9), 100, axis=0), "fewer than 10"),
        (np.full((100, 2), np.nan), "not finite"),
        (1 + 2e-7 * cube(30, n=1000), "rounding"),
        (np.indices((40, 40)).reshape(2, -1).T, "lattice"),
    ],
)
def test_an_unmeasurable_cloud_gives_nan_and_a_reason(points, reason):
    dimension, bend = intrinsic_dimension(points), curvature(points)
    assert math.isnan(dimension.value)
    assert math.isnan(bend.mapc)
    assert reason in dimension.reason
    assert reason in bend.reason


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_upcast(dtype):
    points = torch.from_numpy(cube(5, n=1000)).to(dtype)
    assert intrinsic_dimension(points) == intrinsic_dimension(points.float())


def test_the_points_are_left_as_they_were():
    points = torch.from_numpy(sphere(2, n=1000)).double() + 3
    before = points.clone()
    curvature(points)
    assert torch.equal(points, before)


def test_geometry_imports_without_lightning_wandb_or_plotting():
    script = "import sys, tsrep.geometry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "torch" in loaded
    assert not {"lightning", "wandb", "matplotlib"} & set(loaded)
