"""One linear head on an encoder's features."""

from typing import Any

from torch import Tensor, nn

from tsrep.data.cases.batches import Batch
from tsrep.tasks.encoder import EncoderTask


class SupervisedTask(EncoderTask):
    """Trains a linear head on the encoder's features, and the encoder too unless it is frozen."""

    without_validation = "There is no `probe` without validation series: set data.validation=0.2."

    def __init__(self, *arguments: Any, freeze: bool = False, **settings: Any) -> None:
        super().__init__(*arguments, freeze=freeze, **settings)
        self.trains_network = not freeze
        self.head = nn.Linear(self.feature_count(), self.head_size())
        if freeze:
            self.network.requires_grad_(False).eval()

    def head_size(self) -> int:
        """Returns the number of the head's outputs."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.features(batch))
