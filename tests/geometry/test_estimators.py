import math

import numpy as np
import pytest
import skdim

from experiments.clouds import cube, rotated, sphere
from tsrep.geometry import estimate_dimension
from tsrep.geometry.estimators import ESTIMATORS


@pytest.mark.parametrize("name", ["ESS", "GRIDE", "lPCA", "MADA", "MLE", "MOM", "TLE"])
def test_on_our_neighbours_an_estimator_equals_its_own_fit(name):
    points = rotated(sphere(3, n=104), 8).astype(np.float64)
    with np.errstate(all="ignore"):
        expected = getattr(skdim.id, name)().fit(points).dimension_
    assert estimate_dimension(points, name).value == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", sorted(set(ESTIMATORS) - {"ESS"}))
def test_every_estimator_reads_a_shifted_cube_and_says_how_many_points_it_saw(name):
    points = cube(3, n=2500, width=5) * 1e-4 + 0.001
    estimate = estimate_dimension(np.vstack([points, points[:100]]), name)
    assert estimate.value == pytest.approx(3, abs=0.45)
    subsampled = name in ("CorrInt", "DANCo", "FisherS", "KNN", "MiND_ML", "PH")
    assert estimate.used == (2000 if subsampled else 2500)


def test_mind_ml_is_not_capped_at_ten():
    points = np.random.default_rng(0).normal(size=(1000, 20))
    assert estimate_dimension(points, "MiND_ML").value > 14


def test_a_cloud_that_an_estimator_refuses_gives_nan_and_a_reason():
    estimate = estimate_dimension(np.random.default_rng(0).random((500, 1)), "CorrInt")
    assert math.isnan(estimate.value)
    assert "feature" in estimate.reason
    with pytest.raises(ValueError, match="Did you mean 'MLE'"):
        estimate_dimension(cube(2, n=100), "mle")
