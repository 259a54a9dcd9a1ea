"""The `data.*` keys of the tasks that work on cases."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from tsrep.data.location import Location, absolute
from tsrep.data.splits import check_shares
from tsrep.errors import UsageError, at_least
from tsrep.utils.settings import Effect, setting


@dataclass
class CaseConfig(Location):
    batch_size: int | None = setting(None, Effect.TRAINING, inherited="never")
    """By default a fiftieth of the training series, from 16 to 1,024."""
    epoch_steps: int | None = setting(None, Effect.TRAINING, inherited="never")
    """Batches in an epoch; by default as many as show each training series once."""
    min_epoch_steps: int = setting(1, Effect.TRAINING, inherited="never")
    """Lengthens that default, so that patience in epochs also suits a small set."""
    validation: float = setting(0.2, Effect.DATA, inherited="always")
    """The share of the training file that is held out."""
    max_length: int = setting(512, Effect.DATA, inherited="always")
    """Longer series are averaged over runs of steps, since attention is quadratic in length."""
    test: bool = setting(True, Effect.DATA, inherited="never")
    """False leaves the test file unopened."""

    usual_name: ClassVar[str] = "JapaneseVowels"

    def complete(self) -> None:
        super().complete()
        at_least(2, "data", batch_size=self.batch_size, max_length=self.max_length)
        at_least(1, "data", epoch_steps=self.epoch_steps, min_epoch_steps=self.min_epoch_steps)
        if not 0 <= self.validation <= 0.5:
            raise UsageError(f"data.validation is a share from 0 to 0.5, not {self.validation}.")


@dataclass
class ClassificationDataConfig(CaseConfig):
    """Its own keys are for order books."""

    lookback: int | None = None
    horizon: int | None = None
    threshold: float | None = None
    """The relative move up to which a price is stationary; by default so that a third are."""
    split: list[float] | None = None

    def complete(self) -> None:
        super().complete()
        at_least(1, "data", lookback=self.lookback, horizon=self.horizon)
        if not 0 <= (self.threshold or 0) < 1:
            raise UsageError(f"data.threshold is a share of the price, not {self.threshold}.")
        check_shares(self.split)


@dataclass
class RegressionDataConfig(CaseConfig):
    target: Literal["label", "last_step"] | None = None
    """By default the label, or the last step where the labels are classes."""

    usual_name: ClassVar[str] = "Tecator"


@dataclass
class MaskConfig:
    ratio: float = 0.15
    mean_run: float = 3.0
    kind: Literal["separate", "shared", "bernoulli"] = "separate"
    """A chain of runs for each channel, one for all channels, or independent values."""

    def __post_init__(self) -> None:
        if not 0.01 <= self.ratio < 1:
            raise UsageError(f"data.mask.ratio is a share from 0.01 to below 1, not {self.ratio}.")
        least = max(1, self.ratio / (1 - self.ratio))  # or visible runs would be under one step
        if self.kind != "bernoulli" and not self.mean_run >= least:
            raise UsageError(f"data.mask.mean_run must be at least {least:g} for this ratio.")


@dataclass
class PretrainingDataConfig(CaseConfig):
    mask: MaskConfig = field(default_factory=MaskConfig)
    sources: list[str] = setting([], Effect.DATA, checksummed=True, inherited="never")
    """Further sets to pretrain on, by name or path."""

    def complete(self) -> None:
        super().complete()
        self.sources = completed_sets(self.sources, "data.sources")


def completed_sets(sets: list[str], key: str) -> list[str]:
    completed = [str(absolute(each)) if is_path(each) else each for each in sets]
    if len(set(completed)) < len(completed):
        raise UsageError(f"{key} must list each set only once.")
    return completed


def is_path(name_or_path: str) -> bool:
    """In a list of sets, a path has a slash or a suffix."""
    return not set(name_or_path).isdisjoint("/\\.")
