"""One linear head on all of an encoder's features."""

from typing import Any

from torch import Tensor, nn

from tsrep.data.cases.batches import Batch
from tsrep.tasks.encoder import EncoderTask


class SupervisedTask(EncoderTask):
    def __init__(self, *arguments: Any, freeze: bool = False, **settings: Any) -> None:
        super().__init__(*arguments, freeze=freeze, **settings)
        self._is_frozen = freeze
        self.head = nn.Linear(self.encoding_shape().numel(), self.head_size())
        if freeze:
            self.network.requires_grad_(False).eval()

    @property
    def trains_network(self) -> bool:
        return not self._is_frozen

    def head_size(self) -> int:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.features(batch))
