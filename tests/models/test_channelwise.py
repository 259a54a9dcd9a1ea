"""The models that treat each channel on its own, against one channel written plainly."""

import pytest
import torch
import torch.nn.functional as F

from tests.forecasters import build, inputs


def test_dlinear_maps_the_season_and_the_trend():
    model, (past, calendar) = build("dlinear", window=5), inputs(2)
    x = past[1, :, 2]
    trend = F.avg_pool1d(F.pad(x[None], (2, 2), mode="replicate"), 5, stride=1)[0]
    expected = model.season.weight @ (x - trend) + model.trend.weight @ trend
    expected = expected + model.season.bias + model.trend.bias
    torch.testing.assert_close(model(past, calendar)[1, :, 2], expected)


@pytest.mark.parametrize("least_fused", [1, 64])
def test_patchtst_carries_its_attention_scores_from_layer_to_layer(monkeypatch, least_fused):
    monkeypatch.setattr("tsrep.models.patchtst._LEAST_FUSED_PATCHES", least_fused)
    model, (past, calendar) = build("patchtst"), inputs(2)
    model.train()(past, calendar)  # so that the running statistics are not trivial
    model.eval()

    def normalized(norm, x):
        return (x - norm.running_mean) / (norm.running_var + 1e-5).sqrt()

    series = past[1, :, 2]
    mean, scale = series.mean(), (series.var(correction=0) + 1e-5).sqrt()
    padded = (torch.cat([series, series[-1].repeat(8)]) - mean) / scale
    x = model.embedding(torch.stack([padded[t : t + 16] for t in range(0, 33, 8)]))
    x, scores = x + model.positions, [0, 0]
    for layer in model.encoder:
        q, k, v = layer.query_key_value(x).view(5, 3, 2, 4).unbind(1)
        scores = [scores[head] + q[:, head] @ k[:, head].T / 2 for head in range(2)]
        mixed = torch.cat([scores[head].softmax(1) @ v[:, head] for head in range(2)], 1)
        x = normalized(layer.mixer_norm, x + layer.output(mixed))
        x = normalized(layer.feed_forward_norm, x + layer.feed_forward(x))
    expected = (model.head.weight @ x.flatten() + model.head.bias) * scale + mean
    torch.testing.assert_close(model(past, calendar)[1, :, 2], expected)


def test_patchtst_gets_the_same_gradients_when_it_saves_memory(monkeypatch):
    def gradients():
        model = build("patchtst").train()
        model(*inputs(4)).square().sum().backward()
        return [parameter.grad for parameter in model.parameters()]

    kept = gradients()
    monkeypatch.setattr("tsrep.models.patchtst._MAX_KEPT_PATCHES", 0)
    torch.testing.assert_close(gradients(), kept, rtol=0, atol=0)
