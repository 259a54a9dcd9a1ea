"""Probes, rank and CKA, against planted answers and their plain formulas."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from torch import nn
from torch.utils.data import DataLoader

from experiments.clouds import autoregressive, noisy, rotated, smooth_series, sphere
from tests.strangers import LAYERS, Regressor, dataset, fit
from tsrep import GeometryCallback, activations, compare, measure
from tsrep.geometry import cka, effective_rank, local_curvature, local_dimension
from tsrep.geometry.ridge import STRENGTHS, ridge_predictions

QUICK = {"points": 300, "dim": 1, "forward": lambda model, batch: model(batch[0])}


def labelled(x, y, size=64):
    return list(zip(x.split(size), y.split(size), strict=True))


def second(batch):
    return batch[1]


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize("width", [5, 300])
def test_the_ridge_and_its_choice_of_strength_equal_scikit_learns(width):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, width)) / np.sqrt(width)
    y = x @ rng.normal(size=(width, 3)) + rng.normal(size=(100, 3)) + 4
    blocks = np.arange(100) // 10

    def predicted(strength, fit, held):
        return Ridge(strength).fit(x[fit], y[fit]).predict(x[held])

    def left_out(strength):
        folds = [((blocks != b) & (blocks < 8), blocks == b) for b in range(8)]
        return sum(np.square(predicted(strength, *fold) - y[fold[1]]).sum() for fold in folds)

    expected = predicted(min(STRENGTHS, key=left_out), blocks < 8, blocks >= 8)
    arguments = map(torch.from_numpy, (x @ x.T, y, blocks < 8, blocks >= 8, blocks))
    np.testing.assert_allclose(ridge_predictions(*arguments), expected, rtol=1e-3)


@pytest.mark.parametrize("are_classes", [True, False])
def test_the_probe_finds_the_one_layer_that_makes_a_label_linear(are_classes):
    x = torch.randn(512, 12, 3)
    energy = x[..., 0].square().mean(1)
    y = (energy > energy.median()).long() if are_classes else energy
    model = nn.Sequential(nn.Identity(), Apply(torch.square), Apply(lambda z: (50 * z).sin()))
    table = measure(model, labelled(x, y), ["*"], targets=second, **QUICK)
    chance = 0.5 if are_classes else 0
    assert table["probe"][1] > 0.9
    assert (abs(table["probe"][[0, 2]] - chance) < 0.03 + 2 * table["probe_se"][[0, 2]]).all()


@pytest.mark.parametrize("moments", [None, lambda batch, layer: batch[2]])
def test_labels_that_are_arbitrary_in_time_read_as_chance_on_overlapping_windows(moments):
    series = torch.from_numpy(smooth_series(20, steps=2600, width=10))
    rows = torch.randperm(2500)[:768, None] + torch.arange(48)
    labels = torch.randint(2, (50,)).repeat_interleave(50)[rows[:, 0]]
    batches = list(zip(series[rows].split(64), labels.split(64), rows.split(64), strict=True))
    settings = QUICK | {"targets": second, "points": 40_000}
    [row] = measure(
        nn.Sequential(nn.Identity()), batches, ["0"], moments=moments, **settings
    ).itertuples()
    assert row.probe < 0.5 + 2 * row.probe_se < 0.7

    # Random folds would leak.
    features, signs = series[rows][:, ::6].flatten(1), 2.0 * labels - 1
    leaking = Ridge().fit(features[:600], signs[:600]).predict(features[600:])
    assert (np.sign(leaking) == signs[600:].numpy()).mean() > 0.8


@pytest.mark.parametrize(
    "hidden", [lambda x: torch.fft.rfft(x, dim=1).abs(), lambda x: x.unflatten(1, (12, 8))[..., 0]]
)
def test_an_unrelated_horizon_reads_as_chance_where_the_inputs_hide_their_overlap(hidden):
    series = torch.from_numpy(smooth_series(21, steps=1200, width=20))
    rows = torch.randperm(1000)[:768, None] + torch.arange(96 + 24)
    x, y = hidden(series[rows[:, :96], 1:]), series[rows[:, 96:], :1]
    model = nn.Sequential(nn.Linear(x.shape[2], 64), nn.Tanh())
    settings = QUICK | {"targets": second, "points": 40_000}
    assert measure(model, labelled(x, y), ["1"], **settings)["probe"].item() < 0.05


@pytest.mark.parametrize(("horizon", "floor"), [(8, -9), (24, 0.5)])
def test_horizons_that_match_by_chance_do_not_undo_the_inputs_overlap(horizon, floor):
    series = torch.from_numpy(smooth_series(21, steps=3200, width=20))
    rows = torch.randperm(3000)[:768, None] + torch.arange(96 + horizon)
    x, y = series[rows[:, :96], 1:], series[rows[:, 96:], :1].clamp(min=floor)
    model = nn.Sequential(nn.Linear(20, 64), nn.Tanh())
    settings = QUICK | {"targets": second, "points": 80_000}
    assert measure(model, labelled(x, y), ["1"], **settings)["probe"].item() < 0.05


def test_flags_as_targets_do_not_make_separate_series_one():
    flags = torch.randint(2, (512, 10)).float()
    x = flags[:, None] + 0.3 * torch.randn(512, 6, 10)
    own = probed(x, flags, moments=lambda batch, layer: 1000 * batch[2][:, None].expand(-1, 6))
    assert probed(x, flags)["probe"] == pytest.approx(own["probe"], abs=0.01)


def test_a_layer_that_keeps_channels_apart_is_read_channel_by_channel():
    x = torch.randn(256, 8, 20)
    future = x[:, -2:] * 2
    future[::7, 0] = torch.nan
    model = nn.Sequential(Apply(lambda z: z.mT[..., None]))
    table = measure(model, labelled(x, future), ["0"], targets=second, **QUICK)
    assert table["probe"].item() > 0.95


def test_the_score_is_that_of_the_validation_windows_and_its_error_their_spread():
    def scores(seed):
        torch.manual_seed(seed)
        x = torch.randn(2, 256, 4)
        y = x[..., 0] + torch.randn(2, 256) * torch.tensor([[0], [1]])
        fitting, validation = map(labelled, x, y)
        settings = QUICK | {"targets": second, "validation": validation}
        return measure(nn.Sequential(nn.Identity()), fitting, ["0"], **settings).iloc[0]

    rows = list(map(scores, range(25)))
    values, errors = (np.array([row[name] for row in rows]) for name in ("probe", "probe_se"))
    assert values.mean() == pytest.approx(0.5, abs=0.03)
    assert errors.mean() == pytest.approx(values.std(ddof=1), rel=0.35)


def test_padding_changes_no_probe_and_no_cka():
    x, y = torch.randn(256, 12, 3), torch.randn(256)
    real = torch.arange(12) < torch.randint(3, 13, (256, 1))

    def measured(filling):
        batches = [(x.masked_fill(~real[..., None], filling), y + x[:, 0, 0])]
        model = nn.Sequential(nn.Identity(), nn.Tanh())
        table = measure(model, batches, ["*"], targets=second, mask=lambda *_: real, **QUICK)
        return [*table["probe"], table["cka_previous"][1]]

    assert measured(0) == pytest.approx(measured(torch.nan))


@pytest.mark.parametrize(
    ("targets", "reason"),
    [(torch.zeros(64).long(), "never change"), (torch.full((64,), torch.nan), "no target")],
)
def test_targets_that_teach_nothing_give_a_reason(targets, reason):
    batches = [(torch.randn(64, 6, 3), targets)]
    table = measure(nn.Sequential(nn.Identity()), batches, ["0"], targets=second, **QUICK)
    assert reason in table["reason"].item()


def probed(x, y, model=None, **settings):
    order = torch.randperm(len(x))
    batches = [(x[part], y[part.numpy()], part) for part in order.split(64)]
    model = model or nn.Sequential(nn.Identity())
    return measure(model, batches, ["0"], targets=second, **QUICK | settings).iloc[0]


def four_classes():
    labels = torch.arange(4).repeat_interleave(64)
    return torch.randn(256, 12, 4) + 2 * torch.eye(4)[labels, None], labels


@pytest.mark.parametrize(
    "spelled",
    [
        lambda y: np.array(["a", "b", "up", "down"])[y],
        lambda y: y.masked_fill(torch.arange(256) % 2 == 0, -100),
        lambda y: y.double() + 1.7e9,
    ],
)
def test_targets_read_alike_in_any_spelling(spelled):
    x, y = four_classes()
    assert probed(x, spelled(y))["probe"] > 0.9


def test_separate_series_that_are_numbered_class_by_class_keep_every_class_in_each_fold():
    row = probed(*four_classes(), moments=lambda b, _: 1000 * b[2][:, None] + torch.arange(12))
    assert row["probe"] > 0.95


def test_classes_that_each_lie_in_one_stretch_of_time_give_a_reason():
    windows = torch.randn(3, 120, 3).unfold(1, 24, 1).mT.flatten(0, 1)
    row = probed(windows, torch.arange(3).repeat_interleave(97))
    assert "too few stretches of time" in row["reason"]


def test_targets_for_each_step_may_be_ragged():
    batches = [(x, x[:, :, 0]) for x in (torch.randn(64, steps, 3) for steps in (8, 8, 8, 9))]
    table = measure(nn.Sequential(nn.Identity()), batches, ["0"], targets=second, **QUICK)
    assert table["probe"].item() > 0.6


FOLDINGS = {
    "windows first": lambda x: x.mT.flatten(0, 1)[..., None],
    "channels first": lambda x: x.permute(2, 0, 1).flatten(0, 1)[..., None],
    "two views": lambda x: torch.cat([x + 0.1 * torch.randn_like(x) for _ in "ab"]).mean(2, True),
}


@pytest.mark.parametrize("folding", FOLDINGS)
def test_rows_on_the_batch_axis_are_traced_to_their_windows(folding):
    x, model = torch.randn(256, 12, 3), nn.Sequential(Apply(FOLDINGS[folding]))
    means = x.mean((1, 2))
    torch.testing.assert_close(
        activations(model, x.split(50), ["0"])["0"][:, 0], means, atol=0.05, rtol=0
    )
    assert probed(x, means, model)["probe"] > 0.9


def test_rows_in_an_order_that_follows_no_window_give_a_reason():
    model = nn.Sequential(Apply(lambda x: torch.cat([x, x])[torch.randperm(2 * len(x))]))
    assert "cannot be traced" in probed(*four_classes(), model)["reason"]


def test_as_many_patches_as_channels_are_still_time():
    model = nn.Sequential(Apply(lambda x: x.mT.unflatten(2, (3, 4))))
    rows = activations(model, [torch.randn(5, 12, 3)], ["0"], pool=None).rows["0"]
    assert rows[["channel", "token"]][:4].to_numpy().tolist() == [[0, 0], [0, 1], [0, 2], [1, 0]]


def plain_cka(x, y):
    def hsic(a, b):
        k, m, n = a @ a.T, b @ b.T, len(a)
        np.fill_diagonal(k, 0), np.fill_diagonal(m, 0)
        return np.trace(k @ m) + k.sum() * m.sum() / (n - 1) / (n - 2) - 2 * (k @ m).sum() / (n - 2)

    return hsic(x, y) / np.sqrt(hsic(x, x) * hsic(y, y))


@pytest.mark.parametrize("width", [6, 500])
def test_cka_equals_its_formula_and_knows_a_copy_from_a_stranger(width):
    rng = np.random.default_rng(0)
    x, other = rng.normal(size=(2, 150, width)) + 3
    assert cka(x, np.tanh(x - 3) + other) == pytest.approx(plain_cka(x, np.tanh(x - 3) + other))
    assert cka(x, 7 * rotated(x, 600) - 1) == pytest.approx(1)
    assert abs(cka(x, other)) < 0.04


def test_rank_equals_its_formula_and_sees_a_collapse_that_the_dimension_does_not():
    points = np.random.default_rng(0).normal(size=(3000, 8)) * np.arange(1, 9) + 5
    singular = np.linalg.svd(points - points.mean(0), compute_uv=False)
    shares = singular / singular.sum()
    assert effective_rank(points) == pytest.approx(np.exp(-(shares * np.log(shares)).sum()))

    line = torch.randn(256, 8, 1)
    spiral = Apply(lambda z: torch.cat([(k * z).sin() for k in range(1, 17)], 2))
    model = nn.Sequential(
        spiral, Apply(lambda z: z[..., :1].expand(-1, -1, 16)), Apply(torch.zeros_like)
    )
    table = measure(model, [line], ["*"], dim=1)
    assert table["rank"][0] > 12
    assert table["rank"][1:].tolist() == pytest.approx([1, 0], abs=0.1)
    assert table["id_distinct"][:2].tolist() == pytest.approx([1, 1], abs=0.15)


def test_cka_start_follows_training_and_the_probe_reads_the_validation_set():
    module = Regressor()
    module.net[:4].requires_grad_(False)
    module.net[1].momentum = 0
    module.net[4].weight.data[0] *= 5  # for training to undo
    callback = GeometryCallback(LAYERS, targets=lambda batch: batch[0], points=300, dim=1)
    before = activations(module.net, [dataset().tensors[0]], ["4"])["4"]
    fit(module, callback, loader=DataLoader(dataset(), 10))
    last = callback.history.query("epoch == 2").set_index("layer")
    assert last["cka_start"]["net.3"] == pytest.approx(1)
    after = activations(module.net, [dataset().tensors[0]], ["4"])["4"]
    assert last["cka_start"]["net.4"] == pytest.approx(cka(before, after), abs=0.03)
    assert last["cka_start"]["net.4"] < 0.95
    assert last["probe"]["net.3"] > 0.95


def test_activations_come_in_order_without_padding():
    model, x = nn.Sequential(nn.Conv1d(3, 5, 1)), torch.randn(10, 3, 7)
    real = torch.arange(7) < torch.randint(1, 8, (10, 1))
    arguments = (model, labelled(x, real, 4), ["0"])
    settings = {"forward": QUICK["forward"], "mask": lambda batch, layer: batch[1]}
    expected = model(x).mT.detach()
    tokens = activations(*arguments, pool=None, **settings)
    torch.testing.assert_close(tokens["0"], expected[real])
    assert tokens.rows["0"][["window", "token"]].to_numpy().tolist() == real.nonzero().tolist()
    means = torch.stack([each[own].mean(0) for each, own in zip(expected, real, strict=True)])
    torch.testing.assert_close(activations(*arguments, **settings)["0"], means)


def test_two_models_are_compared_on_the_same_windows_of_a_shuffling_loader():
    first = nn.Sequential(nn.Linear(3, 3), Apply(lambda z: (99 * z).sin()))
    second = nn.Sequential(first[0], Apply(lambda z: 2 * z.flip(-1)))
    loader = DataLoader(torch.randn(1000, 8, 3), 100, shuffle=True)
    np.testing.assert_allclose(compare(first, second, loader, ["*"]), [[1, 1], [0, 0]], atol=0.02)


def test_each_query_has_the_dimension_and_curvature_of_its_own_part():
    small, large = sphere(2, 1, n=6000), sphere(2, 2, n=6000) + 20
    rows, values = local_curvature(noisy(np.vstack([small, large]), 0.005, width=8))
    medians = [float(values[part].median()) for part in (rows < 6000, rows >= 6000)]
    assert medians == pytest.approx([1, 0.5], rel=0.1)

    rows, values = local_dimension(autoregressive(4, 0.99), np.arange(20_000))
    assert float(values.mean()) == pytest.approx(4, rel=0.12)
    assert len(rows.unique()) == len(rows)
