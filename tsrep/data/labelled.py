"""Loads data with class labels: a set of separate series, or an order book."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsrep.data.cases.batches import Examples
from tsrep.data.cases.classes import ClassificationData
from tsrep.data.cases.metadata import CaseMetadata
from tsrep.data.cases.module import cases_to_predict, cut_note, inputs, numbered
from tsrep.data.cases.settings import ClassificationDataConfig
from tsrep.data.examples import ExampleData
from tsrep.data.orderbook.book import CLASSES
from tsrep.data.orderbook.finding import find_books
from tsrep.data.orderbook.module import BookData, windows_to_predict
from tsrep.errors import UsageError


class Inputs(NamedTuple):
    """The series or windows to predict for, with what identifies each."""

    examples: Examples
    places: pd.DataFrame
    """The columns that identify each example, and last its `label` if the file has labels."""
    notes: list[str]

    def table(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """Returns a row per example: what identifies it, these columns, and then its label."""
        labels = self.places.filter(["label"])
        return self.places.drop(columns=labels.columns).assign(**columns).join(labels)


def load_labelled(settings: ClassificationDataConfig, seed: int) -> ExampleData:
    """Returns the data module for the order book or the set of series that the settings name."""
    if books := find_books(settings):
        if settings.label_share < 1:
            raise UsageError("data.label_share is for whole series, and this is an order book.")
        return BookData(books, settings, seed)
    for key in ("lookback", "horizon", "threshold", "split"):
        if getattr(settings, key) is not None:
            raise UsageError(f"data.{key} is for order books, and this is a set of whole series.")
    return ClassificationData.load(settings, seed)


def inputs_to_predict(
    settings: ClassificationDataConfig, metadata: CaseMetadata, *, is_new: bool
) -> Inputs:
    """Reads the examples that a trained model is to predict for, scaled as in training."""
    if metadata.book is None:
        cases, scaler = cases_to_predict(settings, metadata, is_new=is_new), metadata.scaler
        notes = [*cases.notes, *cut_note(cases, scaler, "of these")]
        return Inputs(inputs(cases, scaler), numbered(cases, {}), notes)
    if not (books := find_books(settings, is_expected=True)):
        raise UsageError(f"The model reads {metadata.book.layout} files, and finds none there.")
    if settings.horizon not in (None, metadata.book.horizon):
        raise UsageError(f"This model has its own horizon, {metadata.book.horizon}.")
    is_new_file = is_new and Path(settings.path or "").is_file()
    windows = windows_to_predict(books, metadata, is_new=is_new_file)
    notes = []
    if books.layout == "LOBSTER" and not is_new:
        notes.append("These are all of the run's windows, those that it trained on included.")
    labels = np.array([*CLASSES, ""])[windows.target.numpy()]  # the last for UNKNOWN
    return Inputs(windows, pd.DataFrame(windows.places | {"label": labels}), notes)
