"""What the data modules of every task on cases share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from tsrep.data.cases.archive import find_set
from tsrep.data.cases.batches import SCORING_BATCH_SIZE, Batch, Draw, EpochDraws
from tsrep.data.cases.cases import Cases, without_padding
from tsrep.data.cases.frame import Frame
from tsrep.data.cases.holdout import hold_out
from tsrep.data.cases.settings import CaseConfig
from tsrep.data.table.notes import counted
from tsrep.errors import UsageError


class CaseData(LightningDataModule):
    """Everything that a model or a checkpoint depends on comes from `train` alone."""

    def __init__(
        self, train: Cases, test: Cases | None = None, settings: Any = None, seed: int = 0
    ) -> None:
        super().__init__()
        self.settings: Any = settings or self.default_settings()
        self.seed = seed
        self.provenance: dict[str, Any] = {}
        self._devices, self._rank = 1, 0
        fitted, held = hold_out(train, self.settings.validation, seed)
        self.frame = Frame.fitted(fitted.series, self.settings.max_length)
        lengths = {len(without_padding(each)) for each in train.series}
        self.facts: dict[str, Any] = {
            "frame": asdict(self.frame),
            "length": min(lengths) if len(lengths) == 1 else None,
        }
        parts = {"training": fitted, "validation": held, "test": test}
        self.notes = _describe({name: part for name, part in parts.items() if part}, self.frame)
        self.learn(fitted, train)
        self.train = self.prepared(fitted, "training")
        self.val = self.prepared(held, "validation") if held else None
        self.test = self.prepared(test, "test") if test else None
        self.validates, self.tests = self.val is not None, self.test is not None

    @classmethod
    def load(cls, settings: CaseConfig, seed: int) -> Self:
        files = find_set(settings)
        data = cls(files.train(), files.test() if settings.test else None, settings, seed)
        checksum = files.checksum(test=settings.test)
        data.provenance = {"data/name": files.name, "data/sha256": checksum}
        return data

    @staticmethod
    def default_settings() -> CaseConfig:
        return CaseConfig()

    def learn(self, fitted: Cases, whole: Cases) -> None:
        """Add the task's own `facts`. `whole` includes the validation series."""

    def prepared(self, cases: Cases, part: str) -> Batch:
        return inputs(cases, self.frame)

    def drawn(self, draw: Draw) -> Batch:
        return self.train.take(draw.cases)

    def set_sizes(self) -> list[int]:
        return [len(self.train.values)]

    def share_among(self, devices: int, rank: int) -> None:
        """Every rank scores all series, which changes no mean."""
        size = self.settings.batch_size
        if devices > 1 and min(count // -(-count // size) for count in self.set_sizes()) < devices:
            raise UsageError(f"A batch has too few series to share among {devices} devices.")
        self._devices, self._rank = devices, rank

    def train_dataloader(self) -> DataLoader[Any]:
        settings = self.settings
        draws = EpochDraws(self.set_sizes(), settings.batch_size, settings.epoch_steps, self.seed)
        share = slice(self._rank, None, self._devices)
        return _loader(lambda draw: self.drawn(draw).take(share), draws)

    def val_dataloader(self) -> DataLoader[Any]:
        return _in_batches(self.val)

    def test_dataloader(self) -> DataLoader[Any]:
        return _in_batches(self.test)

    def probe_batches(self) -> Iterable[Batch]:
        order = np.random.default_rng(self.seed).permutation(len(self.train.values))
        return _in_batches(self.train, order)


def inputs(cases: Cases, frame: Frame) -> Batch:
    return Batch(*frame.padded(list(map(frame.scaled, cases.series))))


def cut_note(cases: Cases, frame: Frame, part: str) -> list[str]:
    count, limit = frame.count_cut(cases.series), frame.steps * frame.stride
    return [f"Cut {count:,} {part} series to the model's {limit:,} steps."] if count else []


def _describe(parts: dict[str, Cases], frame: Frame) -> list[str]:
    series = [without_padding(each) for part in parts.values() for each in part.series]
    shortest, longest = min(map(len, series)), max(map(len, series))
    length = f"{longest:,}" if shortest == longest else f"{shortest:,} to {longest:,}"
    sizes = ", ".join(f"{len(part):,} for {name}" for name, part in parts.items())
    notes = [f"Series of {length} steps and {counted(len(frame.mean), 'channel')}: {sizes}."]
    notes += dict.fromkeys(note for part in parts.values() for note in part.notes)
    if missing := sum(int(np.isnan(each).sum()) for each in series):
        notes.append(f"{counted(missing, 'missing value')}.")
    if frame.stride > 1:
        notes.append(f"Averaged every {frame.stride} steps into one, to fit data.max_length.")
    return notes + [note for name, part in parts.items() for note in cut_note(part, frame, name)]


def _in_batches(whole: Batch | None, order: Any = None) -> DataLoader[Any]:
    if whole is None:
        return _loader(lambda cases: cases, [])
    order = np.arange(len(whole.values)) if order is None else order
    return _loader(whole.take, np.split(order, range(0, len(order), SCORING_BATCH_SIZE)[1:]))


class _Lookup:
    def __init__(self, gather: Callable[[Any], Batch]) -> None:
        self._gather = gather

    def __getitem__(self, key: Any) -> Batch:
        return self._gather(key)


def _loader(gather: Callable[[Any], Batch], keys: EpochDraws | Sequence[Any]) -> DataLoader[Any]:
    # With a generator of its own, a loader leaves the global random state alone.
    return DataLoader(_Lookup(gather), None, sampler=keys, generator=torch.Generator())  # type: ignore[arg-type]
