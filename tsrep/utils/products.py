"""Matrix products, by the faster of the two libraries that torch has on a CPU.

torch multiplies float32 matrices with MKL, which does not use AVX-512 on AMD's processors. Its
convolutions go to oneDNN, which does, so a 1×1 convolution is the same product at twice the rate.
The choice rests on the processor and the shapes alone, which keeps a resumed run exact.
"""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

# With fewer multiply-adds, calling oneDNN costs more than it saves.
_LEAST_WORK = 10**7
_FEW_FEATURES = 16


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Computes `x @ weight.T + bias`, as `torch.nn.functional.linear` does."""
    if _suits_onednn(x, weight, x.numel() * len(weight)):
        return linear_by_convolution(x, weight, bias)
    return F.linear(x, weight, bias)


def along_time(matrix: Tensor, x: Tensor) -> Tensor:
    """Computes `matrix @ x` for (batch, time, features)."""
    if x.shape[2] < _FEW_FEATURES:  # only then is it worth copying `x` to fold its batch
        return linear(x.mT.contiguous(), matrix).mT
    if _suits_onednn(x, matrix, x.numel() * len(matrix)):
        return F.conv1d(x, matrix[..., None])
    return torch.bmm(matrix.expand(len(x), -1, -1), x)


def linear_by_convolution(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Computes `linear` on an image that has a pixel for each row of `x`."""
    image = x.reshape(1, 1, -1, x.shape[-1]).contiguous().permute(0, 3, 1, 2)
    kernel = weight.contiguous()[:, None, None].permute(0, 3, 1, 2)
    # Dilating a 1×1 kernel changes nothing, but on one thread torch would otherwise go back to MKL.
    convolved = F.conv2d(image, kernel, bias, dilation=(2, 1))
    return convolved.permute(0, 2, 3, 1).reshape(*x.shape[:-1], len(weight))


def _suits_onednn(x: Tensor, weight: Tensor, work: int) -> bool:
    return (
        work >= _LEAST_WORK
        and x.is_cpu
        and x.dtype == weight.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and _onednn_is_faster()
    )


@cache
def _onednn_is_faster() -> bool:
    features = torch.cpu.get_capabilities()
    is_amd = features.get("sse4a")  # which Intel has never had
    return bool(is_amd and features.get("avx512_f") and torch.backends.mkldnn.is_available())
