import random
import threading

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

from tests.strangers import Network, windows
from tsrep import measure
from tsrep.geometry import curvature, intrinsic_dimension
from tsrep.probing.reservoir import Reservoir


def test_a_row_equals_the_estimators_on_the_layers_output():
    model, x = Network(), windows()
    [row] = measure(model, x.split(64), ["stem"]).to_dict("records")
    # The model then overwrites this output in place.
    points = model.stem(x).flatten(0, 1).detach()
    bend = curvature(points)
    assert row["id"] == pytest.approx(intrinsic_dimension(points).value, rel=1e-4)
    assert row["radius"] == pytest.approx(float(points.var(0, correction=0).sum().sqrt()))
    assert (row["dim"], row["neighbors"]) == (bend.dim, bend.neighbors)
    assert (row["windows"], row["points"], row["width"], row["reason"]) == (300, 3000, 12, "")
    assert row["id_distinct"] == pytest.approx(3, rel=0.1)


def test_layers_measured_side_by_side_get_the_same_rows(set_threads):
    model, batches, tables = Network(), windows().split(64), []
    for threads in (1, 3):
        set_threads(threads)
        tables.append(measure(model, batches, ["stem", "blocks.*"], targets=lambda x: x.mean(1)))
    pd.testing.assert_frame_equal(*tables, rtol=1e-3)


def test_no_layer_is_still_measured_after_an_error(set_threads):
    def progress(done, total):
        if done == 2:
            raise KeyboardInterrupt

    set_threads(2)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt) as _kept_traceback:
        measure(Network(), [windows()], ["stem", "blocks.*", "head"], progress=progress)
    assert threading.active_count() == threads


def test_layers_come_in_the_order_that_they_run():
    table = measure(Network(), [windows()], ["head", "blocks.*", "stem"])
    assert table["layer"].tolist() == ["stem", "blocks.0", "blocks.1", "head"]
    assert table[["id", "mapc", "mapc_flat"]].notna().all(axis=None)


@pytest.mark.parametrize(("points", "expected"), [(600, 260), (2900, 290), (9000, 300)])
def test_enough_windows_are_taken_and_at_least_256(points, expected):
    [row] = measure(Network(), windows().split(10), ["head"], points=points).to_dict("records")
    assert (row["windows"], row["points"] + row["duplicates"]) == (expected, min(points, 3000))


def test_overlap_lowers_id_but_not_id_distinct():
    series = torch.randn(3000, 5, generator=torch.Generator().manual_seed(0))
    rows = torch.arange(2990)[:, None] + torch.arange(10)
    # Each copy of a moment is shifted by its window's mean, in one direction.
    table = measure(
        nn.Sequential(nn.Identity()),
        rows.split(500),
        ["0"],
        forward=lambda model, at: model(series[at] + 0.01 * series[at].mean((1, 2), keepdim=True)),
        moments=lambda at, layer: at,
        points=30_000,
    )
    assert table["id"].item() < 1.5
    assert table["id_distinct"].item() == pytest.approx(5, rel=0.1)
    assert table["points_distinct"].item() == 2999


def test_the_reservoir_is_uniform_whatever_the_batching():
    def sample(batch_size):
        reservoir = Reservoir(2000, seed=0)
        for batch in torch.arange(20_000).split(batch_size):
            reservoir.add(batch)
        return reservoir.sample()

    assert torch.equal(sample(7), sample(20_000))
    assert len(sample(999).unique()) == 2000
    assert (sample(999) // 2000).bincount().tolist() == pytest.approx([200] * 10, abs=45)


@pytest.mark.parametrize("fails", [False, True])
def test_modes_hooks_and_random_states_are_restored(fails):
    model = Network()
    model.blocks[0].eval()
    modes = [module.training for module in model.modules()]

    def forward(model, batch):
        assert not any(module.training for module in model.modules())
        torch.rand(1), np.random.rand(), random.random()
        model(batch)
        if fails:
            raise KeyError("mid-probe")

    def random_states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()

    before = random_states()
    loader = DataLoader(windows(), 100, shuffle=True)
    if fails:
        with pytest.raises(KeyError, match="mid-probe"):
            measure(model, loader, ["blocks.*"], forward=forward)
    else:
        measure(model, loader, ["blocks.*"], forward=forward)
    assert random_states() == before
    assert [module.training for module in model.modules()] == modes
    assert not any(module._forward_hooks for module in model.modules())


def test_autocast_does_not_reach_the_measurement():
    model, batches = Network(), [windows()]
    with torch.autocast("cpu"):
        mixed = measure(model, batches, ["head"])
    pd.testing.assert_frame_equal(mixed, measure(model, batches, ["head"]))


def test_an_unmeasurable_layer_leaves_the_others():
    model = Network()
    nn.init.zeros_(model.head.weight)
    table = measure(model, [windows()], ["blocks.1", "head"])
    assert table["id"].isna().tolist() == [False, True]
    assert table["reason"].tolist() == ["", "fewer than 10 distinct points"]
    assert table["duplicates"].iloc[1] == 2999


class Mixed(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.convolution = nn.Sequential(nn.Conv1d(3, channels, 1), nn.Tanh())
        self.turned = nn.Identity()
        self.lstm = nn.LSTM(channels, 7, batch_first=True)
        self.shared = nn.Linear(7, 7)

    def forward(self, x):
        x, _ = self.lstm(self.turned(self.convolution(x.mT).mT))
        return self.shared(self.shared(x))


def test_each_output_is_read_along_its_own_feature_axis():
    table = measure(Mixed(channels=6), [windows()], ["*"])
    assert table["layer"].tolist() == ["convolution", "turned", "lstm", "shared", "shared#2"]
    assert table["width"].tolist() == [6, 6, 7, 7, 7]


def test_an_unclear_feature_axis_is_not_guessed():
    table = measure(Mixed(channels=10), [windows()], ["convolution.0", "turned"])
    assert table["id"].isna().tolist() == [False, True]
    assert "feature axis" in table["reason"].iloc[1]


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (["block.*"], r"Valid choices: head, stem, blocks\.0"),
        (["blocks"], "Unknown layer 'blocks'"),
        (["stem", "unused"], "never ran: unused"),
        ([], "Say which layers"),
    ],
)
def test_layers_that_give_nothing_are_an_error(layers, message):
    with pytest.raises(ValueError, match=message):
        measure(Network(), [windows()], layers)
