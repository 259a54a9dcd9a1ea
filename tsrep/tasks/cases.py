"""What the tasks on separate series share."""

from collections.abc import Callable
from functools import cached_property
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from tsrep.data.cases.archive import find_set, read_cases
from tsrep.data.cases.batches import Batch
from tsrep.data.cases.cases import Cases
from tsrep.data.cases.frame import Frame
from tsrep.data.cases.settings import CaseConfig
from tsrep.errors import UsageError
from tsrep.probing.isolation import isolated
from tsrep.tasks.base import Task


class CaseTask(Task):
    """The network is an encoder. Each task puts its own head on it."""

    supplied = ("steps", "channels")

    @cached_property
    def frame(self) -> Frame:
        return Frame(**self.hparams["data"]["frame"])

    def sizes(self) -> dict[str, Any]:
        return {"steps": self.frame.steps, "channels": len(self.frame.mean)}

    def probe(self, network: nn.Module, batch: Batch) -> Tensor:
        takes_real = "real" in signature(network.forward).parameters
        encoded = network(batch.values, **{"real": batch.real} if takes_real else {})
        if not isinstance(encoded, Tensor) or encoded.ndim < 2 or len(encoded) != len(batch.real):
            raise UsageError("The model must return a tensor of (batch, …, features).")
        return encoded

    def mask(self, batch: Batch, layer: str) -> Tensor:
        return batch.real

    def encoding_shape(self) -> torch.Size:
        """Of one series."""
        values = torch.zeros(2, *self.sizes().values())
        known = torch.ones_like(values, dtype=torch.bool)
        with isolated(self.network, seed=0):
            return self.probe(self.network, Batch(values, known[..., 0], known)).shape[1:]

    def in_batches(self, function: Callable[[Batch], Tensor], whole: Batch) -> Tensor:
        parts = (self.transfer_batch_to_device(part, self.device, 0) for part in whole.split())
        return torch.cat([function(part).cpu() for part in parts])

    def cases_to_predict(self, settings: CaseConfig) -> Cases:
        """The file in `data.path`, or else the set's test series."""
        if settings.path and Path(settings.path).is_file():
            cases = read_cases(Path(settings.path))
        else:
            files = find_set(settings)
            cases = files.test() or files.train()
        length = self.hparams["data"]["length"]
        if length and cases.kind == "values" and {len(x) for x in cases.series} == {length - 1}:
            raise UsageError(
                f"Each series is one step short of {length}. A .tsv file's first column is read "
                "as the label: where it is unknown, put 0 there."
            )
        return cases


def numbered(cases: Cases, columns: dict[str, Any]) -> pd.DataFrame:
    """A row per series, from 1, with the file's own label last."""
    given = {"label": cases.labels} if cases.labels else {}
    return pd.DataFrame({"series": range(1, len(cases) + 1)} | columns | given)
