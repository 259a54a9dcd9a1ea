"""Training steps, against those of the same models in neuralforecast."""

import logging
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from statistics import geometric_mean
from typing import Any

import torch
from torch import nn

from experiments.benchmarks.timing import DEVICE, typical
from experiments.benchmarks.training import MODELS, label, train_step
from tsrep.models.forecaster import Shape
from tsrep.registry import model_class
from tsrep.utils.memory import reusing_memory

_WINDOWS, _STEPS, _CHANNELS = 32, 96, 7
_ENCODER_DECODERS = {
    "autoformer": "Autoformer",
    "fedformer": "FEDformer",
    "informer": "Informer",
    "transformer": "VanillaTransformer",
}


def against_neuralforecast() -> Iterator[str]:
    """A step on 32 windows of 96 → 96 steps, each network with its own library's Adam."""
    if not find_spec("neuralforecast"):
        yield "skipped: install the peers extra"
        return
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    gains = []
    for name, size in MODELS:
        # Its encoder-decoders read one channel. PatchTST and DLinear read each on its own.
        channels = 1 if name in _ENCODER_DECODERS else _CHANNELS
        past, future = torch.randn(2, _WINDOWS, _STEPS, channels, device=DEVICE)
        ours = model_class(name)(Shape(_STEPS, _STEPS, channels, 0), **size).to(DEVICE)
        adam = torch.optim.Adam(ours.parameters(), 1e-4, fused=DEVICE.type == "cpu" or None)
        forecast = partial(ours, past, past.new_empty(_WINDOWS, 2 * _STEPS, 0))
        with reusing_memory():
            own = typical(partial(train_step, forecast, future, adam))

        theirs = _peer(name, size).to(DEVICE)
        if name != "itransformer":
            past, future = (x.mT.reshape(-1, _STEPS, 1) for x in (past, future))
        forecast = partial(theirs, {"insample_y": past, "futr_exog": None})
        other = typical(
            partial(train_step, forecast, future, torch.optim.Adam(theirs.parameters(), 1e-4))
        )
        gains.append(other / own)
        weights = " and ".join(f"{sum(map(torch.numel, x.parameters())):,}" for x in (ours, theirs))
        yield (
            f"{label(name, size)}: {1000 * own:.1f} ms against {1000 * other:.1f} ms, "
            f"{gains[-1]:.2f}× ({weights} weights)"
        )
    yield f"geometric mean: {geometric_mean(gains):.2f}×"


def _peer(name: str, size: dict[str, Any]) -> nn.Module:
    """Builds neuralforecast's model of the same size. The other defaults already agree."""
    models, shape = import_module("neuralforecast.models"), {"h": _STEPS, "input_size": _STEPS}
    if name == "dlinear":
        return models.DLinear(**shape)
    shape["hidden_size"] = size["d_model"]
    if name == "itransformer":
        return models.iTransformer(**shape, n_series=_CHANNELS, d_ff=size["d_ff"])
    if name == "patchtst":
        return models.PatchTST(
            **shape, linear_hidden_size=size["d_ff"], n_heads=size["heads"], dropout=size["dropout"]
        )
    return getattr(models, _ENCODER_DECODERS[name])(
        **shape, conv_hidden_size=size["d_ff"], n_head=8
    )
