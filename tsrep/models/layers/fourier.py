"""FEDformer's replacements for attention, which act on a random set of frequencies."""

import math

import torch
from torch import Tensor, nn

from tsrep.models.layers.spectra import at_least_float32
from tsrep.utils.products import along_time


class FourierBlock(nn.Module):
    """The base of the Fourier blocks: a complex matrix per head and mode, for a fixed length."""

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
        """Returns the spectrum at `modes`, as (batch, mode, head, feature, real or imaginary)."""
        parts = at_least_float32(along_time(_waves(modes, x.shape[1]).to(x.dtype), x))
        return parts.reshape(len(x), len(modes), 2, self.heads, -1).movedim(2, -1)

    def _weigh(self, parts: Tensor) -> Tensor:
        """Multiplies each mode and head by its matrix, keeping the layout of `_select`."""
        weighed = _complex(parts.movedim(0, 2)) @ _complex(at_least_float32(self.weight))
        return torch.view_as_real(weighed).movedim(2, 0)

    def _to_time(self, parts: Tensor, bins: Tensor, scale: float = 1.0) -> Tensor:
        """Transforms a spectrum at these bins back to (batch, time, features)."""
        # Every bin but the first also stands for its mirror image.
        counts = torch.where(bins == 0, 1, 2).repeat_interleave(2)
        waves = _waves(bins, self.length).T * counts * (scale / self.length)
        output = along_time(waves.to(parts.dtype), parts.movedim(-1, 2).flatten(3).flatten(1, 2))
        # The released code reads (feature, time) memory as (time, feature), scrambling the two.
        return output.mT.reshape(output.shape) if self.as_published else output


class FourierSelf(FourierBlock):
    """Replaces self-attention with a learned linear map of each chosen frequency."""

    def forward(self, queries: Tensor) -> Tensor:
        # The released code writes the j-th chosen mode to bin j, which shifts its frequency.
        in_order = torch.arange(len(self.modes), device=queries.device)
        bins = in_order if self.as_published else self.modes
        return self._to_time(self._weigh(self._select(queries, self.modes)), bins).to(queries.dtype)


class FourierCross(FourierBlock):
    """Replaces cross-attention with attention between the queries' and the keys' frequencies."""

    key_modes: Tensor

    def __init__(
        self, length: int, key_length: int, d_model: int, heads: int, modes: int, as_published: bool
    ) -> None:
        super().__init__(length, d_model, heads, modes, as_published)
        self.register_buffer("key_modes", _draw_modes(key_length, modes))

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        # (batch, head, mode, feature)
        q = _complex(self._select(queries, self.modes).transpose(1, 2))
        k = _complex(self._select(keys, self.key_modes).transpose(1, 2))
        scores = q @ k.mT
        # The complex tanh has poles; that of each part is bounded.
        attention = (
            scores.tanh() if self.as_published else _complex(torch.view_as_real(scores).tanh())
        )
        values = self._weigh(torch.view_as_real(attention @ k).transpose(1, 2))
        return self._to_time(values, self.modes, queries.shape[2] ** -2).to(queries.dtype)


def _waves(bins: Tensor, length: int) -> Tensor:
    """Returns two rows of the Fourier transform per bin. For so few bins this beats an FFT."""
    turns = bins[:, None] * torch.arange(length, device=bins.device) % length
    angles = turns.double() * (-2 * math.pi / length)
    return torch.stack([angles.cos(), angles.sin()], dim=1).flatten(0, 1)


def _complex(parts: Tensor) -> Tensor:
    return torch.view_as_complex(parts.contiguous())


def _draw_modes(length: int, most: int) -> Tensor:
    return torch.randperm(length // 2)[:most].sort().values
