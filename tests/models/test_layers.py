import math

import pytest
import torch
import torch.nn.functional as F

from tests.forecasters import noise
from tsrep.models.layers.autocorrelation import AutoCorrelation, circular_correlation
from tsrep.models.layers.decomposition import Decomposition
from tsrep.models.layers.dropout import Dropout
from tsrep.models.layers.embedding import CircularConvolution


@pytest.mark.parametrize("window", [1, 2, 24, 25])
@pytest.mark.parametrize("length", [1, 8, 95, 768])
def test_the_trend_is_a_moving_average_with_repeated_ends(window, length):
    x = noise(2, length, 3)
    season, trend = Decomposition(window)(x)
    for t in range(length):
        steps = range(t - window // 2, t + (window - 1) // 2 + 1)
        expected = x[:, [min(max(step, 0), length - 1) for step in steps]].mean(1)
        torch.testing.assert_close(trend[:, t], expected)
    torch.testing.assert_close(season + trend, x)


@pytest.mark.parametrize(("inputs", "outputs"), [(3, 5), (16, 2)])
def test_the_convolution_equals_torchs_circular_one(inputs, outputs):
    layer, x = CircularConvolution(inputs, outputs).double(), noise(2, 9, inputs)
    kernel = layer.weight.view(outputs, 3, inputs).mT
    expected = F.conv1d(F.pad(x.mT, (1, 1), mode="circular"), kernel).mT
    torch.testing.assert_close(layer(x), expected)


def plain_correlation(q, k):
    return torch.stack([(q.roll(-lag, 1) * k).sum(1).mean(1) for lag in range(q.shape[1])], 1)


def test_an_odd_length_keeps_every_lag():
    q, k = noise(2, 95, 4), noise(2, 95, 4, seed=1)
    torch.testing.assert_close(circular_correlation(q, k), plain_correlation(q, k))


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(("length", "context"), [(95, 95), (96, 40), (31, 96), (401, 96)])
def test_autocorrelation_equals_a_loop_over_lags(training, length, context):
    q, k, v = noise(3, length, 4), noise(3, context, 4, seed=1), noise(3, context, 4, seed=2)
    output = AutoCorrelation(factor=3).train(training)(q, k, v)

    k, v = (F.pad(x, (0, 0, 0, length - context)) for x in (k, v))
    correlation = plain_correlation(q, k)
    for sample in range(3):
        ranking = correlation.mean(0) if training else correlation[sample]
        lags = ranking.argsort(descending=True)[: int(3 * math.log(length))]
        weights = correlation[sample, lags].softmax(0)
        shifted = torch.stack([v[sample].roll(-int(lag), 0) for lag in lags])
        torch.testing.assert_close(output[sample], (weights[:, None, None] * shifted).sum(0))


@pytest.mark.parametrize("p", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("inplace", [False, True])
def test_dropout_drops_independently_at_its_rate_and_keeps_the_mean(p, inplace):
    torch.manual_seed(0)
    x = torch.ones(200_001, 3, requires_grad=True)
    output = Dropout(p, inplace)(x.clone())
    output.sum().backward()
    assert output.unique().tolist() == pytest.approx([0, 1 / (1 - p)], rel=1e-4)
    assert torch.equal(x.grad, output)
    dropped = (output == 0).flatten()[:600_000].view(-1, 4).double()  # neighbours, in fours
    assert dropped.mean(0).tolist() == pytest.approx([p] * 4, abs=0.005)
    torch.testing.assert_close(dropped.T.corrcoef(), torch.eye(4).double(), atol=0.01, rtol=0)
    assert torch.equal(Dropout(p).eval()(x), x)
