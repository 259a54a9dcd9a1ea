"""Informer's step between encoder layers."""

import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.models.layers.embedding import CircularConvolution
from tsrep.models.layers.normalization import FeatureBatchNorm


class Distilling(nn.Module):
    """Halves the length, rounding up: output j is centred on step 2j."""

    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.convolution = CircularConvolution(d_model, d_model, bias=True)
        self.norm = FeatureBatchNorm(d_model)

    def forward(self, x: Tensor) -> Tensor:
        x = F.elu(self.norm(self.convolution(x)))
        return F.max_pool1d(x.mT, kernel_size=3, stride=2, padding=1).mT
