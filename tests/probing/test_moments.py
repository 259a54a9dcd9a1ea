"""Moments that are worked out from the windows, for a model that does not give them."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from experiments.clouds import autoregressive, smooth_series
from tests.forecasters import LEARNED, SHAPE, build
from tsrep import measure
from tsrep.probing.overlap import window_starts

UNCHANGED = nn.Sequential(nn.Identity())


def shuffled(series, length, count):
    """Windows of the series, and the row at which each starts."""
    starts = torch.randperm(len(series) - length, generator=torch.Generator().manual_seed(0))
    return torch.as_tensor(series)[starts[:count, None] + torch.arange(length)], starts[:count]


def standardised(windows):
    return (windows - windows.mean(1, keepdim=True)) / windows.std(1, keepdim=True)


@pytest.mark.parametrize("prepared", [torch.clone, standardised])
@pytest.mark.parametrize("series", [smooth_series(2, steps=2000), autoregressive(1, 0.9, 0, 2000)])
def test_the_windows_starts_are_recovered(series, prepared):
    windows, starts = shuffled(series, 48, 600)
    found = window_starts(prepared(windows).numpy(), spacing=10**6)
    assert found.tolist() == (starts - starts.min()).tolist()


def with_noise(windows):
    return windows + 0.02 * torch.randn_like(windows)


def masked(windows):
    return windows * (torch.rand_like(windows) > 0.1)


def padded(windows):
    steps, (left, right) = torch.arange(48)[:, None], torch.randint(0, 9, (2, len(windows), 1, 1))
    return windows * (steps >= left) * (steps < 48 - right)


@pytest.mark.parametrize("augmented", [with_noise, masked, padded])
def test_nearly_all_augmented_windows_are_placed(augmented):
    windows, starts = shuffled(autoregressive(3, 0.9, steps=2000), 48, 500)
    found = window_starts(augmented(windows).numpy(), spacing=10**6)
    order = starts.argsort()
    assert (np.diff(found[order]) == np.diff(starts[order])).mean() > 0.9


@pytest.mark.parametrize("noise", [0, 0.01])
def test_separate_series_that_resemble_one_another_are_not_linked(noise):
    windows = np.stack([smooth_series(1, seed, 96, 10) for seed in range(300)])
    windows += noise * torch.randn(windows.shape).numpy()
    # A few steps at their ends do fit by chance.
    assert np.diff(np.sort(window_starts(windows, spacing=1000))).min() > 72


def test_stretches_of_a_slow_series_are_put_in_order_although_they_share_no_steps():
    batches = shuffled(autoregressive(7, 0.999, steps=50_000), 96, 600)[0].split(32)
    [reason] = measure(UNCHANGED, batches, ["0"])["reason"]
    assert "id_distinct: the series is too short" in reason


def test_windows_that_share_only_their_padding_are_separate_series():
    windows = torch.randn(100, 30, 1)
    windows[:, :12], windows[:, -12:] = 0, 0
    assert np.diff(np.sort(window_starts(windows.numpy(), spacing=1000))).min() >= 1000


@pytest.mark.parametrize("prepared", [torch.clone, standardised])
@pytest.mark.parametrize("series", [smooth_series(6), autoregressive(6, 0.99)])
def test_shuffled_windows_read_the_dimension_of_their_series(series, prepared):
    batches = prepared(shuffled(series, 96, 600)[0]).split(32)
    [row] = measure(UNCHANGED, batches, ["0"]).to_dict("records")
    assert row["id_distinct"] == pytest.approx(6, rel=0.12)
    assert row["stride"] > 1


def test_separate_series_are_thinned_too():
    series = torch.from_numpy(np.stack([smooth_series(3, seed, 96, 6) for seed in range(260)]))
    [row] = measure(UNCHANGED, series.split(32), ["0"]).to_dict("records")
    assert row["id_distinct"] == pytest.approx(3, rel=0.12)
    assert row["stride"] > 1


class Recurrent(nn.Module):
    def __init__(self, unpack, batch_first=True):
        super().__init__()
        torch.manual_seed(0)
        self.unpack, self.gru = unpack, nn.GRU(3, 8, batch_first=batch_first)

    def forward(self, batch):
        return self.gru(self.unpack(batch))


def among_others(x):
    hours = torch.arange(x.shape[1]).sin().expand(len(x), 2, -1).mT
    others = {"calendar": hours, "future": torch.randn(len(x), 99, 3), "static": x[:, 0]}
    return others | {"x": x}


@pytest.mark.parametrize(
    ("pack", "model"),
    [
        (lambda x: x.transpose(0, 1).contiguous(), Recurrent(torch.clone, batch_first=False)),
        (lambda x: x.mT.contiguous(), Recurrent(lambda x: x.mT)),
        (lambda x: x.mT[:, None], Recurrent(lambda x: x[:, 0].mT)),
        (among_others, Recurrent(lambda batch: batch["x"])),
    ],
)
def test_the_layout_of_a_batch_changes_nothing(pack, model):
    batches = shuffled(autoregressive(3, 0.9, steps=2000), 24, 256)[0].split(32)
    columns, layers = ["windows", "width", "points_distinct", "id_distinct"], ["input", "gru"]
    expected = measure(Recurrent(torch.clone), batches, layers)[columns]
    found = measure(model, list(map(pack, batches)), layers)[columns]
    pd.testing.assert_frame_equal(found, expected, rtol=0.02)


class Patches(nn.Module):
    """Keeps the channels apart, folded into the batch, in patches of 4 steps."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(4, 12)

    def forward(self, x):
        return self.embed(x.mT.unfold(2, 4, 4).flatten(0, 1))


def test_channels_that_repeat_one_another_count_once():
    one = torch.randn(6000, 1)
    windows, starts = shuffled(one + 0.05 * torch.randn(6000, 3), 32, 700)
    [row] = measure(Patches(), windows.split(32), ["embed"]).to_dict("records")
    assert row["points_distinct"] == len((starts[:, None] + torch.arange(0, 32, 4)).unique())
    assert row["id_distinct"] == pytest.approx(4, rel=0.12)


@pytest.mark.parametrize("name", LEARNED)
def test_a_forecaster_reads_alike_without_the_moments_that_it_declares(name):
    model, series = build(name).float(), autoregressive(7, 0.8, steps=2000)
    windows, starts = shuffled(series, SHAPE.lookback + SHAPE.horizon, 512)
    past, calendar = windows[:, : SHAPE.lookback, :3], windows[..., 3:]
    batches = list(zip(past.split(64), calendar.split(64), starts.split(64), strict=True))

    def measured(moments):
        settings = {"forward": lambda model, batch: model(*batch[:2]), "points": 6000, "dim": 1}
        layers = [model.probes[0], model.probes[-1]]
        return measure(model, batches, layers, moments=moments, **settings)["id_distinct"]

    declared = measured(lambda batch, layer: model.moments(layer, batch[2]))
    assert measured(None).tolist() == pytest.approx(declared.tolist(), rel=0.15)


@pytest.mark.parametrize("activation", [nn.GELU, nn.ReLU, nn.Tanh])
def test_a_linear_layer_is_flat_and_what_follows_it_is_bent(activation):
    batches = shuffled(autoregressive(4, 0.9, steps=8000), 32, 300)[0].split(32)
    table = measure(nn.Sequential(nn.Linear(4, 32), activation()), batches, ["*"], points=9600)
    linear, bent = table.to_dict("records")
    assert linear["curvature_x_radius"] < 0.01
    assert bent["curvature_x_radius"] > 0.4
    assert bent["curvature"] > 5 * bent["curvature_se"]
