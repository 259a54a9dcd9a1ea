"""The Fourier transform over time, for (batch, time, features) in any precision."""

import torch
from torch import Tensor


def at_least_float32(x: Tensor) -> Tensor:
    """Casts half precision up, as it has few complex kernels and FFTs of only powers of two."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def spectrum(x: Tensor, length: int) -> Tensor:
    """Returns the real FFT over time of `x`, cut or zero-padded to `length` steps."""
    return torch.fft.rfft(at_least_float32(x), n=length, dim=1)
