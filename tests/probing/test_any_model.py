import weakref

import pandas as pd
import pytest
import torch
from lightning import LightningModule
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, WeightedRandomSampler
from torchmetrics import MeanMetric

from tests.strangers import LAYERS, Network, Regressor, Turning, dataset, fit, radius, windows
from tsrep import GeometryCallback, measure
from tsrep.probing import capture
from tsrep.probing.layers import select_layers

LENGTHS = torch.randint(3, 11, (300,), generator=torch.Generator().manual_seed(2))
REAL = torch.arange(10) < LENGTHS[:, None]


class Encoder(nn.Module):
    def __init__(self, batch_first):
        super().__init__()
        torch.manual_seed(0)
        self.batch_axis = 0 if batch_first else 1
        self.embedding = nn.Linear(3, 8)
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=batch_first)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=batch_first)
        self.head = nn.Linear(8, 4)

    def forward(self, batch):
        x = self.embedding(batch["x"]).movedim(0, self.batch_axis)
        x = self.encoder(x, src_key_padding_mask=~batch["real"])
        return {"scores": self.head(x.movedim(self.batch_axis, 0)[:, 0])}


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_stock_transformers_padding_is_left_out_unasked(batch_first):
    model, x = Encoder(batch_first).eval(), windows()
    batch = {"x": x.masked_fill(~REAL[..., None], 50), "real": REAL}
    table = measure(model, [batch], moments=lambda _, layer: torch.arange(300).repeat(10, 1).T)
    assert table["layer"].tolist() == ["embedding", "encoder.layers.0", "encoder.layers.1", "head"]
    assert table["points"].tolist() == [LENGTHS.sum()] * 3 + [300]
    assert table["points_distinct"][:3].tolist() == [300] * 3
    unpadded = [model.encoder(model.embedding(one[:n])) for one, n in zip(x, LENGTHS, strict=True)]
    assert table["radius"][2] == pytest.approx(radius(torch.cat(unpadded)), rel=1e-5)


def test_a_mask_that_fits_both_ways_is_not_guessed():
    batches = [
        {"x": x, "real": r} for x, r in zip(windows().split(10), REAL.split(10), strict=True)
    ]
    table = measure(Encoder(False), batches, ["encoder.layers.0", "encoder.layers.0.norm2"])
    assert "another batch size" in table["reason"][0]
    assert table["points"][1] == LENGTHS.sum()


def test_a_given_mask_applies_and_one_that_does_not_fit_is_a_reason():
    model = nn.Sequential(nn.Conv1d(3, 6, 1), nn.Conv1d(6, 6, 2, stride=2))
    table = measure(model, [windows().mT], mask=lambda batch, layer: REAL)
    assert table["radius"][0] == pytest.approx(radius(model[0](windows().mT).mT[REAL]), rel=1e-5)
    assert "does not fit" in table["reason"][1]


@pytest.mark.parametrize("packed", [True, False])
def test_packed_and_nested_sequences_hold_no_padding(packed):
    if packed:
        model = nn.Sequential(nn.LSTM(3, 5))
        batch = pack_padded_sequence(windows(), LENGTHS, batch_first=True, enforce_sorted=False)
    else:
        model = nn.Sequential(nn.Linear(3, 5))
        parts = [one[:n] for one, n in zip(windows(), LENGTHS, strict=True)]
        batch = torch.nested.nested_tensor(parts, layout=torch.jagged)
    assert measure(model, [batch])[["points", "width"]].iloc[0].tolist() == [LENGTHS.sum(), 5]


def test_the_default_layers_are_the_blocks():
    assert set(select_layers(Network(), None)) == {"stem", "blocks.0", "blocks.1", "head", "unused"}
    assert list(select_layers(Regressor(), None)) == ["net.3", "net.4"]
    with pytest.warns(UserWarning, match="never ran: unused"):
        assert "unused" not in measure(Network(), [windows()])["layer"].tolist()


def test_a_compiled_model_is_measured_under_its_own_names():
    model = Network()
    compiled = torch.compile(model, backend="eager")
    with torch.no_grad():
        compiled.eval()(windows())
    plain = measure(model, [windows()], ["blocks.*"])
    pd.testing.assert_frame_equal(measure(compiled, [windows()], ["blocks.*"]), plain)


def test_half_precision_in_weights_or_in_the_models_own_code_does_not_reach_a_layer():
    half, x = Network().bfloat16(), windows().bfloat16()
    expected = measure(Network().bfloat16().float(), [x.float()], ["head"])
    pd.testing.assert_frame_equal(measure(half, [x], ["head"]), expected)
    assert {parameter.dtype for parameter in half.parameters()} == {torch.bfloat16}

    def with_autocast(model, batch):
        with torch.autocast("cpu"):
            model(batch)

    mixed = measure(half.float(), [x.float()], ["head"], forward=with_autocast)
    pd.testing.assert_frame_equal(mixed, expected)


@pytest.mark.filterwarnings("ignore:These layers never ran")
def test_layers_that_do_not_fit_in_memory_together_take_turns(monkeypatch):
    def measured():
        return measure(Network(), iter(windows().split(10)), points=2800, dim=2)

    together = measured()
    monkeypatch.setattr(capture, "MAX_CLOUD_BYTES", 2800 * 12 * 4)
    pd.testing.assert_frame_equal(measured(), together)
    monkeypatch.setattr(capture, "MAX_CLOUD_BYTES", 2000 * 12 * 4)
    with pytest.raises(ValueError, match="at most 2,000 points"):
        measured()


def test_batches_are_let_go_once_they_have_been_used():
    alive, most = weakref.WeakSet(), 0

    def batches():
        nonlocal most
        for batch in windows().split(3):
            alive.add(fresh := batch.clone())
            most = max(most, len(alive))
            yield fresh

    assert measure(Network(), batches(), ["head"])["windows"].item() == 300
    assert most <= 3


class Unruly(LightningModule):
    """Optimises by hand, calls a layer twice, and keeps state of every kind."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.automatic_optimization = False
        self.shared, self.mean = nn.Linear(3, 3), MeanMetric()
        self.register_buffer("seen", torch.zeros(()))
        self.noise, self.losses = torch.Generator(), []

    def training_step(self, batch):
        x, _ = batch
        self.seen += 1
        optimizer = self.optimizers()
        self.toggle_optimizer(optimizer)
        noisy = x + torch.randn(x.shape, generator=self.noise)
        loss = (self.shared(self.shared(noisy).tanh()) - x).square().mean()
        self.losses.append(loss.item())
        self.mean(loss)
        self.manual_backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        self.untoggle_optimizer(optimizer)

    def validation_step(self, batch):
        return None

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=0.1)


def test_a_step_with_effects_of_every_kind_trains_as_it_would_alone():
    measured, callback = Unruly(), GeometryCallback()
    steps = fit(measured, callback).global_step
    plain = Unruly()
    assert fit(plain).global_step == steps
    assert measured.losses == plain.losses
    assert measured.mean.compute() == plain.mean.compute()
    torch.testing.assert_close(measured.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert callback.history["layer"].tolist() == ["shared", "shared#2"] * 3


@pytest.mark.parametrize("precision", ["bf16-mixed", "bf16-true", "64-true"])
def test_the_callback_under_any_precision(precision):
    def trained(*callbacks):
        module = Regressor()
        fit(module, *callbacks, precision=precision, max_epochs=1)
        return module.state_dict()

    callback = GeometryCallback()
    torch.testing.assert_close(trained(callback), trained(), rtol=0, atol=0)
    assert callback.history["reason"].tolist() == [""] * 4
    assert callback.history["id"].tolist() == pytest.approx([3] * 4, rel=0.2)


def test_the_callback_on_a_compiled_module():
    plain, compiled = GeometryCallback(LAYERS), GeometryCallback(LAYERS)
    fit(Regressor(), plain, max_epochs=1)
    module = Regressor()
    module.net = torch.compile(module.net, backend="eager")
    fit(module, compiled, max_epochs=1)
    pd.testing.assert_frame_equal(compiled.history, plain.history)


def test_batch_samplers_and_several_loaders_are_sampled():
    class Paired(Regressor):
        def training_step(self, batch, batch_idx):
            return super().training_step(batch["labelled"], batch_idx)

    callback = GeometryCallback(LAYERS)
    labelled = DataLoader(dataset(), batch_sampler=BatchSampler(range(300), 100, False))
    loaders = {"labelled": labelled, "other": DataLoader(dataset(), 200)}
    fit(Paired(), callback, loader=loaders, max_epochs=1)
    assert set(callback.history["points"]) == {300}


@pytest.mark.parametrize(
    "sampler",
    [WeightedRandomSampler([1] * 250 + [0] * 350, 200), RandomSampler(range(250)), range(250)],
)
def test_what_a_sampler_holds_out_and_a_dropped_last_batch_are_not_measured(sampler):
    callback = GeometryCallback(LAYERS)
    loader = DataLoader(dataset(), 100, sampler=sampler, drop_last=True)
    fit(Regressor(), callback, loader=loader, max_epochs=1)
    assert set(callback.history["points"]) == {200}


def test_a_step_that_fails_before_its_last_layer_is_an_error():
    class Adversarial(Regressor):
        def training_step(self, batch):
            hidden = self.net[:4](batch[0])
            [push] = torch.autograd.grad(hidden.sum(), hidden, retain_graph=True)
            return self.net[4](hidden + push).sum()

    with pytest.raises(RuntimeError, match="with forward="):
        fit(Adversarial(), GeometryCallback())


@pytest.mark.parametrize(
    ("stack", "width"),
    [
        ([nn.Conv1d(3, 6, 1), Turning(nn.LayerNorm(6))], 6),
        ([nn.Conv1d(3, 6, 1), nn.LayerNorm([6, 10]), nn.ReLU()], 6),
        ([nn.Conv1d(3, 10, 1), nn.BatchNorm1d(10), nn.Tanh(), nn.MaxPool1d(2)], 10),
        ([nn.BatchNorm1d(3)], 3),
        ([Turning(nn.Linear(3, 6)), nn.GroupNorm(2, 6)], 6),
    ],
)
def test_channels_stay_first_through_norms_and_turned_layers(stack, width):
    table = measure(nn.Sequential(*stack), [windows().mT], [str(len(stack) - 1)], points=500)
    assert table["width"].item() == width


def test_a_linear_layer_along_time_leaves_the_channels_as_features():
    assert measure(nn.Sequential(Turning(nn.Linear(10, 7))), [windows()], ["0"])["width"][0] == 3


@pytest.mark.parametrize("length", [10, 7])
def test_the_sources_padding_is_not_the_targets(length):
    model = nn.ModuleDict(
        {"net": nn.Transformer(4, 2, 1, 1, 8, batch_first=True), "head": nn.Linear(4, 4)}
    )
    source, target = torch.randn(300, 10, 4), torch.randn(300, length, 4)

    def forward(model, _):
        model["head"](model["net"](source, target, src_key_padding_mask=~REAL))

    table = measure(model, [source], ["net.*.layers.0", "head"], forward=forward)
    assert table["points"][:2].tolist() == [LENGTHS.sum(), 300 * length]
    assert ("give mask=" in table["reason"][2]) == (length == 10)


class Refolding(nn.Module):
    """Gives (batch, channel, feature, patch), as PatchTST's own encoder does."""

    def __init__(self, norm):
        super().__init__()
        self.embed, self.norm = nn.Linear(2, 16), norm

    def forward(self, x):
        tokens = self.embed(x.mT.unfold(2, 2, 2)).flatten(0, 1)
        return self.norm(tokens).unflatten(0, (len(x), -1)).mT


@pytest.mark.parametrize("norm", [nn.LayerNorm(16), Turning(nn.BatchNorm1d(16))])
def test_the_features_are_found_among_four_axes(norm):
    table = measure(nn.Sequential(Refolding(norm)), [windows()], ["0.embed", "0"], points=600)
    assert table["width"].tolist() == [16, 16]


def test_a_block_that_is_called_past_its_hooks_is_measured():
    class Direct(Network):
        def forward(self, x):
            return self.head(self.blocks[1].forward(self.blocks[0](self.stem(x))))

    table = measure(Direct(), [windows()], ["blocks.*"], points=600)
    assert table["layer"].tolist() == ["blocks.0", "blocks.1"]
