"""What a pretrained run makes of new series: their gaps filled, or their representations."""

from functools import partial

import numpy as np
import pandas as pd
from torch import Tensor

from tsrep.data.cases.batches import Batch
from tsrep.data.cases.cases import Cases, Steps
from tsrep.data.cases.module import cut_note, inputs, numbered
from tsrep.data.notes import counted
from tsrep.tasks.base import Prediction
from tsrep.tasks.encoder import EncoderTask


def filled(task: EncoderTask, cases: Cases) -> Prediction:
    """Fills the missing values, and returns a row per series and step in the file's units.

    Series that are longer than the model's input are filled piece by piece.
    """
    scaler, series = task.scaler, [each.copy() for each in cases.series]
    span = scaler.steps * scaler.stride
    views = (each[start : start + span] for each in series for start in range(0, len(each), span))
    if pieces := [view for view in views if np.isnan(view).any()]:
        scaled = [scaler.scaled(piece, whole=True) for piece in pieces]
        guesses = task.in_batches(task, scaler.padded(scaled)).double().numpy()
        for piece, steps, guess in zip(pieces, scaled, guesses, strict=True):
            guess = (guess * scaler.std + scaler.mean)[: len(steps)]
            # The model is trained only on steps that it cannot see.
            _fill(piece, np.where(np.isnan(steps), guess, np.nan), scaler.stride)
    missing = np.isnan(np.concatenate(cases.series))
    table = _by_step(cases, list(map(len, series)), np.concatenate(series), "channel")
    note = f"Filled {counted(int(missing.sum()), 'missing value')}."
    return Prediction(table.assign(filled=missing.sum(1)), [*cases.notes, note])


def representations(task: EncoderTask, cases: Cases, *, by_step: bool) -> Prediction:
    """Returns the encoder's output for each step, or its mean over each series."""
    batch, notes = inputs(cases, task.scaler), cut_note(cases, task.scaler, "of these")
    rows = task.in_batches(partial(_encoded, task, by_step), batch).numpy()
    if by_step:
        table = _by_step(cases, batch.real.sum(1).tolist(), rows, "feature")
    else:
        table = numbered(cases, _columns(rows, "feature"))
    return Prediction(table, [*cases.notes, *notes])


def _fill(piece: Steps, guesses: Steps, stride: int) -> None:
    """Interpolates between the known values and the guesses, each for a run of `stride` steps."""
    starts = np.arange(0, len(piece), stride)
    centres = (starts + np.minimum(starts + stride, len(piece)) - 1) / 2
    places = np.concatenate([np.arange(len(piece)), centres])
    order = places.argsort()
    for column, values in zip(piece.T, np.concatenate([piece, guesses])[order].T, strict=True):
        known, gaps = ~np.isnan(values), np.flatnonzero(np.isnan(column))
        column[gaps] = np.interp(gaps, places[order][known], values[known])


def _encoded(task: EncoderTask, by_step: bool, batch: Batch) -> Tensor:
    encoded, real = task.forward_network(task.network, batch), batch.real
    return encoded[real] if by_step else (encoded * real[..., None]).sum(1) / real.sum(1)[:, None]


def _by_step(cases: Cases, lengths: list[int], rows: np.ndarray, name: str) -> pd.DataFrame:
    places = {
        "series": np.repeat(cases.ids or np.arange(1, len(lengths) + 1), lengths),
        "step": np.concatenate([np.arange(1, length + 1) for length in lengths]),
    }
    return pd.DataFrame(places | _columns(rows, name))


def _columns(rows: np.ndarray, name: str) -> dict[str, np.ndarray]:
    return {f"{name}_{number}": column for number, column in enumerate(rows.T, start=1)}
