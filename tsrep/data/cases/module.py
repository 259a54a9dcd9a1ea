"""What the data modules of every task on cases share."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from tsrep.data.cases.archive import find_set, read_cases
from tsrep.data.cases.batches import Batch
from tsrep.data.cases.cases import Cases, without_padding
from tsrep.data.cases.holdout import hold_out, labelled_share
from tsrep.data.cases.metadata import CaseMetadata
from tsrep.data.cases.scaler import SeriesScaler
from tsrep.data.cases.settings import CaseConfig
from tsrep.data.examples import ExampleData
from tsrep.data.notes import counted
from tsrep.errors import UsageError


class CaseData(ExampleData):
    """Holds out validation series, and scales and pads every split.

    Everything that a model or a checkpoint depends on comes from `train` alone.
    """

    settings_class: ClassVar[type[CaseConfig]] = CaseConfig
    """Gives the settings when none are passed."""
    metadata: CaseMetadata
    train: Batch
    val: Batch | None
    test: Batch | None

    def __init__(
        self, train: Cases, test: Cases | None = None, settings: Any = None, seed: int = 0
    ) -> None:
        super().__init__(settings or self.settings_class(), seed)
        test = test.with_channels(train.names) if test else None
        labelled = labelled_share(train, getattr(self.settings, "label_share", 1), seed)
        parts_of_labelled = hold_out(train.take(labelled), self.settings.validation, seed)
        kept, held_out = (labelled[part] for part in parts_of_labelled)
        fitted, held = train.take(kept), train.take(held_out)
        whole = numbered(train, {})
        self._index = {"train": whole.iloc[kept], "val": whole.iloc[held_out]}
        if test:
            self._index["test"] = numbered(test, {})
        # The series without labels count too, so that the scale is that of a pretraining.
        unheld = train.take(np.setdiff1d(np.arange(len(train)), held_out))
        self.scaler = SeriesScaler.fitted(unheld.series, self.settings.max_length)
        lengths = {len(without_padding(each)) for each in train.series}
        self.metadata = CaseMetadata(self.scaler, min(lengths) if len(lengths) == 1 else None)
        self.metadata.channels = list(train.names) if train.names else None
        parts = {"training": fitted, "validation": held, "test": test}
        self.notes = _describe({name: part for name, part in parts.items() if part}, self.scaler)
        if len(labelled) < len(train):
            self.notes.append(f"Using the labels of {len(labelled):,} of {len(train):,} series.")
        self.learn(fitted, train)
        self.train = self.prepared(fitted, "training")
        self.val = self.prepared(held, "validation") if held else None
        self.test = self.prepared(test, "test") if test else None

    @classmethod
    def load(cls, settings: CaseConfig, seed: int) -> Self:
        """Reads the set that the settings name, and returns its data module."""
        files = find_set(settings)
        data = cls(files.train(), files.test() if settings.test else None, settings, seed)
        checksum = files.checksum(test=settings.test)
        data.provenance = {"data/name": files.name, "data/sha256": checksum}
        return data

    def index(self, split: str) -> pd.DataFrame:
        return self._index[split].reset_index(drop=True)

    def learn(self, fitted: Cases, whole: Cases) -> None:
        """Adds the task's own fields to `metadata`.

        `fitted` holds the series to train on, and `whole` includes the validation series too.
        """

    def prepared(self, cases: Cases, part: str) -> Batch:
        """Returns one split as a batch, to which a subclass adds its targets or masks."""
        return inputs(cases, self.scaler)


def inputs(cases: Cases, scaler: SeriesScaler) -> Batch:
    """Returns the cases as one scaled and padded batch, without targets."""
    return scaler.padded([scaler.scaled(each) for each in cases.series])


def cut_note(cases: Cases, scaler: SeriesScaler, part: str) -> list[str]:
    """Returns a note on how many series are cut to the model's length, if any are."""
    count, limit = scaler.count_cut(cases.series), scaler.steps * scaler.stride
    return [f"Cut {count:,} {part} series to the model's {limit:,} steps."] if count else []


def _describe(parts: dict[str, Cases], scaler: SeriesScaler) -> list[str]:
    series = [without_padding(each) for part in parts.values() for each in part.series]
    shortest, longest = min(map(len, series)), max(map(len, series))
    length = f"{longest:,}" if shortest == longest else f"{shortest:,} to {longest:,}"
    sizes = ", ".join(f"{len(part):,} for {name}" for name, part in parts.items())
    notes = [f"Series of {length} steps and {counted(len(scaler.mean), 'channel')}: {sizes}."]
    notes += dict.fromkeys(note for part in parts.values() for note in part.notes)
    if missing := sum(int(np.isnan(each).sum()) for each in series):
        notes.append(f"{counted(missing, 'missing value')}.")
    if scaler.stride > 1:
        notes.append(f"Averaged every {scaler.stride} steps into one, to fit data.max_length.")
    return notes + [note for name, part in parts.items() for note in cut_note(part, scaler, name)]


def cases_to_predict(settings: CaseConfig, metadata: CaseMetadata, *, is_new: bool) -> Cases:
    """Reads the series to predict for.

    These are the file in `data.path` if it `is_new`, and otherwise the set's test series or,
    without any, its training series.
    """
    if is_new and (file := Path(settings.path or "")).is_file():
        cases = read_cases(file, settings, needs_labels=False)
    else:
        files = find_set(settings)
        test = files.test()
        cases = test or files.train()
        note = f"These are the {'test' if test else 'training'} series of {files.name}."
        cases = replace(cases, notes=[note, *cases.notes])
    cases, length = cases.with_channels(metadata.channels), metadata.length
    if length and cases.kind == "values" and {len(x) for x in cases.series} == {length - 1}:
        raise UsageError(
            f"Each series is one step short of {length}. A .tsv file's first column is read "
            "as the label: where it is unknown, put 0 there."
        )
    return cases


def numbered(cases: Cases, columns: dict[str, Any]) -> pd.DataFrame:
    """Returns a row per series: its ID or number, these columns, and the file's own label."""
    given = {"label": cases.labels} if cases.labels else {}
    return pd.DataFrame({"series": cases.ids or range(1, len(cases) + 1)} | columns | given)
