from inspect import signature

import torch

from tsrep.models.forecaster import Shape
from tsrep.probing.hooks import ActivationHooks
from tsrep.registry import FORECASTERS, PRETRAINED, model_class

SHAPE = Shape(lookback=40, horizon=17, channels=3, calendar_features=4)
LEARNED = [name for name in FORECASTERS if name not in PRETRAINED and model_class(name).probes]


def small_arguments(name):
    """Few enough modes and sampled keys that the random choice among them matters."""
    small = {"d_model": 8, "d_ff": 16, "heads": 2, "modes": 5, "window": 6}
    return {key: small[key] for key in small.keys() & signature(model_class(name)).parameters}


def build(name, shape=SHAPE, **arguments):
    torch.manual_seed(0)
    return model_class(name)(shape, **small_arguments(name) | arguments).double().eval()


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def inputs(batch, shape=SHAPE):
    past = noise(batch, shape.lookback, shape.channels, seed=1)
    return past, noise(batch, shape.lookback + shape.horizon, shape.calendar_features, seed=2)


def outputs(model, *arguments, layers=None):
    """The probes' outputs, in the order that they run."""
    hooks = ActivationHooks(model, layers, lambda batch: model(*batch))
    return {name: output.values for name, output in hooks.run(arguments).outputs.items()}


def forecast_and_probes(task):
    model = task.network.eval()
    batch = (tensor.float() for tensor in inputs(3, model.shape))
    return outputs(model, *batch, layers=[*model.probes, "forecast"])
