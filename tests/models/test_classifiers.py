import pytest
import torch

from tests.cases import noise, quiet_trainer
from tsrep.data.cases.classes import ClassificationData
from tsrep.models.cnn import CNN
from tsrep.models.lstm import LSTM
from tsrep.models.mlp import MLP
from tsrep.models.tabl import TABL, AttendingBilinear
from tsrep.tasks.classify.task import ClassifyTask


def test_the_tabl_layer_follows_its_equations():
    torch.manual_seed(0)
    layer, x = AttendingBilinear((5, 4), (3, 6)).double(), torch.randn(2, 5, 4).double()
    assert (layer.attention == torch.tensor(0.2)).all()
    for parameter in layer.parameters():
        torch.nn.init.uniform_(parameter, -0.3, 1)
    w1, w, w2, share = layer.over_features, layer.attention, layer.over_steps.T, layer.share
    for one, output in zip(x, layer(x), strict=True):
        u = w1 @ one.T  # (feature, time), as in the paper
        a = (u @ w).exp() / (u @ w).exp().sum(1, keepdim=True)
        v = share * u * a + (1 - share) * u
        torch.testing.assert_close(output.T, (v @ w2 + layer.bias.T).clamp(min=0))
    assert 0 < (layer(x) > 0).float().mean() < 1


@pytest.mark.parametrize("seed", range(3))
def test_tabls_constraints_hold_after_training_that_strains_them(seed):
    torch.manual_seed(seed)
    data = ClassificationData(noise(60, channels=3))
    task = ClassifyTask({"name": "tabl"}, data.facts, {"lr": 2.0, "hold": 1, "decay": 1})
    quiet_trainer(max_epochs=3).fit(task, data)
    for layer in task.network.layers:
        for weights in (layer.over_features, layer.over_steps):
            assert weights.norm(dim=1).max().item() == pytest.approx(3, rel=1e-4)
    assert layer.attention.norm(dim=1).max().item() == pytest.approx(5, rel=1e-4)
    assert (layer.attention.diagonal() == 1 / 5).all()
    assert 0 <= layer.share <= 1


def test_the_published_sizes():
    def sizes(model):
        return [tuple(p.shape) for name, p in model.named_parameters() if "bias" not in name]

    assert sizes(MLP(10, 40, is_book=True)) == [(400, 40), (800, 400), (500, 800), (60, 500)]
    assert sizes(MLP(10, 40, is_book=False))[0] == (400, 400)
    assert sizes(CNN(10, 40)) == [(8, 40, 3), (16, 8, 3), (32, 16, 3), (60, 160)]
    assert sizes(LSTM(40)) == [(512, 40), (512, 128), (240, 128), (240, 60)]
    bilinear = [(10, 10), (60, 40), (5, 10), (120, 60), (1, 5), (60, 120)]
    assert sizes(TABL(10, 40, as_published=True)) == bilinear
    assert sizes(TABL(10, 40)) == [*bilinear, (5, 5), ()]


@pytest.mark.parametrize("model", [CNN(9, 2), LSTM(2)])
def test_time_is_scanned_causally_so_padding_is_ignored(model):
    values, real = torch.randn(3, 9, 2), torch.arange(9) < torch.tensor([[9], [1], [4]])
    other = values.where(real[..., None], 50)
    torch.testing.assert_close(model.eval()(values, real), model(other, real))
    assert not model(values, real)[1:].equal(model(other, real | True)[1:])
