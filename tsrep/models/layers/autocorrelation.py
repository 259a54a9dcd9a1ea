"""Autoformer's replacement for attention."""

import math

import torch
from torch import Tensor, nn

from tsrep.models.layers.spectra import spectrum


class AutoCorrelation(nn.Module):
    """A softmax-weighted sum of the values, shifted by the lags where queries and keys agree most.

    Lags are shared by all channels, so there are no heads. As published, a training batch also
    shares them; in evaluation each window picks its own.
    """

    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        length = queries.shape[1]
        correlation = circular_correlation(queries, keys)  # (batch, lag)
        count = min(length, max(1, int(self.factor * math.log(length))))
        ranking = correlation.mean(0, keepdim=True) if self.training else correlation
        lags = ranking.topk(count).indices.expand(len(queries), -1)
        weights = correlation.gather(1, lags).softmax(1)

        # Σ w[τ] v[t + τ] is itself a correlation, with a kernel that holds w at the chosen lags.
        kernel = torch.zeros_like(correlation).scatter(1, lags, weights)
        product = spectrum(values, length) * torch.fft.rfft(kernel).conj()[:, :, None]
        return torch.fft.irfft(product, n=length, dim=1).to(values.dtype)


def circular_correlation(queries: Tensor, keys: Tensor) -> Tensor:
    """R[τ] = Σ_t q[t + τ] k[t], averaged over channels."""
    length = queries.shape[1]
    product = (spectrum(queries, length) * spectrum(keys, length).conj()).mean(2)
    return torch.fft.irfft(product, n=length)
