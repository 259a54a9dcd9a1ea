import pytest
import torch

from tests.forecasters import outputs
from tsrep.models.autoformer import Autoformer
from tsrep.models.forecaster import Shape

SHAPE = Shape(lookback=20, horizon=7, channels=3, calendar_features=4)


@pytest.fixture
def model():
    torch.manual_seed(0)
    return Autoformer(SHAPE, d_model=8, d_ff=16, window=5).double().eval()


def inputs(batch):
    generator = torch.Generator().manual_seed(1)
    past, calendar = torch.randn(batch, 27, 7, generator=generator).double().split([3, 4], dim=2)
    return past[:, :20], calendar


def test_the_forecast_and_the_seven_probes_follow_the_equations(model):
    past, calendar = inputs(2)
    split, probes = model.decomposition, []
    x = model.encoder_embedding(past, calendar[:, :20])
    for layer in model.encoder:
        probes.append(x := split(x + layer.mixer(x, x))[0])
        probes.append(x := split(x + layer.feed_forward(x))[0])
    z = model.encoder_norm(x)
    torch.testing.assert_close(z.mean(1), torch.zeros(2, 8).double())

    season, trend = split(past)
    x = torch.cat([season[:, -10:], torch.zeros(2, 7, 3)], 1)
    x = model.decoder_embedding(x, calendar[:, -17:])
    trend = torch.cat([trend[:, -10:], *[past.mean(1, keepdim=True)] * 7], 1)
    [layer] = model.decoder
    s1, t1 = split(x + layer.mixer(x, x))
    s2, t2 = split(s1 + layer.cross_mixer(s1, z))
    s3, t3 = split(s2 + layer.feed_forward(s2))
    probes += [s2, s3, model.projection(model.decoder_norm(s3))]

    expected = (probes[-1] + trend + layer.trend(t1 + t2 + t3))[:, -7:]
    torch.testing.assert_close(model(past, calendar), expected)
    torch.testing.assert_close(list(outputs(model, past, calendar).values()), probes)
