"""SMart's Source Selector, which predicts whether pretraining on one data set helps another."""

import math

import torch
from torch import Tensor, nn

_WIDTH = 64


class SourceSelector(nn.Module):
    """Maps two models' `head_weights`, (batch, head, size), to two logits: no help and help."""

    def __init__(self, heads: int, size: int) -> None:
        super().__init__()
        self.shape = heads, size
        self.query, self.key, self.value = (nn.Linear(size, _WIDTH) for _ in range(3))
        self.affinity = nn.Linear(_WIDTH, _WIDTH, bias=False)
        self.joint = nn.MultiheadAttention(_WIDTH, num_heads=4, batch_first=True)
        self.decide = nn.Sequential(
            nn.Linear(2 * heads * _WIDTH, 128), nn.ReLU(), nn.Dropout(0.1), nn.Linear(128, 2)
        )

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        source, target = _by_norm(source), _by_norm(target)
        keys, values = self.affinity(self.key(source)), self.value(source)

        def attend(heads: Tensor) -> Tensor:
            return (self.query(heads) @ keys.mT / math.sqrt(_WIDTH)).softmax(-1) @ values

        both = torch.cat([attend(source), self.value(target) + attend(target)], dim=1)
        return self.decide(self.joint(both, both, both, need_weights=False)[0].flatten(1))


def _by_norm(heads: Tensor) -> Tensor:
    """Sorts each model's heads by their norm, since their own order is arbitrary."""
    return heads.take_along_dim(heads.norm(dim=2, keepdim=True).argsort(1), dim=1)
