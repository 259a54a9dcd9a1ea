"""TST with a strided convolution as its input map, which its paper offers for long series."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.errors import UsageError
from tsrep.models.forecaster import require_positive
from tsrep.models.layers.linear import Linear
from tsrep.models.tst import TST


class ConvTST(TST):
    """A TST whose tokens are overlapping stretches of the series.

    A linear layer turns each token back into `stride` steps, so its output is shaped like TST's.

    Args:
        kernel: The number of steps that a token reads.
        stride: The number of steps from one token to the next.
        d_model: The width of each token, and of each step's representation.
        d_ff: The hidden width of the feed-forward blocks.
        heads: The number of attention heads. It must divide `d_model`.
        encoder_layers: The number of encoder layers.
        dropout: The dropout rate.
    """

    def __init__(
        self,
        steps: int,
        channels: int,
        *,
        kernel: int = 32,
        stride: int = 4,
        d_model: int = 64,
        d_ff: int = 128,
        heads: int = 4,
        encoder_layers: int = 3,
        dropout: float = 0.1,
    ) -> None:
        require_positive(stride=stride)
        if kernel < stride:
            raise UsageError(f"model.kernel must be at least model.stride, which is {stride}.")
        self.kernel, self.stride = kernel, stride
        super().__init__(
            steps,
            channels,
            d_model=d_model,
            d_ff=d_ff,
            heads=heads,
            encoder_layers=encoder_layers,
            dropout=dropout,
        )
        # TST's own positions are too faint beside its scaled input to be learned in a short run.
        self.input_scale = 1
        tokens, features = torch.arange(len(self.positions))[:, None], torch.arange(d_model)
        angles = tokens / 100 ** (features // 2 * 2 / d_model)
        self.positions.data = torch.where(features % 2 == 0, angles.sin(), angles.cos())

    def new_input_map(self, channels: int) -> nn.Linear:
        return StridedInput(channels, self.d_model, self.kernel, self.stride)

    def new_output_map(self) -> nn.Module:
        return StepOutput(self.d_model, self.stride)


class StridedInput(Linear):
    """A convolution with a token for every `stride` steps, which is centred on those steps."""

    def __init__(self, channels: int, d_model: int, kernel: int, stride: int) -> None:
        super().__init__(channels * kernel, d_model)
        self.kernel, self.stride = kernel, stride

    def forward(self, values: Tensor) -> Tensor:
        before = (self.kernel - self.stride) // 2
        padded = F.pad(values, (0, 0, before, self.kernel - 1 - before))
        return super().forward(padded.unfold(1, self.kernel, self.stride).flatten(2))


class StepOutput(Linear):
    """Maps each token to the representations of its `stride` steps."""

    def __init__(self, d_model: int, stride: int) -> None:
        super().__init__(d_model, stride * d_model)

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens).reshape(len(tokens), -1, self.in_features)
