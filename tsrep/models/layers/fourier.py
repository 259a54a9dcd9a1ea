"""FEDformer's replacements for attention, which act on a random set of frequencies."""

import torch
from torch import Tensor, nn

from tsrep.models.layers.spectra import at_least_float32, spectrum


class FourierBlock(nn.Module):
    """One complex matrix per head and mode, for sequences of one length."""

    modes: Tensor

    def __init__(
        self, length: int, d_model: int, heads: int, modes: int, as_published: bool
    ) -> None:
        super().__init__()
        self.length, self.heads, self.as_published = length, heads, as_published
        # A buffer: with other modes, the same weights are another model.
        self.register_buffer("modes", _draw_modes(length, modes))
        size = (len(self.modes), heads, d_model // heads, d_model // heads)
        # Real and imaginary parts lie on the last axis, so that `.double()` reaches both.
        self.weight = nn.Parameter(torch.rand(*size, 2) / d_model**2)

    def _select(self, x: Tensor, modes: Tensor) -> Tensor:
        """(batch, mode, head, feature)"""
        return spectrum(x).index_select(1, modes).unflatten(2, (self.heads, -1))

    def _weigh(self, selected: Tensor) -> Tensor:
        weight = torch.view_as_complex(at_least_float32(self.weight))
        return torch.einsum("bmhi,mhio->bmho", selected, weight).flatten(2)

    def _to_time(self, values: Tensor, bins: Tensor) -> Tensor:
        empty = values.new_zeros(len(values), self.length // 2 + 1, values.shape[2])
        output = torch.fft.irfft(empty.index_copy(1, bins, values), n=self.length, dim=1)
        # The released code reads (feature, time) memory as (time, feature), scrambling the two.
        return output.mT.reshape(output.shape) if self.as_published else output


class FourierSelf(FourierBlock):
    def forward(self, queries: Tensor) -> Tensor:
        # The released code writes the j-th chosen mode to bin j, which shifts its frequency.
        in_order = torch.arange(len(self.modes), device=queries.device)
        values = self._weigh(self._select(queries, self.modes))
        return self._to_time(values, in_order if self.as_published else self.modes).to(
            queries.dtype
        )


class FourierCross(FourierBlock):
    key_modes: Tensor

    def __init__(
        self, length: int, key_length: int, d_model: int, heads: int, modes: int, as_published: bool
    ) -> None:
        super().__init__(length, d_model, heads, modes, as_published)
        self.register_buffer("key_modes", _draw_modes(key_length, modes))

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        q = self._select(queries, self.modes).transpose(1, 2)  # (batch, head, mode, feature)
        k = self._select(keys, self.key_modes).transpose(1, 2)
        scores = q @ k.mT
        if self.as_published:
            attention = scores.tanh()
        else:  # the complex tanh has poles; this is bounded
            attention = torch.view_as_complex(torch.view_as_real(scores).tanh())
        values = self._weigh((attention @ k).transpose(1, 2)) / queries.shape[2] ** 2
        return self._to_time(values, self.modes).to(queries.dtype)


def _draw_modes(length: int, most: int) -> Tensor:
    return torch.randperm(length // 2)[:most].sort().values
