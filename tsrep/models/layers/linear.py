"""The linear layer of the bundled models."""

from torch import Tensor, nn

from tsrep.utils.products import linear


class Linear(nn.Linear):
    """torch's linear layer, with the product that is the faster on this processor."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
