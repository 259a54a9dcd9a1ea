"""Autoformer's replacement for attention."""

import math

import torch
from torch import Tensor, nn

from tsrep.models.layers.over_time import MAX_MATRIX_LENGTH, constant
from tsrep.models.layers.spectra import at_least_float32, spectrum


class AutoCorrelation(nn.Module):
    """A softmax-weighted sum of the values, shifted by the lags where queries and keys agree most.

    Lags are shared by all channels, so there are no heads. As published, a training batch also
    shares them; in evaluation each window picks its own. Keys and values count as cut or
    zero-padded to the queries' length.
    """

    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        length = queries.shape[1]
        correlation = circular_correlation(queries, keys[:, :length])  # (batch, lag)
        count = min(length, max(1, int(self.factor * math.log(length))))
        ranking = correlation.mean(0, keepdim=True) if self.training else correlation
        lags = ranking.topk(count).indices.expand(len(queries), -1)
        weights = correlation.gather(1, lags).softmax(1)
        return shifted_sum(values[:, :length], lags, weights, length)


def circular_correlation(queries: Tensor, keys: Tensor) -> Tensor:
    """Computes R[τ] = Σ_t k[t] q[t + τ], averaged over the channels."""
    batch, length, width = queries.shape
    if length > MAX_MATRIX_LENGTH:
        product = (spectrum(queries, length) * spectrum(keys, length).conj()).mean(2)
        return torch.fft.irfft(product, n=length)
    later = _later_steps(length, queries.device)[: keys.shape[1]]
    diagonals = at_least_float32(keys @ queries.mT).gather(2, later.expand(batch, -1, -1))
    return diagonals.sum(1) / width


def shifted_sum(values: Tensor, lags: Tensor, weights: Tensor, length: int) -> Tensor:
    """Computes Σ w[τ] v[t + τ] over the chosen lags. Lags and weights are (batch, count)."""
    if length > MAX_MATRIX_LENGTH:  # itself a correlation, with a kernel that holds the weights
        kernel = weights.new_zeros(len(lags), length).scatter(1, lags, weights)
        product = spectrum(values, length) * torch.fft.rfft(kernel).conj()[:, :, None]
        return torch.fft.irfft(product, n=length, dim=1).to(values.dtype)
    sources = _later_steps(length, values.device)[lags].mT  # (batch, time, count)
    mixing = weights.new_zeros(len(lags), length, length)
    mixing = mixing.scatter_(2, sources, weights[:, None].expand_as(sources))
    return mixing[:, :, : values.shape[1]].to(values.dtype) @ values


@constant
def _later_steps(length: int, device: torch.device) -> Tensor:
    """Returns the matrix that holds (t + τ) mod length at [t, τ]."""
    steps = torch.arange(length, device=device)
    return (steps[:, None] + steps) % length
