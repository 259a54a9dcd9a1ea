"""One linear head on all of an encoder's features."""

from typing import Any, Self

from torch import Tensor, nn

from tsrep.data.cases.batches import Batch
from tsrep.tasks.cases import CaseTask


class SupervisedTask(CaseTask):
    def __init__(self, *arguments: Any, freeze: bool = False, **settings: Any) -> None:
        super().__init__(*arguments, freeze=freeze, **settings)
        self.head = nn.Linear(self.encoding_shape().numel(), self.head_size())
        if freeze:
            self.network.requires_grad_(False).eval()

    def head_size(self) -> int:
        raise NotImplementedError

    def features(self, batch: Batch) -> Tensor:
        return self.probe(self.network, batch).flatten(1)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.features(batch))

    def train(self, mode: bool = True) -> Self:
        """A frozen encoder has no dropout, and keeps its batch statistics."""
        super().train(mode)
        if self.hparams["freeze"]:
            self.network.eval()
        return self
