"""What a run needs of any task."""

from collections.abc import Iterable
from typing import Any, ClassVar, Protocol

import torch
from lightning import LightningModule
from torch import Tensor, nn

from tsrep.folder import FORMAT_VERSION


class TaskData(Protocol):
    """A LightningDataModule that also offers these."""

    @property
    def facts(self) -> dict[str, Any]:
        """What the task is built from, and a checkpoint keeps."""

    @property
    def provenance(self) -> dict[str, Any]:
        """Entries for summary.json."""

    def probe_batches(self) -> Iterable[Any]:
        """The training data to measure on, in one seeded order."""


class Task(LightningModule):
    """The arguments are plain values, so that a checkpoint loads with `weights_only=True`."""

    monitor: ClassVar[str]
    """The validation metric that chooses the best checkpoint."""
    monitor_mode: ClassVar[str] = "min"
    network: nn.Module

    def __init__(self, model: dict[str, Any], data: dict[str, Any], optim: dict[str, Any]) -> None:
        super().__init__()
        self.save_hyperparameters({"model": model, "data": data, "optim": optim}, logger=False)

    @staticmethod
    def load_data(seed: int, **settings: Any) -> TaskData:
        raise NotImplementedError

    def probe(self, network: nn.Module, batch: Any) -> object:
        """Run the network as it is to be measured."""
        raise NotImplementedError

    def moments(self, batch: Any, layer: str) -> Tensor | None:
        return None

    def configure_optimizers(self) -> Any:
        settings = self.hparams["optim"]
        if not (parameters := list(self.parameters())):
            return None
        optimizer = torch.optim.Adam(parameters, lr=settings["lr"])
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda done: settings["decay"] ** max(0, done + 1 - settings["hold"])
        )
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["format_version"] = FORMAT_VERSION
