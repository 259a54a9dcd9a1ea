"""Tiny pretrained models with random weights, and windows to give them."""

import numpy as np
import torch
from scipy.signal import lfilter

_SIZES = {"d_model": 16, "d_ff": 32, "d_kv": 8, "num_heads": 2, "num_layers": 2}
_PATCHES = {"context_length": 96, "input_patch_size": 8, "input_patch_stride": 8}
LEVELS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]


def tiny_pipeline(kind):
    """It gives 16 steps at once."""
    import chronos
    from transformers import T5Config

    torch.manual_seed(0)
    shared = _PATCHES | {"quantiles": LEVELS, "use_reg_token": True}
    if kind == "bolt":
        config = T5Config(
            **_SIZES,
            decoder_start_token_id=0,
            chronos_config=shared | {"prediction_length": 16},
            chronos_pipeline_class="ChronosBoltPipeline",
        )
        model = chronos.chronos_bolt.ChronosBoltModelForForecasting(config)
        return chronos.ChronosBoltPipeline(model.eval())
    config = chronos.chronos2.Chronos2CoreConfig(
        **_SIZES,
        initializer_factor=0.2,
        chronos_config=shared | {"output_patch_size": 8, "max_output_patches": 2},
        chronos_pipeline_class="Chronos2Pipeline",
    )
    return chronos.Chronos2Pipeline(chronos.Chronos2Model(config).eval())


def noisy_series(rows, channels=1):
    noise = np.random.default_rng(0).normal(size=(rows, channels))
    return lfilter([1], [1, -0.8], noise, axis=0) + np.sin(np.arange(rows) / 4)[:, None]


def shuffled_windows(length, count=300, channels=1):
    """They overlap, as (count, length, channels)."""
    series = torch.tensor(noisy_series(3000, channels), dtype=torch.float32)
    every = series.unfold(0, length, 1).mT
    return every[torch.randperm(len(every), generator=torch.Generator().manual_seed(0))[:count]]
