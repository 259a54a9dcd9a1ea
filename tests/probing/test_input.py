"""The layer `input`, and masks of what was observed in it."""

import pandas as pd
import pytest
import torch
from torch import nn

from tests.strangers import LAYERS, Network, Regressor, dataset, fit, radius, windows
from tsrep import GeometryCallback, measure


def test_the_input_comes_first_and_leaves_the_other_rows_as_they_were():
    table = measure(Network(), windows().split(50), ["head", "input"])
    assert table["layer"].tolist() == ["input", "head"]
    assert table["radius"][0] == pytest.approx(radius(windows().flatten(0, 1)))
    alone = measure(Network(), windows().split(50), ["head"])
    pd.testing.assert_frame_equal(table[1:].reset_index(drop=True), alone)


def test_a_convolutions_input_has_its_channels_as_features():
    table = measure(nn.Sequential(nn.Conv1d(3, 6, 1)), [windows().mT.contiguous()], ["input"])
    assert table[["points", "width"]].iloc[0].tolist() == [3000, 3]


def test_a_module_that_is_named_input_keeps_its_name():
    model = nn.ModuleDict({"input": nn.Linear(3, 7)})
    table = measure(model, [windows()], ["input"], forward=lambda model, x: model["input"](x))
    assert table["width"].tolist() == [7]


def test_the_embeddings_of_tokens_are_not_called_the_input():
    model = nn.Sequential(nn.Embedding(50, 4), nn.Linear(4, 4))
    table = measure(model, [torch.randint(50, (300, 8))], ["input"])
    assert table["reason"].item() == "the model is given no tensor of real numbers"


def test_the_callback_measures_the_input_once():
    callback = GeometryCallback(LAYERS, with_input=True)
    fit(Regressor(), callback)
    assert callback.input_row["radius"].item() == pytest.approx(radius(dataset().tensors[0]))
    assert set(callback.history["layer"]) == set(LAYERS)


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps, self.patches = nn.Linear(3, 6), nn.Linear(4, 6)

    def forward(self, past_values, past_observed_mask):
        return self.steps(past_values), self.patches(past_values.mT.unfold(2, 4, 4))


def test_steps_and_patches_of_padding_are_left_out():
    model, x = Masked(), windows(length=24)
    padding = torch.randint(0, 14, (300, 1))
    observed = torch.arange(24) >= padding
    batch = x * observed[..., None], observed[..., None].expand_as(x).float()
    table = measure(model, [batch], ["input", "*"], forward=lambda model, batch: model(*batch))

    steps, patches = model(*batch)
    whole = (torch.arange(0, 24, 4) >= padding)[:, None].expand(-1, 3, -1)
    expected = (x[observed], steps[observed], patches[whole])
    assert table["points"].tolist() == list(map(len, expected))
    assert table["radius"].tolist() == pytest.approx(list(map(radius, expected)), rel=1e-5)
