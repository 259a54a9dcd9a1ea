"""The `data.*` keys of the tasks that work on cases."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from tsrep.data.location import Location, absolute
from tsrep.data.splits import check_shares
from tsrep.data.table.options import TableOptions
from tsrep.errors import UsageError, at_least
from tsrep.utils.settings import Effect, setting


@dataclass
class CaseConfig(TableOptions, Location):
    """The `data.*` keys of every task on separate series."""

    label_column: str | None = None
    """A table's column of labels; by default label, class or target. `none` if it has none."""
    batch_size: int | None = setting(None, Effect.TRAINING, inherited="never")
    """The most series in a batch; by default a fiftieth of the training set, from 16 to 1,024."""
    epoch_steps: int | None = setting(None, Effect.TRAINING, inherited="never")
    """Batches in an epoch; by default as many as show each training series once."""
    min_epoch_steps: int = setting(1, Effect.TRAINING, inherited="never")
    """The fewest batches in a default epoch, so that patience in epochs also suits a small set."""
    validation: float = setting(0.2, Effect.DATA, inherited="always")
    """The share of the training file that is held out for validation, from 0 to 0.5."""
    max_length: int = setting(512, Effect.DATA, inherited="always")
    """The most steps in a series; longer ones are averaged down, as attention is quadratic."""
    test: bool = setting(True, Effect.DATA, inherited="never")
    """Whether to score the test file. False leaves it unopened."""

    usual_name: ClassVar[str] = "JapaneseVowels"

    def complete(self) -> None:
        super().complete()
        at_least(2, "data", batch_size=self.batch_size, max_length=self.max_length)
        at_least(1, "data", epoch_steps=self.epoch_steps, min_epoch_steps=self.min_epoch_steps)
        if not 0 <= self.validation <= 0.5:
            raise UsageError(f"data.validation is a share from 0 to 0.5, not {self.validation}.")


@dataclass
class LabelledConfig(CaseConfig):
    """The `data.*` keys of the tasks that train on labels."""

    label_share: float = 1.0
    """The share of the training file whose labels are used. Each class keeps at least one."""

    def complete(self) -> None:
        super().complete()
        if not 0 < self.label_share <= 1:
            raise UsageError(f"data.label_share is above 0 and at most 1, not {self.label_share}.")


@dataclass
class ClassificationDataConfig(LabelledConfig):
    """The `data.*` keys of classification. Those that it adds are only for order books."""

    lookback: int | None = None
    """The rows in a window of an order book; by default 10."""
    horizon: int | None = None
    """How many events ahead an order book's label looks; by default 10."""
    threshold: float | None = None
    """The largest relative price move that is stationary; by default so that a third are."""
    split: list[float] | None = None
    """A LOBSTER book's shares for training, validation and test; by default 0.7, 0.1, 0.2."""

    def complete(self) -> None:
        super().complete()
        at_least(1, "data", lookback=self.lookback, horizon=self.horizon)
        if not 0 <= (self.threshold or 0) < 1:
            raise UsageError(f"data.threshold is a share of the price, not {self.threshold}.")
        check_shares(self.split)


@dataclass
class RegressionDataConfig(LabelledConfig):
    """The `data.*` keys of regression."""

    target: Literal["label", "last_step"] | None = None
    """What to predict: `label` or `last_step`; by default the label, unless labels are classes."""

    usual_name: ClassVar[str] = "Tecator"


@dataclass
class MaskConfig:
    """The `data.mask.*` keys, which say what pretraining hides."""

    ratio: float = 0.15
    """The share of the values that is hidden."""
    mean_run: float = 3.0
    """The mean length of a hidden run, in steps. Lengths are geometric."""
    kind: Literal["separate", "shared", "bernoulli"] = "separate"
    """`separate` hides runs in each channel, `shared` in all at once, `bernoulli` single values."""

    def __post_init__(self) -> None:
        if not 0.01 <= self.ratio < 1:
            raise UsageError(f"data.mask.ratio is a share from 0.01 to below 1, not {self.ratio}.")
        least = max(1, self.ratio / (1 - self.ratio))  # or visible runs would be under one step
        if self.kind != "bernoulli" and not self.mean_run >= least:
            raise UsageError(f"data.mask.mean_run must be at least {least:g} for this ratio.")


@dataclass
class PretrainingDataConfig(CaseConfig):
    """The `data.*` keys of pretraining."""

    mask: MaskConfig = field(default_factory=MaskConfig)
    """Which values are hidden."""
    sources: list[str] = setting([], Effect.DATA, checksummed=True, inherited="never")
    """Further sets to pretrain on, by name or path."""
    min_validation_masks: int = setting(1, Effect.TRAINING, inherited="never")
    """The fewest masks to validate on. If the series are fewer, each is scored under several."""

    def complete(self) -> None:
        super().complete()
        at_least(1, "data", min_validation_masks=self.min_validation_masks)
        self.sources = completed_sets(self.sources, "data.sources")


def completed_sets(sets: list[str], key: str) -> list[str]:
    """Returns a list of sets with its paths made absolute, and refuses a repeated entry."""
    completed = [str(absolute(each)) if is_path(each) else each for each in sets]
    if len(set(completed)) < len(completed):
        raise UsageError(f"{key} must list each set only once.")
    return completed


def is_path(name_or_path: str) -> bool:
    """Returns whether an entry in a list of sets is a path: one with a slash or a dot."""
    return not set(name_or_path).isdisjoint("/\\.")
