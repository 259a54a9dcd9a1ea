"""Runs a side pass that leaves no trace in the model or in training."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from tsrep.geometry.tensors import full_precision


@contextmanager
def isolated(model: nn.Module, seed: int) -> Iterator[None]:
    """Evaluation mode, full precision and seeded randomness; all undone on any exit."""
    modes = [(module, module.training) for module in model.modules()]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    gpus = sorted({tensor.get_device() for tensor in model.parameters() if tensor.is_cuda})
    try:
        with torch.random.fork_rng(gpus, device_type="cuda"), torch.no_grad(), full_precision():
            # Seeded, so that a data set that crops or augments gives the same windows every time.
            random.seed(seed)
            np.random.seed(seed % 2**32)
            torch.default_generator.manual_seed(seed)
            for gpu in gpus:
                torch.cuda.default_generators[gpu].manual_seed(seed)
            model.eval()
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        for module, training in modes:  # parents come first, so each child has the last word
            module.train(training)
