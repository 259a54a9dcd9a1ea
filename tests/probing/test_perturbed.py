import copy

import pytest
import torch
from torch import nn

from tests.forecasters import noise
from tsrep import measure
from tsrep.data.named import load_named
from tsrep.geometry.perturbation import perturbed_copies
from tsrep.models.autoformer import Autoformer
from tsrep.models.forecaster import Shape
from tsrep.tasks.forecast.data import ForecastData


def window_with(singular_values):
    left, _, right = torch.linalg.svd(noise(30, len(singular_values)), full_matrices=False)
    return left * torch.tensor(singular_values) @ right, left, right


@pytest.mark.parametrize(("dim", "kept"), [(1, 3), (2, 3), (4, 1)])
def test_the_weak_modes_are_shrunk_and_at_least_dim_of_them(dim, kept):
    singular = [10.0, 5.0, 2.0, 0.3, 0.1]  # the last two hold under 0.1% of the variance each
    window, left, right = window_with(singular)
    copies = perturbed_copies(window, dim, 2000, torch.Generator().manual_seed(0))
    cores = left.T @ copies @ right.T
    factors = cores.diagonal(dim1=1, dim2=2) / torch.tensor(singular)
    torch.testing.assert_close(cores, (factors * torch.tensor(singular)).diag_embed())
    torch.testing.assert_close(factors[:, :kept], torch.ones(2000, kept).double())
    draws = factors[:, kept:]
    assert 0 <= draws.min() < draws.max() <= 1
    torch.testing.assert_close(draws.T.cov(), torch.eye(5 - kept).double() / 12, atol=0.01, rtol=0)


def test_modes_that_are_zero_do_not_count():
    window, _, _ = window_with([3.0, 2.0, 0.0, 0.0])
    assert perturbed_copies(window.float(), 3, 64, torch.Generator()) is None
    copies = perturbed_copies(window, 2, 64, torch.Generator())
    assert torch.linalg.matrix_rank((copies - window).flatten(1), rtol=1e-6) == 2


class OntoSphere(nn.Module):
    """Puts each step of two channels on a small patch of a sphere of radius 2."""

    def forward(self, x, shift):
        lifted = torch.cat([0.02 * x + shift, torch.ones_like(x[..., :1])], dim=-1)
        return 2 * lifted / lifted.norm(dim=-1, keepdim=True)


def measured(channels, **settings):
    model = nn.ModuleDict({"sphere": OntoSphere()})
    # A second tensor in the batch has to follow its own window.
    x, shift = noise(300, 20, channels), noise(300, 1, 1, seed=1)
    batches = ({"x": a, "shift": b} for a, b in zip(x.split(7), shift.split(7), strict=True))
    table = measure(
        model,
        batches,
        ["sphere"],
        forward=lambda model, batch: model["sphere"](**batch),
        neighborhood="svd",
        **settings,
    )
    return table.iloc[0]


def test_perturbed_windows_read_a_spheres_curvature():
    row = measured(channels=2)
    assert (row["dim"], row["neighbors"], row["points"]) == (2, 64, 6000)
    assert row["mapc"] == pytest.approx(0.5, rel=0.01)
    assert row["mapc_se"] < 0.005


def test_an_input_with_too_few_modes_gives_nan_and_a_reason():
    model = nn.Sequential(nn.Linear(2, 8), nn.Tanh()).double()
    table = measure(model, [noise(300, 20, 2)], ["1"], neighborhood="svd", dim=3)
    assert table[["id", "mapc"]].isna().iloc[0].tolist() == [False, True]
    assert table["reason"].item() == "mapc: 32 of 32 input windows have fewer than 3 modes"


def test_the_error_counts_windows_rather_than_steps():
    class Bowl(nn.Module):
        """Every step of a window has the same curvature, 1 or 3."""

        def forward(self, x, bend):
            flat = 1e-3 * x
            return torch.cat([flat, bend * flat.square().sum(-1, keepdim=True) / 2], dim=-1)

    bend = torch.tensor([1.0, 3.0]).repeat(150).double()[:, None, None]
    table = measure(
        nn.Sequential(Bowl()),
        [(noise(300, 20, 2), bend)],
        ["0"],
        forward=lambda model, batch: model[0](*batch),
        neighborhood="svd",
        dim=2,
    )
    assert table["mapc"].item() == pytest.approx(2, rel=0.01)
    assert table["mapc_se"].item() == pytest.approx(31**-0.5, rel=0.02)


def test_on_etth1_float32_and_float64_agree_within_one_percent(real_data):
    data = ForecastData(load_named("ETTh1", real_data), lookback=96, horizon=96, batch_size=32)
    torch.manual_seed(0)
    model = Autoformer(Shape(96, 96, 7, 4), d_model=16, d_ff=32)

    def mapc(dtype):
        batches = ((each.past.to(dtype), each.calendar.to(dtype)) for each in data.probe_batches())
        network = copy.deepcopy(model).to(dtype)
        settings = {"neighborhood": "svd", "dim": 3, "points": 2000}
        return measure(network, batches, forward=lambda m, b: m(*b), **settings)["mapc"].tolist()

    assert mapc(torch.float32) == pytest.approx(mapc(torch.float64), rel=0.01)
