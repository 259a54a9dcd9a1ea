"""The Fourier transform over time, for (batch, time, features) in any precision."""

import torch
from torch import Tensor


def at_least_float32(x: Tensor) -> Tensor:
    """Half precision has few complex kernels, and its FFTs take only powers of two."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def spectrum(x: Tensor, length: int) -> Tensor:
    """Of `x` cut or zero-padded to `length` steps."""
    return torch.fft.rfft(at_least_float32(x), n=length, dim=1)
