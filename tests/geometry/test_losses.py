import numpy as np
import pytest
import torch

from experiments.clouds import autoregressive, cube, flat_cloud, noisy, rotated, sphere
from tsrep.geometry import curvature_loss, dimension_loss, intrinsic_dimension

both_losses = pytest.mark.parametrize("loss", [dimension_loss, curvature_loss])


def bent(seed, n=600, width=12):
    """A noisy, bent cloud of four dimensions."""
    rng = np.random.default_rng(seed)
    u = rng.normal(size=(n, 4)) * [1.6, 1.4, 1.2, 1]
    points = np.c_[u, np.sin(u), 0.03 * rng.normal(size=(n, width - 8))]
    return torch.from_numpy(points)


@both_losses
@pytest.mark.parametrize("width", [12, 80])
@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_equals_finite_differences(loss, width, seed):
    points, times = bent(seed, width=width).requires_grad_(), torch.arange(600) // 10
    [gradient] = torch.autograd.grad(loss(points, times, 2), points)
    for direction in (gradient, torch.randn_like(points)):
        step = 1e-6 * direction / direction.norm()
        rise = (loss(points + step, times, 2) - loss(points - step, times, 2)).item() / 2
        assert rise == pytest.approx(float((gradient * step).sum()), rel=1e-3)


@both_losses
def test_rotating_shifting_and_rescaling_change_nothing(loss):
    points, rotation = bent(0), torch.linalg.qr(torch.randn(12, 12).double()).Q
    torch.testing.assert_close(loss(1e-4 * points @ rotation + 3), loss(points))


@both_losses
def test_moving_copies_of_a_moment_together_gains_nothing(loss):
    centres, times = bent(1, n=500).repeat_interleave(2, 0), torch.arange(1000) // 2
    jitters = torch.randn(6, *centres.shape)
    apart, together = (
        np.mean([loss(centres + size * each, times).item() for each in jitters])
        for size in (0.01, 0.0001)
    )
    assert together == pytest.approx(apart, rel=0.03)


def test_without_times_copies_would_count():
    points = bent(1, n=500).repeat_interleave(2, 0) + 0.01 * torch.randn(1000, 12)
    assert dimension_loss(points) < 0.3 * dimension_loss(points, torch.arange(1000) // 2)


def test_the_dimension_is_the_estimators():
    points = torch.from_numpy(cube(5, n=1000))
    assert dimension_loss(points).item() == pytest.approx(intrinsic_dimension(points).value, 1e-4)


def test_the_path_of_a_slow_series_is_not_its_dimension():
    points = torch.from_numpy(rotated(autoregressive(4, 0.9, steps=4000), 16))
    assert dimension_loss(points, torch.arange(4000), 30).item() == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize("dim", [2, 4])
def test_a_noisy_sphere_reads_1(dim):
    round_ = torch.from_numpy(noisy(sphere(dim, n=4000), 0.02))
    assert curvature_loss(round_).item() == pytest.approx(1, abs=0.2)


def test_a_thick_flat_cloud_reads_0_on_average():
    flat = [torch.from_numpy(flat_cloud("Gaussian", seed, n=4000)) for seed in range(20)]
    values = np.array([curvature_loss(each).item() for each in flat])
    assert abs(values.mean()) < 3 * values.std() / np.sqrt(20) < 0.4


@both_losses
def test_dead_units_and_repeated_rows_leave_the_gradient_finite(loss):
    points = torch.cat([bent(2).relu(), torch.zeros(600, 30)], dim=1).float()
    points[::3] = points[0]
    [gradient] = torch.autograd.grad(loss(points.requires_grad_()), points)
    assert gradient.isfinite().all()
    assert gradient.any()


@both_losses
@pytest.mark.parametrize("points", [bent(0), torch.ones(600, 8), bent(0)[:5]])
def test_a_batch_without_independent_points_gives_nan(loss, points):
    apart = 1000 if points.shape == (600, 12) else 1
    value = loss(points.clone().requires_grad_(), torch.arange(len(points)), apart)
    assert value.isnan()
    assert not value.requires_grad


def test_collapsing_a_cloud_to_a_curve_does_not_raise_its_curvature():
    u = torch.from_numpy(np.random.default_rng(0).normal(size=(4000, 4)))

    def collapsed(by):
        thin = u[:, 1:] / by
        return curvature_loss(torch.cat([u[:, :1], thin, thin.square() * by / 4], dim=1)).item()

    # The thin directions' true Hessians grow in proportion to `by`.
    assert abs(collapsed(100)) < collapsed(1.5)


@pytest.mark.parametrize("seed", range(3))
def test_duplicates_far_from_the_centre_leave_the_gradient_finite(seed):
    points = bent(seed, n=1000).float()
    points[:20] = 12 + torch.randn(20, 12)
    points[20:40] = points[:20]
    [gradient] = torch.autograd.grad(dimension_loss(points.requires_grad_()), points)
    assert gradient.isfinite().all()
